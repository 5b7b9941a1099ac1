"""All the tissue of a slide as vectors: every tile, and every square of 2, 4 and 8 tiles a side.

Such a tile or square is a *place*, and its `level` says how often its side was doubled.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.embedding.colour import slide_colour
from napari_splice.embedding.encoders.base import Floats, Rgb
from napari_splice.embedding.encoders.early_token import without_orientation
from napari_splice.embedding.encoders.loading import load_encoder
from napari_splice.embedding.recipe import Recipe
from napari_splice.embedding.tiles import FIELD_LEVEL, MIN_TISSUE, TILE_UM, in_image, spread
from napari_splice.patching import Tissue, covered_area
from napari_splice.patching.lattice import MAX_SPOILED
from napari_splice.patching.raster import Mask
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide
from napari_splice.threads import in_order

LEVELS = 4
_FETCHED_AHEAD = 8

Cells = NDArray[np.intp]
"""(n, 2) rows and columns."""


class PlaceGrid(NamedTuple):
    """Where places lie on a slide of `width` × `height`, whose tiles are `side` level-0 pixels."""

    side: float
    width: int
    height: int

    @classmethod
    def of(cls, slide: Slide) -> "PlaceGrid":
        return cls(TILE_UM / slide.require_analysable(), *slide.size)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns of tiles. A few pixels left over are worth no further one."""
        rows, columns = (math.ceil(n / self.side - 0.05) for n in (self.height, self.width))
        return max(1, rows), max(1, columns)

    def boxes(self, cells: NDArray[np.number], level: int) -> NDArray[np.intp]:
        """Rows of x, y, width and height, which overlap rather than stick out of the slide."""
        side, size = self.side * 2**level, np.array([self.width, self.height])
        extent = np.minimum(round(side), size)
        corners = np.minimum((cells[:, ::-1] * side).round().astype(np.intp), size - extent)
        return np.hstack([corners, np.broadcast_to(extent, corners.shape)])


class Places(NamedTuple):
    """Some places of one level."""

    cells: Cells
    vectors: Floats


Views = dict[int, Places]
"""What the encoder saw, by level: the tiles, and squares shrunk to a tile's pixels."""


def tissue_tiles(grid: PlaceGrid, tissue: Tissue) -> Cells:
    """The tiles with a quarter of tissue and no pen, or else the best one."""
    cells = np.indices(grid.shape).reshape(2, -1).T
    boxes = grid.boxes(cells, 0).astype(float)
    filled, spoiled = (
        covered_area(mask, tissue.downsample, boxes) / boxes[0, 2:].prod()
        for mask in (tissue.analysed, tissue.spoiled)
    )
    kept = (filled >= MIN_TISSUE) & (spoiled <= MAX_SPOILED)
    return cells[kept if kept.any() else [filled.argmax()]]


def embed_views(
    slide: Slide,
    tiles: Cells,
    recipe: Recipe,
    stage: str,
    progress: Progress,
    *,
    scatter: bool = False,
) -> Iterator[Views]:
    """The views of those tiles that are undamaged, a few at a time: in rows, or scattered."""
    grid, encoder = PlaceGrid.of(slide), load_encoder(recipe, progress)
    if recipe.colour == "normalised":
        slide_colour(slide, progress)
    by_square = defaultdict(list)
    for row, column in tiles.tolist():
        by_square[row >> FIELD_LEVEL, column >> FIELD_LEVEL].append((row, column))
    squares = sorted(by_square)
    if scatter:
        squares = [squares[n] for n in spread(len(squares))]
    fields = [Box(*row) for row in grid.boxes(np.reshape(squares, (-1, 2)), FIELD_LEVEL).tolist()]

    def embed(number: int) -> Views:
        if number % _FETCHED_AHEAD == 0:
            prefetch(slide, fields[number : number + 2 * _FETCHED_AHEAD], recipe)
        box, cells = fields[number], np.array(by_square[squares[number]])
        image = read_for_encoder(slide, box, recipe)
        seen, pictures = {}, []
        for level in view_levels(recipe):
            wider, counts = np.unique(cells >> level, axis=0, return_counts=True)
            rows = grid.boxes(wider, level)
            worthy = is_worth_a_view(counts / 4**level, rows, grid.side * 2**level) | (not level)
            boxes = [Box(*row) for row in rows.tolist()]
            kept = [n for n in np.flatnonzero(worthy) if not slide.is_damaged(boxes[n])]
            seen[level] = wider[kept]
            cells = cells if level else wider[kept]
            for x, y, width, height in (in_image(boxes[n], box, image.shape) for n in kept):
                pictures.append(_shrunk(image[y : y + height, x : x + width], 2**level))
        if not pictures:
            return {}
        vectors = without_orientation(encoder.encode_tiles(pictures), recipe.network)
        parts = np.split(vectors, np.cumsum([len(cells) for cells in seen.values()]))
        return {level: Places(seen[level], part) for level, part in zip(seen, parts, strict=False)}

    return filter(None, in_order(embed, range(len(fields)), stage, progress))


def view_levels(recipe: Recipe) -> list[int]:
    return [0, *(power.bit_length() - 1 for power in recipe.lower_powers)]


def is_worth_a_view(filled: NDArray[np.floating], boxes: NDArray[np.intp], side: float) -> Mask:
    """A wider view that is mostly glass, or much stretched, says less than its tiles do."""
    return (filled >= 0.5) & (boxes[:, 2:].min(axis=1) >= 0.7 * side)


def read_for_encoder(slide: Slide, box: Box, recipe: Recipe, level: int = 0) -> Rgb:
    """A box in the recipe's colour, at its resolution halved `level` times."""
    import cv2

    downsample, step = _downsamples(slide, recipe, level)
    x, y, width, height = (
        max(least, n - n % step) for n, least in zip(box, (0, 0, 1, 1), strict=True)
    )
    image = slide.read(x, y, width, height, downsample=step)
    size = [max(1, round(n / downsample)) for n in box[2:]]
    if size != [*image.shape[1::-1]]:
        how = cv2.INTER_AREA if downsample > 1.3 * step else cv2.INTER_CUBIC
        image = np.asarray(cv2.resize(image, size, interpolation=how), np.uint8)
    return slide_colour(slide).apply(image) if recipe.colour == "normalised" else image


def prefetch(slide: Slide, boxes: Sequence[Box], recipe: Recipe, level: int = 0) -> None:
    """Start to download what `read_for_encoder` will need of a remote slide."""
    slide.prefetch(boxes, _downsamples(slide, recipe, level)[1])


def _downsamples(slide: Slide, recipe: Recipe, level: int) -> tuple[float, int]:
    """The encoder's, and the one to read at: a pyramid's level is quick, even if a tenth coarse."""
    wanted = 2**level * recipe.mpp / slide.require_analysable()
    return wanted, 2 ** max(0, math.floor(math.log2(1.1 * wanted)))


def joined(parts: Sequence[Views]) -> Views:
    levels = {level for part in parts for level in part}
    return {
        level: Places(
            *map(np.concatenate, zip(*(p[level] for p in parts if level in p), strict=True))
        )
        for level in sorted(levels)
    }


def places_of(views: Views, level: int) -> Places:
    """A place's vector is the mean over the magnifications at which its inside was seen."""
    from scipy.sparse import coo_array

    keys = np.unique(cell_keys(views[0].cells >> level))
    total = np.zeros((len(keys), views[0].vectors.shape[1]), np.float32)
    seen = np.zeros((len(keys), 1), np.float32)
    for finer, (cells, vectors) in views.items():
        if finer <= level:
            place = np.searchsorted(keys, cell_keys(cells >> level - finer))
            counts = np.bincount(place, minlength=len(keys))
            weights = (1 / counts[place]).astype(np.float32), (place, np.arange(len(place)))
            total += coo_array(weights, (len(keys), len(place))) @ vectors
            seen[counts > 0] += 1
    return Places(np.stack(np.divmod(keys, 1 << 32), axis=1), total / seen)


def cell_keys(cells: Cells) -> NDArray[np.int64]:
    """One number for each cell, which rises in row order."""
    return cells[:, 0].astype(np.int64) << 32 | cells[:, 1]


def _shrunk(image: Rgb, factor: int) -> Rgb:
    import cv2

    if factor == 1:
        return image
    size = [max(1, round(side / factor)) for side in image.shape[1::-1]]
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
