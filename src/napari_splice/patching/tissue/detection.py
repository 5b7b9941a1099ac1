"""Telling tissue from glass, pen, edges and dust in an overview."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_splice.errors import SettingError
from napari_splice.patching.raster import (
    Floats,
    Mask,
    Polygon,
    Rgb,
    covered_area,
    rasterise,
    resample,
)
from napari_splice.slide import Box

WORKING_MPP = 32
"""The scale at which grain is judged: a cell or two to the pixel."""
SMALL_IMAGE_UM = 2000
"""A shorter image would have too few pixels, and is judged at twice the resolution."""


@dataclass(frozen=True, eq=False)
class Tissue:
    """Masks of one shape, which cover the slide from its origin."""

    mask: Mask
    """Tissue as detected or painted, on the whole slide, whatever the region."""
    dropped: Mask
    """What is neither glass nor tissue: pen, edges, dust and damaged tiles."""
    spoiled: Mask
    """The part of `dropped` that rules out any field it lies in: pen and damaged tiles."""
    downsample: float
    """Level-0 pixels along the side of one mask pixel."""
    glass: tuple[int, ...]
    """The colour of the slide's bare glass."""
    region: Sequence[Polygon] = ()
    """The polygons that the collage is restricted to, if any."""
    digest: str = ""
    """Changes with the user's corrections, and is empty without any."""

    @property
    def corrected(self) -> bool:
        return bool(self.digest)

    @cached_property
    def analysed(self) -> Mask:
        """The tissue that lies within the region."""
        if not self.region:
            return self.mask
        return self.mask & rasterise(self.region, self.mask.shape, self.downsample)

    def coverage(self, boxes: Sequence[Box]) -> Floats:
        """The fraction of each level-0 box that is analysed tissue. Ask for many at once."""
        table = np.array(boxes, float).reshape(-1, 4)
        return covered_area(self.analysed, self.downsample, table) / table[:, 2:].prod(axis=1)


def tissue_mask(rgb: Rgb, mpp: float) -> Mask:
    """Where an (h, w, 3) uint8 image, at `mpp` µm a pixel, shows tissue; an (h, w) bool array."""
    rgb = np.asarray(rgb)
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or not rgb.size:
        raise SettingError(f"Tissue is found in 8-bit RGB, not {rgb.dtype} of shape {rgb.shape}.")
    if not 0 < mpp < np.inf:
        raise SettingError(f"The µm/px must be a positive number, not {mpp}.")
    tissue = detect(rgb, mpp)
    return resample(tissue.mask, tissue.downsample, rgb.shape[:2], 1)


def detect(rgb: Rgb, mpp: float, downsample: float = 1) -> Tissue:
    """The tissue in an overview of `mpp` µm, or `downsample` level-0 pixels, to the pixel."""
    # OpenCV takes a fifth of a second to import, which commands without tissue need not pay.
    from napari_splice.patching.tissue.appearance import Appearance, find_unscanned, reduced
    from napari_splice.patching.tissue.pen import edge_shadow, find_pen
    from napari_splice.patching.tissue.section import find_section

    side = max(rgb.shape[:2])
    small = side * mpp <= SMALL_IMAGE_UM
    working = WORKING_MPP / 2 if small else WORKING_MPP
    step = max(1, min(round(working / mpp), side // 4))
    finer = reduced(rgb[..., 1], step // 2) if step > 1 else None
    rgb = reduced(rgb, step)
    unscanned = find_unscanned(rgb)
    rgb[unscanned] = 255
    image = Appearance(rgb, max(mpp * step, WORKING_MPP / 2), small=small)
    pen = find_pen(image)
    tissue = find_section(image, pen, finer) & ~unscanned
    dropped = pen | (image.absorption > 15) & ~tissue
    spoiled = pen & ~edge_shadow(image, pen) if pen.any() and not small else pen
    return Tissue(tissue, dropped, spoiled, downsample * step, tuple(image.glass))
