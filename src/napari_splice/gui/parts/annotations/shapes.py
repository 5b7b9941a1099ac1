"""Annotations as napari's shapes, and napari's shapes and points as annotations."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from napari.layers import Layer, Points

from napari_splice.annotation import Annotation
from napari_splice.annotation.annotation import EmptyShapeError, Vertices, ellipse
from napari_splice.annotation.editing import strands
from napari_splice.gui.canvas.coordinates import Frame

LINE = 2.5  # On screen, as are the next two.
POINT_RADIUS = 7
_BARB = 15
_BARB_TURN = np.exp(1j * np.radians(26))
_SHARPEST_TURN = np.radians(130)
_CIRCLE = np.exp(2j * np.pi * np.arange(17) / 16)
IN_PIXELS = Frame(None)
"""The frame of a layer's own data: level-0 pixels in napari's order, with whole centres."""


def drawn_lines(annotation: Annotation, pixel: float, *, exact: bool = False) -> list[Vertices]:
    """One line for each strand, where a screen pixel is `pixel` level-0 pixels.

    A point is a ring. An arrow is its own vertices with three more at each end that has a head.
    Unless `exact`, detail that is too fine for the screen is left out.
    """
    if exact or shapely.get_num_coordinates(annotation.geometry) <= 2:
        lines = strands(annotation.geometry)
    else:
        lines = [_coarse(line, pixel) for line in strands(annotation.geometry)]
    if annotation.kind == "point":
        return [xy + _as_xy(_CIRCLE * POINT_RADIUS * pixel) for xy in lines]
    for head in ("<", ">"):
        if annotation.kind == "arrow" and head in annotation.arrowhead:
            step = -1 if head == "<" else 1
            lines = [_with_head(line[::step], pixel)[::step] for line in lines]
    return lines


def strand_of(annotation: Annotation, line: Vertices) -> Vertices:
    """The reverse of `drawn_lines`, for a line that the user has moved."""
    if annotation.kind == "point":
        return (line.min(axis=0) + line.max(axis=0))[None] / 2
    if annotation.kind == "arrow":
        return line[3 * ("<" in annotation.arrowhead) : -3 * (">" in annotation.arrowhead) or None]
    return line


def _coarse(line: Vertices, pixel: float) -> Vertices:
    """Simplified, and with hairpin turns blunted, from which napari would draw long spikes."""
    if len(line) < 3:
        return line
    xy = shapely.get_coordinates(shapely.linestrings(line).simplify(pixel / 3))
    closed = bool((xy[0] == xy[-1]).all())
    points = (xy @ (1, 1j))[: -1 if closed else None]
    arriving = np.exp(1j * np.angle(points - np.roll(points, 1)))
    turns = np.angle(np.roll(arriving, -1) / arriving)
    sharp = np.abs(turns) > _SHARPEST_TURN
    sharp[[0, -1]] &= closed
    aside = 1j * arriving * np.sign(turns) * sharp * pixel / 4
    blunted = np.column_stack([points - aside, points + aside])[np.c_[np.ones_like(sharp), sharp]]
    return _as_xy(np.r_[blunted, blunted[: int(closed)]])


def _with_head(line: Vertices, pixel: float) -> Vertices:
    back = complex(*(line[-2] - line[-1]))
    barb = back / (abs(back) or 1) * _BARB * pixel
    return np.vstack([line, line[-1] + _as_xy([barb * _BARB_TURN, barb / _BARB_TURN, 0])])


def _as_xy(numbers: Any) -> Vertices:
    return np.column_stack([np.real(numbers), np.imag(numbers)])


def all_on_slide(layer: Layer, frame: Frame) -> list[Vertices]:
    """The level-0 x, y of each shape or point, however its layer is scaled, turned or moved."""
    origin, down, right = (np.array(layer.data_to_world(p)) for p in ((0, 0), (1, 0), (0, 1)))
    axes = np.array([down - origin, right - origin])
    return [frame.to_slide(origin + data @ axes) for data in layer.data]


def from_shape(shape_type: str, xy: Vertices) -> Annotation:
    """Raises EmptyShapeError for a shape without area or length."""
    if shape_type == "point":
        return Annotation.point(xy)
    if shape_type in ("line", "path"):
        return Annotation.ruler(xy)
    if shape_type != "ellipse":
        return Annotation.outline(xy)
    across, down = (xy[1] - xy[0]) / 2, (xy[3] - xy[0]) / 2  # napari keeps its four corners.
    upright = bool(np.isclose([np.abs(across).min(), np.abs(down).min()], 0, atol=1e-2).all())
    return Annotation(ellipse(xy.mean(axis=0), across, down), is_ellipse=upright)


def from_layer(layer: Layer, frame: Frame) -> Iterator[Annotation]:
    """A Shapes or Points layer, named and classed by its features "name" and "class", if any."""
    table = layer.features.reindex(columns=["name", "class"]).to_numpy(object)
    kinds = ["point"] * len(table) if isinstance(layer, Points) else layer.shape_type
    for xy, kind, texts in zip(all_on_slide(layer, frame), kinds, table, strict=False):
        name, classification = (text if isinstance(text, str) else "" for text in texts)
        with suppress(EmptyShapeError):
            yield replace(from_shape(kind, xy), name=name, classification=classification)
