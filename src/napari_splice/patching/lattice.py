"""The square fields that tile a slide's tissue."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from napari_splice.patching.raster import Floats, Indices, Mask, covered_area
from napari_splice.patching.settings import Descriptor
from napari_splice.patching.tissue.detection import Tissue
from napari_splice.slide import Box

MIN_TISSUE = 0.25
MAX_SPOILED = 0.01
"""The part of a field that may lie under the margin that detection leaves around pen."""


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
    tissue: Tissue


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
