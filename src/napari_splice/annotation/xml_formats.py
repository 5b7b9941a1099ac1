"""The annotations in the XML of Aperio ImageScope and of ASAP, with empty `id`s.

Both count level-0 pixels from the corner of the whole slide.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from napari_splice.annotation.annotation import (
    Annotation,
    EmptyShapeError,
    Vertices,
    ellipse_within,
    enclosed,
)

_ASAP_DEFAULT_COLOUR = "#f4fa58"


def from_imagescope(root: Element) -> Iterator[Annotation]:
    """A layer is a class, a region's text is its name, and a negative region is a hole."""
    for layer in root.iterfind("Annotation"):
        colour = f"#{int(layer.get('LineColor') or 65280).to_bytes(4, 'little')[:3].hex()}"
        described = layer.find("Attributes/Attribute[@Name='Description']")
        title = layer.get("Name") or ("" if described is None else described.get("Value", ""))
        drawn: list[Annotation] = []
        negative: list[Annotation] = []
        for region in layer.iterfind("Regions/Region"):
            with suppress(EmptyShapeError):
                kind = region.get("Type", "0")
                found = Annotation(
                    _imagescope_shape(kind, _vertices(region.iterfind("Vertices/*"))),
                    name=region.get("Text", ""),
                    classification=title,
                    arrowhead="<" if kind == "3" else "",
                    colour="" if title else colour,
                    class_colour=colour,
                    is_ellipse=kind == "2",
                    id="",
                )
                is_hole = region.get("NegativeROA") == "1" and found.kind == "outline"
                (negative if is_hole else drawn).append(found)
        yield from _with_holes(drawn, negative)


def _imagescope_shape(kind: str, vertices: Vertices) -> shapely.Geometry:
    if kind == "5" or len(vertices) < 2:  # The counter's marks.
        return _points(vertices)
    if kind in ("3", "4") or (kind == "0" and len(vertices) == 2):  # Arrow, ruler.
        return shapely.LineString(vertices)
    if kind not in ("0", "1", "2"):  # Pen, rectangle, ellipse.
        raise ValueError(f"a region of type {kind}")
    if kind == "2":
        return ellipse_within(vertices.min(axis=0), vertices.max(axis=0))
    return _area(vertices)


def _with_holes(drawn: list[Annotation], negative: list[Annotation]) -> Iterator[Annotation]:
    """A region within a negative one is an island. A negative that cuts nothing is kept."""
    tree, unused = shapely.STRtree([hole.geometry for hole in negative]), set(range(len(negative)))
    for annotation in drawn:
        area = annotation.geometry
        touching = tree.query(area, "intersects") if annotation.kind == "outline" else []
        holes = [index for index in touching if not negative[index].geometry.covers(area)]
        unused.difference_update(holes)
        if holes:
            annotation = annotation.reshaped(area - shapely.union_all(tree.geometries[holes]))
        yield annotation
    for index in sorted(unused):
        yield replace(negative[index], classification="Ignore*", class_colour="", colour="")


def from_asap(root: Element) -> Iterator[Annotation]:
    """A group is a class. A spline is the polygon of its points, as in ASAP's own masks."""
    groups = {group.get("Name"): _asap_colour(group) for group in root.iterfind("*/Group")}
    for element in root.iterfind("Annotations/Annotation"):
        in_order = sorted(element.iterfind("Coordinates/*"), key=lambda c: int(c.get("Order", 0)))
        kind, vertices = element.get("Type"), _vertices(in_order)
        group, colour = element.get("PartOfGroup", "None"), _asap_colour(element)
        with suppress(EmptyShapeError):
            if kind in ("Dot", "PointSet") or len(vertices) < 2:
                geometry = _points(vertices)
            elif kind == "Measurement":
                geometry = shapely.LineString(vertices)
            else:
                geometry = _area(vertices)
            yield Annotation(
                geometry,
                name=element.get("Name", ""),
                classification="" if group == "None" else group,
                colour="" if colour in (_ASAP_DEFAULT_COLOUR, groups.get(group)) else colour,
                class_colour=groups.get(group, ""),
                id="",
            )


def _asap_colour(element: Element) -> str:
    colour = element.get("Color", "").strip().lower()
    return colour if re.fullmatch("#[0-9a-f]{6}", colour) else ""


def _vertices(elements: Iterable[Element]) -> Vertices:
    """Both programs write a decimal comma where the system has one."""
    numbers = [float(each.attrib[axis].replace(",", ".")) for each in elements for axis in "XY"]
    return np.reshape(numbers, (-1, 2))


def _points(vertices: Vertices) -> shapely.Geometry:
    return shapely.Point(vertices[0]) if len(vertices) == 1 else shapely.MultiPoint(vertices)


def _area(vertices: Vertices) -> shapely.Geometry:
    """Two vertices are a rectangle's corners."""
    return shapely.box(*vertices.ravel()) if len(vertices) == 2 else enclosed(vertices)
