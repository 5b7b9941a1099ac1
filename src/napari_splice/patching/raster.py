"""Masks whose pixels are squares of level-0 pixels, with their corner at the slide's origin."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_splice.slide import Box

Rgb = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Floats = NDArray[np.floating]
Indices = NDArray[np.intp]
Polygon = NDArray[np.float64]
"""(n, 2) corners as x, y in level-0 pixels. What it winds around twice is a hole."""


def covered_area(mask: Mask, downsample: float, boxes: Floats) -> Floats:
    """The level-0 area that `mask` covers in each x, y, width, height row, part pixels included."""
    import cv2

    table = cv2.integral(np.ascontiguousarray(mask).view(np.uint8))

    def up_to(corners: Floats) -> Floats:
        # Between its entries, a summed-area table is bilinear.
        size = np.array(mask.shape[::-1])
        position = np.clip(corners / downsample, 0, size)
        whole = np.minimum(position.astype(np.intp), size - 1)
        (x, y), (across, down) = whole.T, (position - whole).T
        above = table[y, x] * (1 - across) + table[y, x + 1] * across
        below = table[y + 1, x] * (1 - across) + table[y + 1, x + 1] * across
        return above * (1 - down) + below * down

    start, size = boxes[:, :2], boxes[:, 2:]
    area = up_to(start + size) - up_to(start + size * (1, 0))
    area -= up_to(start + size * (0, 1)) - up_to(start)
    return area.round(6) * downsample**2


def resample(
    mask: Mask,
    downsample: float,
    shape: tuple[int, ...],
    new_downsample: float,
    origin: tuple[int, int] = (0, 0),
) -> Mask:
    """The mask on another grid, from the level-0 x, y `origin`, by each new pixel's centre."""
    rows, columns = (
        np.minimum((start + (np.arange(new) + 0.5) * new_downsample) / downsample, old - 1).astype(
            np.intp
        )
        for start, new, old in zip(origin[::-1], shape, mask.shape, strict=True)
    )
    return mask[rows][:, columns]


def bounding_box(polygons: Sequence[Polygon]) -> Box:
    """The smallest box of whole pixels around the polygons."""
    corners = np.concatenate(polygons)
    x, y = map(math.floor, corners.min(axis=0))
    right, bottom = map(math.ceil, corners.max(axis=0))
    return Box(x, y, right - x, bottom - y)


def rasterise(polygons: Sequence[Polygon], shape: tuple[int, ...], downsample: float) -> Mask:
    """The pixels whose centres lie in any of the polygons, each filled by the even-odd rule."""
    inside = np.zeros(shape, bool)
    for polygon in polygons:
        corners = polygon / downsample - 0.5
        ends = np.stack([corners, np.roll(corners, -1, axis=0)])
        # All edges run downwards, so that both sides of a cut to a hole round alike and cancel.
        upwards = ends[0, :, 1] > ends[1, :, 1]
        (x, y), (next_x, next_y) = np.where(upwards[:, None], ends[::-1], ends).transpose(0, 2, 1)
        first, last = np.ceil(np.clip([y, next_y], 0, shape[0])).astype(np.intp)
        spans = last - first
        if not spans.any():
            continue
        # One entry for each time that an edge crosses a row of centres.
        edge = np.repeat(np.arange(len(x)), spans)
        row = first[edge] + np.arange(len(edge)) - (spans.cumsum() - spans)[edge]
        along = (row - y[edge]) / (next_y - y)[edge]
        column = np.ceil(x[edge] + along * (next_x - x)[edge]).clip(0, shape[1]).astype(np.intp)
        top, bottom, left, right = row.min(), row.max() + 1, column.min(), column.max()
        crossed = np.zeros((bottom - top, right - left + 1), bool)
        np.logical_xor.at(crossed, (row - top, column - left), True)
        inside[top:bottom, left:right] |= np.logical_xor.accumulate(crossed, axis=1)[:, :-1]
    return inside
