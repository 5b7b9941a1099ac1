"""Telling tissue from glass, pen, edges and dust in an overview."""

from typing import NamedTuple

import numpy as np

from napari_splice.errors import SettingError
from napari_splice.patching.arrays import Mask, Rgb

WORKING_MPP = 32
"""The scale at which grain is judged: a cell or two to the pixel."""
SMALL_IMAGE_UM = 2000
"""A shorter image would have too few pixels, and is judged at twice the resolution."""


class Detection(NamedTuple):
    tissue: Mask
    pen: Mask
    dropped: Mask
    """Pen, and whatever else is dark and not tissue."""
    step: int
    """Pixels of the overview along the side of one pixel of the masks."""


def tissue_mask(rgb: Rgb, mpp: float) -> Mask:
    """Where an (h, w, 3) uint8 image, at `mpp` µm a pixel, shows tissue; an (h, w) bool array."""
    rgb = np.asarray(rgb)
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or not rgb.size:
        raise SettingError(f"Tissue is found in 8-bit RGB, not {rgb.dtype} of shape {rgb.shape}.")
    if not 0 < mpp < np.inf:
        raise SettingError(f"The µm/px must be a positive number, not {mpp}.")
    tissue, _, _, step = detect(rgb, mpp)
    rows, columns = (np.arange(side) // step for side in rgb.shape[:2])
    return tissue[rows][:, columns]


def detect(rgb: Rgb, mpp: float) -> Detection:
    """Classify an overview at the working scale."""
    # OpenCV takes a fifth of a second to import, which commands without tissue need not pay.
    from napari_splice.patching.appearance import Appearance, reduced
    from napari_splice.patching.pen import find_pen
    from napari_splice.patching.section import find_section

    side = max(rgb.shape[:2])
    small = side * mpp <= SMALL_IMAGE_UM
    working = WORKING_MPP / 2 if small else WORKING_MPP
    step = max(1, min(round(working / mpp), side // 4))
    look = Appearance(reduced(rgb, step), max(mpp * step, WORKING_MPP / 2), small=small)
    pen = find_pen(look)
    tissue = find_section(look, pen)
    return Detection(tissue, pen, pen | (look.depth > 15) & ~tissue, step)
