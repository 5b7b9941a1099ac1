"""Which pixels count as tissue in a compressed slide's figures. It never decides what is kept."""

import numpy as np
from numpy.typing import NDArray

from napari_splice.patching import tissue_mask
from napari_splice.patching.raster import covered_area
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide

_USUAL_MPP = 0.5
_OVERVIEW_SIDE = 4096
_LEAST_DOWNSAMPLE = 8


class TissueArea:
    """Of a slide on which no tissue is `found`, all counts."""

    def __init__(self, slide: Slide, progress: Progress) -> None:
        progress("Finding tissue", 0, 0)
        side = min(_OVERVIEW_SIDE, -(-max(slide.size) // _LEAST_DOWNSAMPLE))
        overview, self._downsample = slide.overview(side, progress)
        self._mask = tissue_mask(overview, (slide.mpp or _USUAL_MPP) * self._downsample)
        self.found = bool(self._mask.any())
        self._mask |= not self.found
        self._detail = np.abs(np.diff(overview[..., 1].astype(np.int16), axis=1, prepend=0)) > 8

    def pixels(self, boxes: list[Box]) -> NDArray[np.floating]:
        """How many pixels of tissue each level-0 box holds."""
        return covered_area(self._mask, self._downsample, np.array(boxes, float))

    def detail(self, boxes: list[Box]) -> NDArray[np.floating]:
        """A rough guess of which boxes need more bytes than others."""
        return covered_area(self._mask & self._detail, self._downsample, np.array(boxes, float))

    def mask(self, box: Box) -> NDArray[np.bool_]:
        rows, columns = (
            np.minimum((np.arange(start, stop) + 0.5) / self._downsample, last - 1).astype(int)
            for start, stop, last in zip(
                (box.y, box.x), (box.bottom, box.right), self._mask.shape, strict=True
            )
        )
        return self._mask[rows][:, columns]
