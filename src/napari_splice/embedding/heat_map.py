"""Where a slide's tissue is like a query: a rough answer at once, then a true one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from napari_splice.cache import DiskCache
from napari_splice.embedding.encoders.base import Floats
from napari_splice.embedding.encoders.loading import load_encoder
from napari_splice.embedding.patches import Patch, embed_tiles, tile_side
from napari_splice.embedding.recipe import Recipe
from napari_splice.embedding.tiles import MIN_TISSUE, spread
from napari_splice.embedding.vectors import unit
from napari_splice.errors import SlideError
from napari_splice.patching import Lattice
from napari_splice.progress import Progress, silent
from napari_splice.slide import Box, Slide
from napari_splice.threads import thread_count

DETAIL_TILES = 1024
"""Tiles measured in the most alike fields, after one in every field."""
CACHE = DiskCache("tile-vectors-1", 1_000_000_000)
_SEEDS = 24
_STAGE = "Looking for like tissue"

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class HeatMap:
    """Rasters over the whole slide, from its origin, with a cell for each tile."""

    similarity: Floats
    """Cosine to the query, both centred on this slide: 0 is its usual tissue. NaN off tissue
    and on damaged tiles."""
    measured: NDArray[np.bool_]
    """False where the value is estimated, from the rest of the field or from like fields."""
    cell: float
    """The side of a cell, in level-0 pixels."""
    complete: bool


def like_tissue(
    slide: Slide, lattice: Lattice, query: Patch, recipe: Recipe, progress: Progress = silent
) -> Iterator[HeatMap]:
    """Ever better maps, each replacing the last. Tiles seen once are never embedded again.

    A few fields are measured and the rest estimated by colour and place. Then every field gets
    one tile, the most promising first, and last the most alike fields get all theirs.
    """
    grid = _Grid(slide, lattice, tile_side(slide))
    load_encoder(recipe, progress)
    store = _TileStore(slide, recipe, grid.cell)
    total = min(len(grid.cells), len(grid.leaders) + DETAIL_TILES)
    tried = np.isin(grid.cells, list(store.vectors))

    def measure(tiles: Indices) -> Indices:
        """Embed the tiles that are new, and return those that have a vector."""
        cells = {grid.box(tile): int(grid.cells[tile]) for tile in tiles[~tried[tiles]]}
        pulse = partial(progress, _STAGE, min(int(tried.sum()), total), total)
        for box, vector in zip(*embed_tiles(slide, list(cells), recipe, pulse), strict=True):
            store.vectors[cells[box]] = vector.astype(np.float16)
        tried[tiles] = True
        return tiles[[cell in store.vectors for cell in grid.cells[tiles].tolist()]]

    def vectors(tiles: Indices) -> Floats:
        return np.array([store.vectors[cell] for cell in grid.cells[tiles].tolist()], np.float32)

    try:
        seeds = measure(grid.seeds())
        if not len(seeds):
            raise SlideError(f"The tissue of {slide.name} is damaged. Copy or scan it again.")
        # The origin counts as one more seed, so that a slide of one tile is like itself.
        centre = vectors(seeds).sum(axis=0) / (len(seeds) + 1 / len(seeds))
        direction = unit(query.vector - centre)
        estimate = _Estimate(grid, lattice)
        fresh = np.flatnonzero(tried)
        while True:
            if len(fresh := measure(fresh)):
                estimate.learn(fresh, unit(vectors(fresh) - centre) @ direction)
            fresh = estimate.next_tiles(tried, 8 * thread_count())
            yield estimate.heat_map(tried, complete=not len(fresh))
            if not len(fresh):
                return
    finally:
        store.save()


class _TileStore:
    """Cached `vectors`, by cell of a grid whose cells are `cell` level-0 pixels wide."""

    def __init__(self, slide: Slide, recipe: Recipe, cell: float) -> None:
        pixels = slide.identity, slide.lossy, slide.mpp
        self._facts = *pixels, cell, recipe.weights, recipe.network, recipe.mpp, recipe.colour
        self.vectors: dict[int, NDArray[np.float16]] = {}
        if stored := CACHE.load(self._facts):
            self.vectors = dict(zip(stored["cells"].tolist(), stored["vectors"], strict=True))
        self._saved = len(self.vectors)

    def save(self) -> None:
        if len(self.vectors) > self._saved:
            CACHE.save(self._facts, cells=list(self.vectors), vectors=list(self.vectors.values()))


class _Grid:
    """The lattice's tiles with tissue: their cell in the raster, and their field."""

    def __init__(self, slide: Slide, lattice: Lattice, side: float) -> None:
        across = max(1, round(lattice.size / side))
        self.cell = lattice.size / across
        size = np.array(slide.size)
        self.shape = tuple(np.ceil(size[::-1] / self.cell).astype(int))
        inner = np.indices((across, across)).reshape(2, -1).T
        places = (lattice.cells[:, None] * across + inner).reshape(-1, 2)
        extent = np.minimum(round(side), size)
        corners = np.minimum((places[:, ::-1] * self.cell).round().astype(int), size - extent)
        boxes = np.hstack([corners, np.broadcast_to(extent, corners.shape)])
        coverage = lattice.tissue.coverage(boxes.tolist())
        coverage[(places >= self.shape).any(axis=1)] = -1
        # A field is led by its fullest tile, and of equals by the most central.
        off_centre = np.abs(inner - (across - 1) / 2).sum(axis=1)
        leaders = (coverage.reshape(-1, len(inner)) - 1e-3 * off_centre).argmax(axis=1)
        leaders += np.arange(len(leaders)) * len(inner)
        kept = np.union1d(np.flatnonzero(coverage >= MIN_TISSUE), leaders)
        self.cells = np.ravel_multi_index(tuple(places[kept].T), self.shape)
        self.fields = kept // len(inner)
        self.leaders = np.searchsorted(kept, leaders)
        self._boxes = boxes[kept]

    def box(self, tile: int) -> Box:
        return Box(*self._boxes[tile].tolist())

    def seeds(self) -> Indices:
        """Tiles spread over the slide, the same for every query."""
        tiles = self.leaders if len(self.leaders) >= _SEEDS else np.arange(len(self.cells))
        return tiles[spread(len(tiles))[:_SEEDS]]


class _Estimate:
    """What the measured tiles say of the others."""

    def __init__(self, grid: _Grid, lattice: Lattice) -> None:
        self._grid = grid
        self._values = np.full(len(grid.cells), np.nan, np.float32)
        self._traits = np.hstack(
            [_scaled(lattice.descriptors["histogram"]), 0.4 * _scaled(lattice.cells)]
        )
        # Each field's estimate is a mean of measured fields, weighted by their nearness in traits.
        self._weights = np.zeros(len(grid.leaders))
        self._sums = np.zeros(len(grid.leaders))

    def learn(self, tiles: Indices, values: Floats) -> None:
        self._values[tiles] = values
        open_fields = np.flatnonzero(np.isnan(self._values[self._grid.leaders]))
        waiting = self._traits[open_fields]
        for start in range(0, len(tiles), 256):
            seen = self._traits[self._grid.fields[tiles[start : start + 256]]]
            squares = np.square(waiting).sum(axis=1)[:, None] + np.square(seen).sum(axis=1)
            weights = 1 / np.square(squares - 2 * waiting @ seen.T + 0.01)
            self._weights[open_fields] += weights.sum(axis=1)
            self._sums[open_fields] += weights @ values[start : start + 256]

    def next_tiles(self, tried: NDArray[np.bool_], count: int) -> Indices:
        grid = self._grid
        if len(fields := np.flatnonzero(~tried[grid.leaders])):
            promising = np.argsort(-self._sums[fields] / self._weights[fields])[: count * 3 // 4]
            unfamiliar = np.argsort(self._weights[fields])[: count // 4]
            return grid.leaders[fields[np.union1d(promising, unfamiliar)]]
        others = np.delete(np.arange(len(tried)), grid.leaders)
        promise = self._values[grid.leaders][grid.fields[others]]
        detail = others[np.argsort(-promise, kind="stable")[:DETAIL_TILES]]
        return detail[~tried[detail]][:count]

    def heat_map(self, tried: NDArray[np.bool_], *, complete: bool) -> HeatMap:
        grid, known = self._grid, ~np.isnan(self._values)
        counts = np.bincount(grid.fields, known)
        means = np.bincount(grid.fields, np.nan_to_num(self._values)) / np.maximum(counts, 1)
        guesses = np.divide(self._sums, self._weights, out=means, where=counts == 0)
        similarity = np.full(grid.shape, np.nan, np.float32)
        similarity.flat[grid.cells] = np.where(tried, self._values, guesses[grid.fields])
        measured = np.zeros(grid.shape, bool)
        measured.flat[grid.cells] = known
        return HeatMap(similarity, measured, grid.cell, complete)


def _scaled(traits: NDArray[np.number]) -> NDArray[np.float64]:
    centred = traits - traits.mean(axis=0)
    return centred / (np.sqrt(np.square(centred).sum(axis=1).mean()) + 1e-9)
