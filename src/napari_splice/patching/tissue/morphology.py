"""Morphology of masks, with sizes in pixels."""

from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_splice.patching.raster import Mask


def _morph(mask: Mask, operation: int, radius: int) -> Mask:
    square = np.ones((2 * radius + 1,) * 2, np.uint8)
    return cv2.morphologyEx(mask.view(np.uint8), operation, square).view(bool)


def grown(mask: Mask, radius: int) -> Mask:
    return _morph(mask, cv2.MORPH_DILATE, radius)


def shrunk(mask: Mask, radius: int) -> Mask:
    return _morph(mask, cv2.MORPH_ERODE, radius)


def opened(mask: Mask, radius: int) -> Mask:
    """Without the parts that are at most twice `radius` wide."""
    return _morph(mask, cv2.MORPH_OPEN, radius)


def closed(mask: Mask, radius: int) -> Mask:
    """With the gaps filled that are at most twice `radius` wide."""
    # Without the margin, the gap to the image's edge would count as one.
    margin = radius + 1
    result = _morph(np.pad(mask, margin), cv2.MORPH_CLOSE, radius)
    return result[margin:-margin, margin:-margin].copy()


def majority(mask: Mask, radius: int) -> Mask:
    """What most pixels within `radius` say."""
    return cv2.blur(mask.view(np.uint8), (2 * radius + 1,) * 2).view(bool)


class Pieces:
    """The connected pieces of a mask. Arrays of one value a piece start with the background's."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self._count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
        # Counting runs of pixels along rows is far quicker than counting pixels.
        flat = labels.ravel()
        self._starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
        self._lengths = np.diff(self._starts, append=mask.size)
        self._pieces = flat[self._starts].astype(np.intp)

    def _total(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(self._pieces, values, self._count)

    def _sum(self, plane: NDArray[Any]) -> NDArray[Any]:
        return self._total(np.add.reduceat(plane.ravel(), self._starts, dtype=np.float32))

    @cached_property
    def rim(self) -> Mask:
        return self.mask & ~shrunk(self.mask, 1)

    def area(self, part: Mask | None = None) -> NDArray[Any]:
        """How many pixels each piece has, or how many of them lie in `part`."""
        return self._total(self._lengths) if part is None else self._sum(part)

    def fraction(self, part: Mask) -> NDArray[Any]:
        """How much of each piece lies in `part`."""
        return self.area(part) / np.maximum(self.area(), 1)

    def width(self) -> NDArray[Any]:
        """Each piece's width if it is a strip, whose pixels lie on average a quarter of it in."""
        inward = cv2.distanceTransform(self.mask.view(np.uint8), cv2.DIST_L2, 3)
        return 4 * (self._sum(inward.clip(max=self.mask.size)) / np.maximum(self.area(), 1) - 0.5)

    def where(self, chosen: Mask) -> Mask:
        """The mask of the chosen pieces."""
        return np.repeat(chosen[self._pieces], self._lengths).reshape(self.mask.shape) & self.mask
