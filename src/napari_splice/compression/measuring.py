"""Reading a compressed slide back, and measuring it against its source on the tissue."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from napari_splice.errors import OutputError
from napari_splice.patching import tissue_mask
from napari_splice.patching.raster import covered_area, resample
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide, open_slide
from napari_splice.slide.vaez.container import is_intact
from napari_splice.threads import in_order
from napari_splice.vae.fidelity import Pixels, psnr_of

_USUAL_MPP = 0.5
_OVERVIEW_SIDE = 4096
_LEAST_DOWNSAMPLE = 8
_WORST = 5
_READ_BACK = 16, 200
"""The fewest and the most tiles on which a slide is measured; else one in twenty."""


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

    def sample(self, cells: list[Box], count: int, downsample: int = 1) -> list[Box]:
        """Up to `count` of a level's cells with tissue, evenly from the plainest to the busiest."""
        boxes = np.array(cells, float) * downsample
        detail = covered_area(self._mask & self._detail, self._downsample, boxes)
        order = np.argsort(detail, kind="stable")
        order = order[covered_area(self._mask, self._downsample, boxes)[order] > 0]
        count = min(count, len(order))
        return [cells[order[int((n + 0.5) * len(order) / count)]] for n in range(count)]

    def mask(self, box: Box) -> NDArray[np.bool_]:
        return resample(self._mask, self._downsample, (box.height, box.width), 1, (box.x, box.y))


class TissueError(NamedTuple):
    """The sum of the squared errors of some 8-bit values, and their number."""

    squares: float
    values: int

    @classmethod
    def of(cls, original: Pixels, copy: Pixels, tissue: NDArray[np.bool_]) -> Self:
        import cv2

        mask = np.ascontiguousarray(tissue).view(np.uint8)
        return cls(cv2.norm(original, copy, cv2.NORM_L2SQR, mask), 3 * cv2.countNonZero(mask))

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(sum, zip((0, 0), *parts, strict=True)))

    @property
    def psnr(self) -> float:
        return psnr_of(*self)


class TileFidelity(NamedTuple):
    box: Box
    psnr: float


def check(
    written: Path,
    source: Slide,
    tissue: TissueArea,
    cells: list[Box],
    doubts: dict[Box, float],
    progress: Progress,
) -> tuple[float, list[TileFidelity]]:
    """The PSNR of the tissue, on a sample of level 0's `cells`, and the worst tiles, worst first.

    Those are sought among the cells whose `doubts` are lowest. Every checksum is read.
    """
    areas = dict(zip(cells, tissue.pixels(cells), strict=True))
    count = np.clip(np.count_nonzero(list(areas.values())) // 20, *_READ_BACK)
    sample = tissue.sample(cells, int(count))
    least = max(areas.values()) / 4  # A sliver of tissue says little.
    filled = [cell for cell in cells if areas[cell] >= least]
    doubted = sorted(filled, key=lambda cell: doubts.get(cell, math.inf))[:_WORST]
    chosen = list(dict.fromkeys([*sample, *doubted]))
    with open_slide(written) as copy:

        def measure(cell: Box) -> TissueError:
            return TissueError.of(source.read(*cell), copy.read(*cell), tissue.mask(cell))

        measured = in_order(measure, chosen, "Checking the file", progress)
        errors = dict(zip(chosen, measured, strict=True))
        if not is_intact(written) or set(copy.damaged) - set(source.damaged):
            raise OutputError(
                f"What was written of {source.name} does not read back. Check the disk."
            )
    tiles = [TileFidelity(cell, errors[cell].psnr) for cell in chosen if areas[cell] >= least]
    worst = sorted(tiles, key=lambda tile: tile.psnr)[:_WORST]
    return TissueError.total(errors[cell] for cell in sample).psnr, worst
