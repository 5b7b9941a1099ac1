"""What each pixel of an overview absorbs, measured against the slide's own glass, and its grain."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_splice.patching.arrays import Mask, Rgb

Plane = NDArray[Any]

_BENDS = [
    np.array(kernel, np.float32)
    for kernel in (
        [[1, -2, 1]],
        [[1], [-2], [1]],
        np.diag([1, -2, 1]),
        np.diag([1, -2, 1])[::-1],
    )
]
_GLASS_SAMPLES = 20_000


def greatest(planes: Iterable[Plane]) -> Plane:
    return reduce(np.maximum, planes)


def least(planes: Iterable[Plane]) -> Plane:
    return reduce(np.minimum, planes)


def reduced(rgb: Rgb, step: int) -> Plane:
    """The means of squares of `step` pixels, counted from the origin."""
    height, width = rgb.shape[:2]
    whole = cv2.copyMakeBorder(rgb, 0, -height % step, 0, -width % step, cv2.BORDER_REFLECT)
    return cv2.resize(whole, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)


class Appearance:
    """Planes of an overview. Absorption is uint8, from 0 for glass to 255 for opaque."""

    def __init__(self, rgb: Rgb, mpp: float, *, small: bool) -> None:
        self.mpp = mpp
        self.small = small
        """A field or two, not a slide: it may well hold no glass, and holds no coverslip edge."""
        planes: list[Plane] = list(cv2.split(rgb))
        self.darkest: Plane = least(planes)
        """Each pixel's darkest channel, unsmoothed."""
        self._grain = _grain(planes[1])
        smooth: list[Plane] = [cv2.medianBlur(plane, 3) for plane in planes]
        glass, self._glass_grain = _glass(smooth, self._grain, 0 if small else 4)
        self.absorbed: list[Plane] = [
            cv2.convertScaleAbs(cv2.subtract(np.full_like(plane, level), plane), alpha=255 / level)
            for plane, level in zip(smooth, glass, strict=True)
        ]
        """Red, green and blue."""
        self.depth: Plane = greatest(self.absorbed)
        """What the most absorbed channel loses."""
        self.chroma: Plane = self.depth - least(self.absorbed)
        """How unequally the channels are absorbed: 0 for grey."""
        self.foreign = self._foreign_hue()
        """Green, bright blue or yellow: hues that no mix of H, E and DAB gives."""

    def pixels(self, micrometres: float) -> int:
        return round(micrometres / self.mpp)

    def grain_above(self, grey_levels: float) -> Mask:
        """Where pixels differ from their neighbours by more than this, and than noise does."""
        return self._grain > max(grey_levels, 2.2 * self._glass_grain)

    def _foreign_hue(self) -> Mask:
        red, green, blue = self.absorbed
        cold, fifth = cv2.subtract(red, green), self.depth // 5
        # Close to opaque, a small difference in absorption is a large one in density.
        bluer_than_haematoxylin = cold > np.minimum(fifth, ~green // 3)
        greenish = (cold > 0) & (cv2.subtract(green, blue) < fifth)
        yellow = cv2.subtract(blue, green) > self.depth // 3
        return (self.chroma > 10) & (bluer_than_haematoxylin | greenish | yellow)


def _grain(plane: Plane) -> Plane:
    """The least of four directions, so that edges, streaks and seams between tiles have none."""
    sums = [
        cv2.boxFilter(
            cv2.convertScaleAbs(cv2.filter2D(plane, cv2.CV_16S, bend)), -1, (3, 3), normalize=False
        )
        for bend in _BENDS
    ]
    return cv2.medianBlur(least(sums), 5) / np.float32(9)


def _glass(planes: list[Plane], grain: Plane, noisiest: float) -> tuple[list[int], float]:
    """The colour and grain of the calmest bright part; white if tissue fills the image."""
    step = max(1, int((grain.size / _GLASS_SAMPLES) ** 0.5))
    colours = np.stack([plane[::step, ::step].ravel() for plane in planes])
    grains = grain[::step, ::step].ravel()
    red, green, blue = colours.astype(int)
    low, high = colours.min(axis=0), colours.max(axis=0)
    # Old mountant and a warm lamp make glass far yellower than anything makes it pink.
    tint = np.where((blue < green) & (green > red - 25), 60, 25)
    noisy = (grains < noisiest) & (high - low < tint // 3)
    clear = (low > 140) & (high - low < tint) & ((grains < 1.2) | noisy)
    # Scanners fill what they skipped with pure white, which is brighter than their glass.
    for glass in (clear & (low < 254), clear):
        if glass.mean() > 0.02:
            least_grain, usual_grain = np.percentile(grains[glass], [10, 50])
            calm = colours[:, glass & (grains <= usual_grain)]
            return np.median(calm, axis=1).astype(int).tolist(), float(least_grain)
    return [max(240, int(high.max()))] * 3, 0
