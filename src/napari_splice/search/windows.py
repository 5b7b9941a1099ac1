"""Where exactly a region matches in a slide: near the places found, but at any tile."""

import numpy as np
from numpy.typing import NDArray

from napari_splice.embedding.places import Cells
from napari_splice.search.whitening import Floats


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
        # With a rim of one tile, as the region may be turned or of another shape.
        steps = np.indices((side + 2, side + 2)).reshape(2, -1).T - 1
        self._inner = ((steps >= 0) & (steps < side)).all(axis=1)
        tiles = tile_at[*(self._corners + steps[:, None] + margin).transpose(2, 0, 1)]
        self.needed: NDArray[np.intp] = np.unique(tiles[tiles >= 0])
        self._tiles = np.where(tiles < 0, -1, np.searchsorted(self.needed, tiles))

    def best(
        self, tiles: Floats, query_tiles: Floats, direction: Floats, count: int
    ) -> tuple[Cells, Floats]:
        """The first tile and the distance of the best windows that do not overlap.

        A window is good if it has a match for each tile of the region, and if its own tiles are
        like the region as a whole. All vectors have length 1.
        """
        cosines = np.pad(tiles @ np.vstack([query_tiles, direction]).T, ((0, 1), (0, 0)))
        matched = cosines[self._tiles, :-1].max(axis=0).mean(axis=1)
        alike = cosines[self._tiles[self._inner], -1].mean(axis=0)
        distances = 1 - (2 * matched + alike) / 3
        distances[(self._tiles[self._inner] < 0).all(axis=0)] = np.inf
        left, found = distances.copy(), list[int]()
        while len(found) < count and np.isfinite(left[best := int(left.argmin())]):
            found.append(best)
            left[np.abs(self._corners - self._corners[best]).max(axis=1) < self._side] = np.inf
        return self._corners[found], np.maximum(distances[found], 0)
