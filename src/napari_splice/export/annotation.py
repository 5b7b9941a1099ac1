"""QuPath annotations as a region."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from napari_splice.errors import AnnotationError
from napari_splice.patching import Polygon, bounding_box
from napari_splice.slide import Slide

MAX_MEGABYTES = 200
_DETECTED = ("detection", "cell", "tile")
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def read_annotation(path: Path | str, slide: Slide) -> list[Polygon]:
    """The areas in a QuPath GeoJSON file, as (n, 2) arrays of level-0 x, y.

    A hole is joined to its outline by a cut of no width. Points and lines are passed over, and so
    are cells and tiles where there are annotations too.
    """
    path = Path(path)
    try:
        if path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise AnnotationError(
                f"{path} is over {MAX_MEGABYTES} MB. In QuPath, export only the annotations."
            )
        areas = list(_areas(json.loads(path.read_bytes())))
        drawn = [rings for rings, detected in areas if not detected]
        polygons = [_joined(rings) for rings in drawn or [rings for rings, _ in areas]]
    except OSError as error:
        raise AnnotationError(f"Cannot read {path}: {error.strerror}.") from error
    except _MALFORMED as error:
        raise AnnotationError(
            f"{path} is not GeoJSON, or is damaged. In QuPath, use File > Export objects as "
            "GeoJSON, without compression."
        ) from error
    if not polygons:
        raise AnnotationError(f"{path} holds no area. Draw a rectangle, ellipse or polygon.")
    polygons = [polygon + slide.bounds[:2] for polygon in polygons]
    if not any(bounding_box([polygon]).intersection(slide.bounds) for polygon in polygons):
        raise AnnotationError(f"{path} marks nothing inside {slide.name}. Is it another slide's?")
    return polygons


def _areas(node: Any, detected: bool = False) -> Iterator[tuple[Any, bool]]:
    """The rings of each polygon, and whether it is a detected object rather than a drawn one."""
    if isinstance(node, list):  # QuPath's export without "as FeatureCollection".
        for item in node:
            yield from _areas(item, detected)
    elif node is not None:
        match node["type"]:
            case "FeatureCollection":
                yield from _areas(node["features"])
            case "Feature":
                properties = node.get("properties") or {}
                kind = properties.get("objectType") or properties.get("object_type")
                yield from _areas(node["geometry"], kind in _DETECTED)
            case "GeometryCollection":
                yield from _areas(node["geometries"], detected)
            case "Polygon" if node["coordinates"]:
                yield node["coordinates"], detected
            case "MultiPolygon":
                yield from ((rings, detected) for rings in node["coordinates"])


def _joined(rings: Any) -> Polygon:
    outline, *holes = (np.array(ring, np.float64)[:, :2] for ring in rings)
    if (outline[0] == outline[-1]).all():
        outline = outline[:-1]
    cuts = [part for hole in holes for part in (outline[:1], hole, hole[:1])]
    polygon = np.concatenate([outline, *cuts])
    if len(outline) < 3 or polygon.shape[1] != 2 or not np.isfinite(polygon).all():
        raise ValueError("not a polygon")
    return polygon
