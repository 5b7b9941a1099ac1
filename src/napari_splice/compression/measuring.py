"""Reading a compressed slide back, and measuring it against its source on the tissue."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.errors import OutputError
from napari_splice.patching import tissue_mask
from napari_splice.patching.raster import covered_area, resample
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide, open_slide
from napari_splice.slide.vaez.container import is_intact
from napari_splice.slide.vaez.header import TILE
from napari_splice.threads import in_order
from napari_splice.vae.fidelity import psnr_of

_USUAL_MPP = 0.5
_OVERVIEW_SIDE = 4096
_LEAST_DOWNSAMPLE = 8
_WORST = 5
_STRIP = 24 * TILE  # Three rows of its latents fit the decoder's cache.


class TissueArea:
    """The pixels that count in the figures: all, if no tissue is `found`. None is ever dropped."""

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
        return resample(self._mask, self._downsample, (box.height, box.width), 1, (box.x, box.y))


class TileFidelity(NamedTuple):
    box: Box
    psnr: float


def check(
    written: Path, source: Slide, tissue: TissueArea, cells: list[Box], progress: Progress
) -> tuple[float, list[TileFidelity]]:
    """The PSNR over the tissue in some level-0 tiles, and the worst tiles, worst first."""
    import cv2

    cells = sorted(cells, key=lambda cell: (cell.x // _STRIP, cell.y, cell.x))
    with open_slide(written) as copy:

        def measure(cell: Box) -> tuple[float, int]:
            mask = np.ascontiguousarray(tissue.mask(cell)).view(np.uint8)
            squares = cv2.norm(source.read(*cell), copy.read(*cell), cv2.NORM_L2SQR, mask)
            return squares, 3 * int(np.count_nonzero(mask))

        measured = list(in_order(measure, cells, "Checking the file", progress))
        if not is_intact(written) or set(copy.damaged) - set(source.damaged):
            raise OutputError(
                f"What was written of {source.name} does not read back. Check the disk."
            )
    # A sliver of tissue says little.
    least = max(1, max(values for _, values in measured) / 4)
    tiles = [
        TileFidelity(cell, psnr_of(squares, values))
        for cell, (squares, values) in zip(cells, measured, strict=True)
        if values >= least
    ]
    return psnr_of(*np.sum(measured, axis=0)), sorted(tiles, key=lambda tile: tile.psnr)[:_WORST]
