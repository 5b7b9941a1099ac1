"""Where a slide's tissue lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_splice.patching.arrays import Floats, Mask, Polygon
from napari_splice.patching.raster import covered_area, rasterise
from napari_splice.slide import Box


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
