"""Where exactly a region matches in a slide: near the places found, but at any tile."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_splice.embedding.places import Cells
from napari_splice.search.whitening import Floats
from napari_splice.slide import Box

_TURNS = 16
_SHIFTS = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j]) / 4
_BLUR = 0.35
"""In tiles: how far apart two tiles can lie and still count as laid on one another."""
_CONTRAST = 0.5
"""The added weight of what tells a region's tiles from one another."""


class Windows:
    """The squares of `side` tiles, at any tile, that share a quarter with some of the `corners`'.

    `cells` are all the slide's tiles, and `needed` those of them that `best` must be given.
    """

    def __init__(self, cells: Cells, corners: Cells, side: int) -> None:
        self._side, margin = side, side + 1
        tile_at = np.full(cells.max(axis=0) + 1 + 3 * margin, -1)
        tile_at[*(cells + margin).T] = np.arange(len(cells))
        shifts = np.indices((side + 1, side + 1)).reshape(2, -1).T - side // 2
        self._corners = np.unique(np.maximum(corners[:, None] + shifts, 0).reshape(-1, 2), axis=0)
        steps, self._inner = _steps(side)
        tiles = tile_at[*(self._corners + steps[:, None] + margin).transpose(2, 0, 1)]
        self.needed: NDArray[np.intp] = np.unique(tiles[tiles >= 0])
        self._tiles = np.where(tiles < 0, -1, np.searchsorted(self.needed, tiles))

    def best(
        self, tiles: Floats, query_tiles: Floats, poses: Floats, count: int
    ) -> tuple[Cells, Floats]:
        """The first tile and the distance of the best windows that do not overlap.

        A window is good if it has a match for each tile of the region, and if those matches lie as
        the tiles do in one of the region's `poses`. All vectors have length 1.
        """
        cosines = np.pad(tiles @ query_tiles.T, ((0, 1), (0, 0)))
        matched = np.full((len(self._corners), len(query_tiles)), -1, np.float32)
        for step in self._tiles:
            np.maximum(matched, cosines[step], out=matched)
        laid = cosines[self._tiles.T].reshape(len(matched), -1) @ poses.reshape(len(poses), -1).T
        distances = 1 - (matched.mean(axis=1) + laid.max(axis=1)) / 2
        distances[(self._tiles[self._inner] < 0).all(axis=0)] = np.inf
        left, found = distances.copy(), list[int]()
        while len(found) < count and np.isfinite(left[best := int(left.argmin())]):
            found.append(best)
            left[np.abs(self._corners - self._corners[best]).max(axis=1) < self._side] = np.inf
        return self._corners[found], np.maximum(distances[found], 0)


def poses_of(region: Box, tiles: Sequence[Box], side: int) -> Floats:
    """Ways to lay a region on a window: turned, mirrored, and moved by part of a tile.

    Each is a weight for every pair of a window's tile and a region's. A region that is much larger
    than a window has just the `even_pose`.
    """
    boxes = np.array([region, *tiles], float)
    middles = (boxes[:, :2] + boxes[:, 2:] / 2) @ (1j, 1)
    offsets = (middles[1:] - middles[0]) / boxes[1, 2:].max()
    if np.median(np.abs(offsets)) > (side + 1) / 2:
        return even_pose(len(tiles), side)
    turned = np.exp(2j * np.pi * np.arange(_TURNS) / _TURNS)[:, None] * offsets
    laid = (np.vstack([turned, turned.conj()]) + _SHIFTS[:, None, None]).reshape(-1, 1, len(tiles))
    apart = np.abs(((_steps(side)[0] - (side - 1) / 2) @ (1, 1j))[:, None] - laid)
    # Bounded, as weights too small for a float32's usual form would slow the product.
    weights = np.exp(-np.square(np.minimum(apart / _BLUR, 7)) / 2).astype(np.float32)
    weights /= weights.sum(axis=(1, 2), keepdims=True)
    weights += _CONTRAST * (weights - weights.mean(axis=2, keepdims=True))
    return weights


def even_pose(tiles: int, side: int) -> Floats:
    """One pose that compares every tile of a window with each of so many, wherever they lie."""
    weights = _steps(side)[1][None, :, None].repeat(tiles, axis=2).astype(np.float32)
    weights /= weights.sum()
    return weights


def _steps(side: int) -> tuple[Cells, NDArray[np.bool_]]:
    """A window's tiles with a rim of one, as the region may be turned; and which are no rim."""
    steps = np.indices((side + 2, side + 2)).reshape(2, -1).T - 1
    return steps, np.asarray(((steps >= 0) & (steps < side)).all(axis=1))
