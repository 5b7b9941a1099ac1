"""Annotations as QuPath's GeoJSON features, and back.

QuPath shows only a slide's bounds and counts pixels from their corner, which is `origin` here.
"""

import json
import uuid
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import shapely
from shapely.geometry import mapping, shape

from napari_splice.annotation.annotation import Annotation, EmptyShapeError

Feature = dict[str, Any]
Origin = tuple[int, int]

_DETECTED = ("detection", "cell", "tile")
# Before version 0.3 the type stood where the identifier does now.
_OLD_TYPES = {
    "PathDetectionObject": "detection",
    "PathCellObject": "cell",
    "PathTileObject": "tile",
    "TMACoreObject": "tmaCore",
}
_CHILDREN = ("childObjects", "children")


def to_feature(annotation: Annotation, origin: Origin) -> Feature:
    properties = {"objectType": "annotation", **annotation.extra}
    geometry = dict(mapping(_moved(annotation.geometry, np.negative(origin))))
    feature = {"type": "Feature", "id": annotation.id, "geometry": geometry}
    if annotation.is_ellipse:
        geometry["isEllipse"] = True
    if "plane" in properties:
        geometry["plane"] = properties.pop("plane")
    if "nucleusGeometry" in properties:
        feature["nucleusGeometry"] = properties.pop("nucleusGeometry")
    if annotation.name:
        properties["name"] = annotation.name
    if annotation.colour:
        properties["color"] = _rgb(annotation.colour)
    if annotation.classification:
        names = annotation.classification.split(": ")
        named = {"names": names} if names[1:] else {"name": names[0]}
        properties["classification"] = {**named, "color": _rgb(annotation.class_colour)}
    if annotation.arrowhead:
        properties["metadata"] = properties.get("metadata", {}) | {
            "arrowhead": annotation.arrowhead
        }
    return {**feature, "properties": properties}


def packed(node: dict[str, Any]) -> dict[str, Any]:
    """For the JSON parser: a polygon's rings as arrays, as soon as its feature has been read.

    Millions of small lists would take ten times the memory, and stall every other thread.
    """
    geometry = node.get("geometry") if node.get("type") == "Feature" else None
    if geometry and geometry["type"] == "Polygon":
        geometry["coordinates"] = [np.array(ring, float) for ring in geometry["coordinates"]]
    return node


def features(node: Any) -> Iterator[Feature]:
    """Every object that has a shape, however the file nests them."""
    if isinstance(node, list):  # An export without "as FeatureCollection".
        for item in node:
            yield from features(item)
    elif node["type"] == "FeatureCollection":
        yield from features(node["features"])
    elif node["type"] != "Feature":
        yield from features({"type": "Feature", "geometry": node})
    else:
        geometry, properties = node["geometry"], node.get("properties") or {}
        own = {key: value for key, value in properties.items() if key not in _CHILDREN}
        if geometry and geometry["type"] == "GeometryCollection":
            for part in geometry["geometries"]:
                yield from features({"type": "Feature", "geometry": part, "properties": own})
        elif geometry:
            yield {**node, "properties": own}
        for key in _CHILDREN:
            if isinstance(properties.get(key), list):
                yield from features(properties[key])


def is_detection(feature: Feature) -> bool:
    """Whether it is a cell, a tile or the like, rather than something drawn."""
    return _object_type(feature) in _DETECTED


def from_feature(feature: Feature, origin: Origin) -> Annotation:
    """Its `id` is empty unless the feature has a UUID."""
    geometry, extra = feature["geometry"], dict(feature["properties"])
    if not geometry["coordinates"]:
        raise EmptyShapeError
    extra.pop("object_type", None)
    extra["objectType"] = _object_type(feature)
    if extra["objectType"] == "annotation":
        del extra["objectType"]
    for key, holder in (("plane", geometry), ("nucleusGeometry", feature)):
        if key in holder:
            extra[key] = holder[key]
    metadata = dict(extra.pop("metadata", None) or {})
    arrowhead = str(metadata.pop("arrowhead", ""))
    if metadata:
        extra["metadata"] = metadata
    classification, class_colour = _classification(extra.pop("classification", None))
    name = extra.pop("name", None)
    if extra:
        json.dumps(extra)  # It must be fit to be saved.
    return Annotation(
        _moved(shape(geometry), origin),
        name="" if name is None else str(name),
        classification=classification,
        arrowhead=arrowhead,
        colour=_colour(extra.pop("color", None)),
        class_colour=class_colour,
        is_ellipse=geometry.get("isEllipse") is True and geometry["type"] == "Polygon",
        id=_uuid(feature.get("id")),
        extra=extra,
    )


def _object_type(feature: Feature) -> Any:
    properties = feature["properties"]
    stated = properties.get("objectType") or properties.get("object_type")
    return stated or _OLD_TYPES.get(str(feature.get("id")), "annotation")


def _uuid(given: object) -> str:
    with suppress(ValueError):
        return str(uuid.UUID(str(given)))
    return ""


def _classification(node: Any) -> tuple[str, str]:
    """The name, with ": " before each subclass, and the colour."""
    if not node or isinstance(node, str):
        return node or "", ""
    names = node.get("names") or [_classification(node.get("parentClass"))[0], node.get("name", "")]
    return ": ".join(names), _colour(node.get("color", node.get("colorRGB")))


def _colour(value: Any) -> str:
    """From [red, green, blue] or a packed integer. Other tools write "#rrggbb", or anything."""
    if isinstance(value, int):
        return f"#{value & 0xFFFFFF:06x}"
    with suppress(TypeError, ValueError, OverflowError):
        is_text = isinstance(value, str)
        rgb = bytes.fromhex(value.lstrip("#")) if is_text else bytes(map(int, value))
        if len(rgb) in (3, 4):
            return f"#{rgb[:3].hex()}"
    return ""


def _rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))


def _moved(geometry: shapely.Geometry, by: Any) -> shapely.Geometry:
    # Rounded, so that there and back gives the same numbers.
    return shapely.transform(geometry, lambda xy: (xy + by).round(6)) if any(by) else geometry
