"""Which tiles of a box an encoder sees. All boxes are in level-0 pixels."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_splice.slide import Box

TILE_UM = 128
"""A tile's side in µm: 256 px at 20×."""
FIELD_LEVEL = 2
"""How often a tile's side is doubled to give a usual field's."""
MIN_TISSUE = 0.25


def cover(box: Box, side: float) -> list[Box]:
    """Tiles of that side, in row order, which overlap rather than stick out of the box."""
    width, height = min(round(side), box.width), min(round(side), box.height)
    return [
        Box(box.x + x, box.y + y, width, height)
        for y in _starts(box.height, height)
        for x in _starts(box.width, width)
    ]


def _starts(length: int, side: int) -> list[int]:
    # A few pixels left over by rounding are worth no further tile.
    count = math.ceil(length / side - 0.05)
    return np.linspace(0, length - side, count).round().astype(int).tolist()


def surrounding(tiles: Sequence[Box], box: Box, side: float) -> list[Box]:
    """For each tile, the nearest of the wider ones that cover the box; none if it is too small."""
    if min(box.width, box.height) < 0.7 * side:
        return []
    wider = cover(box, side)
    middles, wider_middles = (np.array(b)[:, :2] + np.array(b)[:, 2:] / 2 for b in (tiles, wider))
    distances = np.square(middles[:, None] - wider_middles).sum(axis=2)
    return [wider[nearest] for nearest in distances.argmin(axis=1)]


def with_tissue(tiles: Sequence[Box], coverage: NDArray[np.floating]) -> list[Box]:
    """The tiles with a quarter of tissue, or else the best one."""
    kept = [tile for tile, part in zip(tiles, coverage, strict=True) if part >= MIN_TISSUE]
    return kept or [tiles[int(coverage.argmax())]]


def in_image(tile: Box, box: Box, shape: Sequence[int]) -> Box:
    """Where a tile lies in an image of `box` that has this shape. Never empty."""
    across, down = shape[1] / box.width, shape[0] / box.height
    width, height = max(1, round(tile.width * across)), max(1, round(tile.height * down))
    x = min(round((tile.x - box.x) * across), shape[1] - width)
    y = min(round((tile.y - box.y) * down), shape[0] - height)
    return Box(x, y, width, height)


def spread(count: int) -> NDArray[np.intp]:
    """An order of items in rows, any beginning of which is spread evenly over them all."""
    # Steps of the golden ratio cannot fall into line with the rows.
    return np.argsort(np.arange(count) * 0.6180339887 % 1)
