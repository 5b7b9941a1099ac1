"""Changing an annotation's shape: by a handle, or one strand of it."""

from collections.abc import Mapping

import numpy as np
import shapely
from numpy.typing import ArrayLike

from napari_splice.annotation.annotation import (
    Annotation,
    EmptyShapeError,
    Vertices,
    ellipse_within,
    enclosed,
)


def handles(annotation: Annotation) -> Vertices:
    """The points by which it can be reshaped: its vertices, or the corners of an ellipse."""
    if annotation.is_locked:
        return np.empty((0, 2))
    geometry = annotation.geometry
    return shapely.get_coordinates(geometry.envelope if annotation.is_ellipse else geometry)


def with_handle_moved(annotation: Annotation, handle: Vertices, to: ArrayLike) -> Annotation:
    """An upright rectangle or ellipse stays one. Raises EmptyShapeError if nothing is left."""
    geometry = annotation.geometry
    opposite = np.reshape(geometry.bounds, (2, 2)).sum(axis=0) - handle
    if annotation.is_ellipse:
        return annotation.reshaped(ellipse_within(opposite, to), is_ellipse=True)
    if annotation.kind == "outline" and geometry.equals(geometry.envelope):
        return annotation.reshaped(shapely.MultiPoint([opposite, to]).envelope.buffer(0))
    return annotation.reshaped(
        shapely.transform(geometry, lambda xy: np.where((xy == handle).all(1)[:, None], to, xy))
    )


def without_overshoot(loop: Vertices) -> Vertices:
    """A freehand loop up to where its end comes nearest its start, if that loses next to no area.

    A hand rarely stops at the start, and the sliver beyond would count in the perimeter.
    """
    ends = min(len(loop) // 5, 200)
    if ends < 2:
        return loop
    gaps = np.linalg.norm(loop[:ends, None] - loop[-ends:], axis=2)
    first, last = np.unravel_index(gaps.argmin(), gaps.shape)
    shorter = loop[first : len(loop) - ends + last + 1]
    try:
        return shorter if enclosed(shorter).area > 0.98 * enclosed(loop).area else loop
    except EmptyShapeError:
        return loop


def strands(geometry: shapely.Geometry) -> list[Vertices]:
    """The vertices of each of its rings, lines or points. A ring ends where it starts."""
    if isinstance(geometry, shapely.Point | shapely.LineString):
        return [shapely.get_coordinates(geometry)]
    is_polygon = isinstance(geometry, shapely.Polygon)
    parts = [geometry.exterior, *geometry.interiors] if is_polygon else geometry.geoms
    return [strand for part in parts for strand in strands(part)]


def with_strands(annotation: Annotation, changed: Mapping[int, Vertices | None]) -> Annotation:
    """With some of its `strands` replaced, or removed for None. A hole goes with its outline."""
    pending = iter([changed.get(n, old) for n, old in enumerate(strands(annotation.geometry))])
    parts = []
    for part in shapely.get_parts(annotation.geometry):
        if annotation.kind != "outline":
            if (vertices := next(pending)) is not None:
                parts.append(type(part)(vertices))
        else:
            outline, *holes = (next(pending) for _ in range(1 + len(part.interiors)))
            if outline is not None:
                area = shapely.make_valid(shapely.Polygon(outline), method="structure")
                for hole in (hole for hole in holes if hole is not None):
                    area -= shapely.make_valid(shapely.Polygon(hole), method="structure")
                parts.append(area if area.area else shapely.Polygon())
    return annotation.reshaped(parts[0] if len(parts) == 1 else shapely.union_all(parts))
