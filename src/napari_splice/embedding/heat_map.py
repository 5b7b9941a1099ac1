"""Where a slide's tissue is like a query, tile by tile."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_splice.cache import DiskCache
from napari_splice.embedding.encoders.base import Floats
from napari_splice.embedding.patches import Patch
from napari_splice.embedding.places import (
    PlaceGrid,
    Places,
    Views,
    cell_keys,
    embed_views,
    joined,
    places_of,
    tissue_tiles,
)
from napari_splice.embedding.recipe import Recipe
from napari_splice.embedding.vectors import unit
from napari_splice.errors import SlideError
from napari_splice.patching import Lattice, Tissue
from napari_splice.progress import Progress, silent
from napari_splice.slide import Slide

CACHE = DiskCache("tile-vectors-2", 1_000_000_000)
_FIRST_FIELDS, _FIELDS_A_MAP = 8, 64
_ALIKE = 0.5
"""A cosine from which tissue is coloured, even if most of the slide has it."""

Likeness = Callable[[Floats], Floats]
"""From the vectors of a slide's places to their cosines with a query."""


@dataclass(frozen=True, eq=False)
class HeatMap:
    """Rasters over the whole slide, from its origin, with a cell for each tile."""

    similarity: Floats
    """0 is the slide's usual tissue and 1 the query itself. NaN where nothing is measured."""
    cell: float
    """The side of a cell, in level-0 pixels."""
    complete: bool

    @property
    def measured(self) -> NDArray[np.bool_]:
        """False off tissue, on damaged tiles, and where the turn has not come yet."""
        return ~np.isnan(self.similarity)


def heat_map(
    grid: PlaceGrid, levels: Sequence[Places], likeness: Likeness, complete: bool = True
) -> HeatMap:
    """A tile's value is the mean for itself and the places around it, up to the query's level."""
    tiles = levels[0].cells
    cosines = np.zeros(len(tiles), np.float32)
    for level, (cells, vectors) in enumerate(levels):
        raster = np.zeros(grid.shape, np.float32)
        raster[*cells.T] = likeness(vectors)
        cosines += raster[*(tiles >> level).T] / len(levels)
    usual = min(float(np.median(cosines)), _ALIKE)
    similarity = np.full(grid.shape, np.nan, np.float32)
    similarity[*tiles.T] = (cosines - usual) / (1 - usual)
    return HeatMap(similarity, grid.side, complete)


def growing_heat_maps(
    slide: Slide, tissue: Tissue, recipe: Recipe, level: int, likeness: Likeness, progress: Progress
) -> Iterator[HeatMap]:
    """Maps of ever more tiles, scattered over the slide. No tile is ever embedded twice."""
    grid = PlaceGrid.of(slide)
    pixels = slide.identity, slide.lossy, slide.mpp, tissue.digest
    key = *pixels, recipe.weights, recipe.network, recipe.mpp, recipe.colour, recipe.lower_powers
    tiles, parts = tissue_tiles(grid, tissue), _cached(key)
    if parts:
        tiles = tiles[~np.isin(cell_keys(tiles), cell_keys(parts[0][0].cells))]
    known, due = len(parts), _FIRST_FIELDS

    def draw(complete: bool) -> HeatMap:
        views = joined(parts)
        return heat_map(grid, [places_of(views, n) for n in range(level + 1)], likeness, complete)

    try:
        for part in embed_views(
            slide, tiles, recipe, "Mapping like tissue", progress, scatter=True
        ):
            parts.append(part)
            if len(parts) == due:
                due += min(due, _FIELDS_A_MAP)
                yield draw(False)
        if not parts:
            raise SlideError(f"The tissue of {slide.name} is damaged. Copy or scan it again.")
        yield draw(True)
    finally:
        if len(parts) > known:
            _save(key, joined(parts))


def like_tissue(
    slide: Slide, lattice: Lattice, query: Patch, recipe: Recipe, progress: Progress = silent
) -> Iterator[HeatMap]:
    """Growing maps without an archive: vectors are compared around the slide's own mean."""

    def likeness(vectors: Floats) -> Floats:
        # The origin counts as one more place, so that a slide of one tile is like itself.
        centre = vectors.sum(axis=0) / (len(vectors) + 1 / len(vectors))
        return unit(vectors - centre) @ unit(query.vector - centre)

    return growing_heat_maps(slide, lattice.tissue, recipe, query.level, likeness, progress)


def _cached(key: object) -> list[Views]:
    if not (stored := CACHE.load(key)):
        return []
    levels = stored["levels"].tolist()
    return [{n: Places(stored[f"cells{n}"], stored[f"vectors{n}"].astype("f4")) for n in levels}]


def _save(key: object, views: Views) -> None:
    cells = {f"cells{n}": view.cells for n, view in views.items()}
    vectors = {f"vectors{n}": view.vectors.astype(np.float16) for n, view in views.items()}
    CACHE.save(key, levels=list(views), **cells, **vectors)
