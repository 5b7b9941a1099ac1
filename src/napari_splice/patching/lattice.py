"""The square fields that tile a slide's tissue."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from napari_splice.patching.descriptors import describe
from napari_splice.patching.raster import Floats, Indices, Mask, Rgb, covered_area, resample
from napari_splice.patching.settings import Descriptor
from napari_splice.patching.tissue.detection import Tissue
from napari_splice.slide import Box

FIELD_PIXELS = 32
"""The side of a field in the overview."""
MIN_TISSUE = 0.25
MAX_SPOILED = 0.01
"""The part of a field that may lie under the margin that detection leaves around pen."""
_STAINED = 28
"""Levels of absorption, out of 255, that glass and the inside of fat cells stay below."""


@dataclass(frozen=True, eq=False)
class Lattice:
    """The fields that hold tissue, in row order, on a grid that starts at the slide's origin."""

    size: int
    """The side of a field, in level-0 pixels."""
    shape: tuple[int, int]
    """Rows and columns of the whole grid."""
    cells: Indices
    """(N, 2) row and column of each field."""
    boxes: list[Box]
    """Each field in level-0 pixels, clipped to the slide."""
    descriptors: Mapping[Descriptor, Floats]
    """The fields' colour, as an (N, D) array for each kind of descriptor."""
    filled: Floats
    """The fraction of each field that is stained tissue."""
    tissue: Tissue


def lay_lattice(overview: Rgb, tissue: Tissue, slide_size: tuple[int, int], size: int) -> Lattice:
    """The fields of `size` level-0 pixels, described from an overview with 32 pixels to a field."""
    cells = tissue_cells(tissue, slide_size, size)
    places = [
        np.s_[y : y + FIELD_PIXELS, x : x + FIELD_PIXELS]
        for y, x in (cells * FIELD_PIXELS).tolist()
    ]
    stained, described = _tissue_pixels(overview, tissue, size / FIELD_PIXELS)
    descriptors = describe([overview[at] for at in places], [described[at] for at in places])
    whole = overview[:FIELD_PIXELS, :FIELD_PIXELS, 0].size
    filled = np.array([np.count_nonzero(stained[at]) for at in places]) / whole
    boxes = [Box(*box) for box in cell_boxes(cells, slide_size, size).tolist()]
    return Lattice(size, grid_shape(slide_size, size), cells, boxes, descriptors, filled, tissue)


def _tissue_pixels(overview: Rgb, tissue: Tissue, downsample: float) -> tuple[Mask, Mask]:
    """The overview's stained tissue; and that with its fat and lumina, but no rim of glass."""
    import cv2

    from napari_splice.patching.tissue.morphology import shrunk

    inside, interior = (
        resample(mask, tissue.downsample, overview.shape[:2], downsample)
        for mask in (tissue.analysed, shrunk(tissue.analysed, 2))
    )
    glass = np.array(tissue.glass)
    sample = overview[::4, ::4][inside[::4, ::4]]
    deepest = np.percentile(1 - (sample / glass).min(axis=1), 90) if len(sample) else 0
    # On a faint slide, less counts as stain.
    palest = glass * (1 - min(_STAINED / 255, deepest / 3))
    stained = inside & (cv2.inRange(overview, palest, np.full(3, 255.0)) == 0)
    return stained, stained | interior


def grid_shape(slide_size: tuple[int, int], size: int) -> tuple[int, int]:
    width, height = slide_size
    return -(-height // size), -(-width // size)


def cell_boxes(cells: Indices, slide_size: tuple[int, int], size: int) -> Indices:
    """Rows of x, y, width and height, clipped to the slide."""
    corners = cells[:, ::-1] * size
    return np.hstack([corners, np.minimum(size, np.subtract(slide_size, corners))])


def tissue_cells(tissue: Tissue, slide_size: tuple[int, int], size: int) -> Indices:
    """The clean cells with a quarter of tissue, and the best of each fragment that has none.

    The quarter is of a whole field, and a sliver at the slide's edge is only a last resort.
    """
    shape = grid_shape(slide_size, size)
    cells = np.indices(shape).reshape(2, -1).T
    boxes = cell_boxes(cells, slide_size, size).astype(float)
    whole = boxes[0, 2:]  # Less than a field only where the image is.
    amount = covered_area(tissue.analysed, tissue.downsample, boxes) / whole.prod()
    clean = covered_area(tissue.spoiled, tissue.downsample, boxes) / whole.prod() <= MAX_SPOILED
    usable = clean & (boxes[:, 2:] >= MIN_TISSUE * whole).all(axis=1)
    kept = usable & (amount >= MIN_TISSUE)
    kept[_best_of_small_fragments(tissue, shape, size, usable, kept)] = True
    if not kept.any() and amount[clean].any():
        kept[(amount * clean).argmax()] = True
    return cells[kept]


def _best_of_small_fragments(
    tissue: Tissue, shape: tuple[int, int], size: int, usable: Mask, kept: Mask
) -> Indices:
    """For each fragment that no kept cell touches, the usable cell that holds most of it."""
    import cv2

    count, labels = cv2.connectedComponents(np.ascontiguousarray(tissue.analysed).view(np.uint8))
    fragments = np.asarray(labels, np.int32)
    rows, columns = (
        np.minimum((np.arange(pixels) + 0.5) * tissue.downsample // size, cells - 1).astype(np.intp)
        for pixels, cells in zip(fragments.shape, shape, strict=True)
    )
    waiting = np.ones(count, bool)
    waiting[0] = False
    waiting[fragments[kept.reshape(shape)[rows][:, columns]]] = False
    y, x = np.nonzero(waiting[fragments])
    cell = rows[y] * shape[1] + columns[x]
    pairs = fragments[y, x].astype(np.intp) * len(kept) + cell
    pairs, pixels = np.unique(pairs[usable[cell]], return_counts=True)
    fragment, cell = np.divmod(pairs[np.argsort(-pixels, kind="stable")], len(kept))
    return cell[np.unique(fragment, return_index=True)[1]]
