"""A slide's tissue as one plane that looks alike in every stain."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_splice.alignment.transform import Alignment, Floats
from napari_splice.progress import Progress, silent
from napari_splice.slide import Box, Slide

_SIDE = 1024
_NOISE = 0.02
"""The fraction of the light that bare glass may seem to absorb."""
_TISSUE = 0.2
"""The density from which a pixel is tissue."""
_BLACK = 8


@dataclass(frozen=True, eq=False)
class Section:
    density: Floats
    """0 for glass, a half for the slide's usual tissue, and towards 1 for its darkest."""
    placement: Alignment
    """From the column and row of a pixel's centre to level-0 x, y."""

    @classmethod
    def read(cls, slide: Slide, progress: Progress = silent) -> Self:
        """The part of the slide that holds its tissue."""
        slide.prepare(progress)
        whole = cls._read_box(slide, slide.bounds)
        return cls._read_box(slide, whole._tissue_box) if whole._is_mostly_glass else whole

    @classmethod
    def _read_box(cls, slide: Slide, box: Box) -> Self:
        step = max(1.0, max(box[2:]) / _SIDE)
        rgb = slide.read(*box, downsample=step)
        density = _density(rgb if slide.brightfield else 255 - rgb)
        return cls(density, Alignment.of(step, shift=np.add(box[:2], step / 2)))

    @property
    def step(self) -> float:
        """Level-0 pixels to one of the plane's."""
        return self.placement.scale

    @property
    def length(self) -> float:
        """The plane's longer side, in level-0 pixels."""
        return max(self.density.shape) * self.step

    @cached_property
    def size(self) -> float:
        """The side of a square with the tissue's area, in level-0 pixels."""
        return math.sqrt(np.count_nonzero(self.tissue)) * self.step

    @cached_property
    def tissue(self) -> NDArray[np.uint8]:
        return (cv2.blur(self.density, (7, 7)) > _TISSUE).view(np.uint8)

    def resampled(self, step: float) -> Self:
        """With `step` level-0 pixels to one of its own."""
        factor = self.step / step
        # OpenCV refuses to make a plane with no rows.
        margin = math.ceil(1 / factor) if min(self.density.shape) * factor < 1 else 0
        padded = np.pad(self.density, (0, margin))
        kind = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
        density = cv2.resize(padded, None, fx=factor, fy=factor, interpolation=kind)
        to_own = Alignment.of(1 / factor, shift=np.full(2, (1 / factor - 1) / 2))
        return type(self)(np.asarray(density, np.float32), to_own.then(self.placement))

    def piece_near(self, point: Floats) -> Self:
        """Only the piece of tissue that is nearest to a level-0 x, y."""
        pieces, large = self._pieces
        rows, columns = np.nonzero(large[pieces])
        if not len(rows):
            return self
        x, y = self.placement.inverse().apply(point)
        nearest = np.hypot(columns - x, rows - y).argmin()
        piece = (pieces == pieces[rows[nearest], columns[nearest]]).view(np.uint8)
        left, top, width, height = cv2.boundingRect(piece)
        density = (self.density * piece)[top : top + height, left : left + width]
        placement = Alignment.of(shift=(left, top)).then(self.placement)
        return replace(self, density=density, placement=placement)

    @cached_property
    def _pieces(self) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """Each pixel's piece, with a margin of glass; and which pieces are more than crumbs."""
        count, labels = cv2.connectedComponents(cv2.dilate(self.tissue, np.ones((9, 9), np.uint8)))
        pieces = np.asarray(labels, np.int32)
        areas = np.bincount(pieces[self.tissue > 0], minlength=count)
        return pieces, areas > 0.03 * areas.max()

    @cached_property
    def _tissue_box(self) -> Box:
        pieces, large = self._pieces
        left, top, width, height = cv2.boundingRect(large[pieces].view(np.uint8))
        corner = self.placement.apply((left - 0.5, top - 0.5))
        return Box(*(round(n) for n in (*corner, width * self.step, height * self.step)))

    @property
    def _is_mostly_glass(self) -> bool:
        return 0 < max(self._tissue_box[2:]) < 0.8 * self.length


def _density(rgb: NDArray[np.uint8]) -> Floats:
    grey = cv2.transform(rgb, np.full((1, 3), 1 / 3))
    # Scanners fill what they skipped with pure white or pure black.
    filled = cv2.morphologyEx((grey < _BLACK).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5))) > 0
    filled = cv2.dilate(filled.view(np.uint8), np.ones((3, 3))) > 0
    scanned = grey[::2, ::2][((grey < 254) & ~filled)[::2, ::2]]
    glass = float(np.percentile(scanned, 95)) if len(scanned) else 255
    absorbed = np.maximum(1 - _NOISE - grey / np.float32(max(glass, 1)), 0) * ~filled
    stained = absorbed[::2, ::2][absorbed[::2, ::2] > _NOISE / 2]
    usual = float(np.median(stained)) if len(stained) else 1
    return (absorbed / (absorbed + usual)).astype(np.float32)


def detail(density: Floats, width: float) -> Floats:
    """What is finer than `width` pixels, with faint and strong contrast made alike."""
    fine = cv2.GaussianBlur(density, (0, 0), 0.7) - cv2.GaussianBlur(density, (0, 0), width)
    strength = np.sqrt(cv2.blur(fine * fine, (round(4 * width) | 1,) * 2).clip(0))
    return fine / (strength + np.float32(0.03))
