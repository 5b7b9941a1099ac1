"""What each pixel of an overview absorbs, measured against the slide's own glass, and its grain."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_splice.patching.raster import Mask, Rgb
from napari_splice.patching.tissue.morphology import Pieces, grown, opened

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
_BLACK = 6
_DIMMEST_GLASS = 140
# Grey levels of grain on glass.
_CALM = 1.2
_NOISIEST = 4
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


def ripple(plane: Plane) -> Plane:
    """The typical strength of the finest detail around each pixel."""
    bend = _BENDS[0].ravel()
    return cv2.medianBlur(cv2.convertScaleAbs(cv2.sepFilter2D(plane, cv2.CV_16S, bend, bend)), 5)


def find_unscanned(rgb: Rgb) -> Mask:
    """What the scanner skipped and filled with black. Unlike black pen, it ends abruptly."""
    black = opened(cv2.inRange(rgb, (0, 0, 0), (_BLACK,) * 3) > 0, 1)
    if not black.any():
        return black
    areas = Pieces(grown(black, 2))
    around = areas.mask & ~grown(black, 1)
    abrupt = areas.area(around & (greatest(cv2.split(rgb)) > 110)) >= 0.7 * areas.area(around)
    return areas.where(abrupt) & ~around


class Appearance:
    """Planes of an overview. Absorption is uint8, from 0 for glass to 255 for opaque."""

    def __init__(self, rgb: Rgb, mpp: float, *, small: bool) -> None:
        self.mpp = mpp
        self.small = small
        """A field or two, not a slide: it may well hold no glass, and holds no coverslip edge."""
        planes: list[Plane] = list(cv2.split(rgb))
        self.darkest: Plane = least(planes)
        """Each pixel's darkest channel, unsmoothed."""
        self.grain = _grain(planes[1])
        """How many grey levels a pixel differs from its neighbours, in every direction."""
        smooth: list[Plane] = [cv2.medianBlur(plane, 3) for plane in planes]
        noisy = not small and _is_noise(planes[1], smooth[1], self.grain)
        glass, self._glass_grain = _glass(smooth, self.grain, noisy)
        self.glass = glass
        self._exposure = glass[1] / 255
        self.absorbed: list[Plane] = [
            cv2.convertScaleAbs(cv2.subtract(np.full_like(plane, level), plane), alpha=255 / level)
            for plane, level in zip(smooth, glass, strict=True)
        ]
        """Red, green and blue."""
        self.absorption: Plane = greatest(self.absorbed)
        """What the most absorbed channel loses."""
        self.chroma: Plane = self.absorption - least(self.absorbed)
        """How unequally the channels are absorbed: 0 for grey."""
        self.ink_hue = self._ink_hue()
        """Green, bright blue or yellow: hues that no mix of H, E and DAB gives."""

    def pixels(self, micrometres: float) -> int:
        return round(micrometres / self.mpp)

    def grain_above(self, grey_levels: float) -> Mask:
        """Where pixels differ from their neighbours by more than this, and than noise does.

        The levels are those of a scan whose glass is white.
        """
        return self.grain > max(grey_levels * self._exposure, 2.2 * self._glass_grain)

    def _ink_hue(self) -> Mask:
        red, green, blue = self.absorbed
        cold, spared_blue = cv2.subtract(red, green), cv2.subtract(green, blue)
        deep, fifth = self.absorption > 140, self.absorption // 5
        # Where no eosin prevails, pale blue is the counterstain of IHC.
        pink = (cv2.subtract(green, red) > 20) & (spared_blue > 5)
        eosin = np.count_nonzero(pink) > np.count_nonzero(cold > 10)
        # Close to opaque, any excess of red is a large one.
        bluer_than_haematoxylin = (deep | eosin) & (cold > np.minimum(fifth, ~green // 3))
        greenish = (spared_blue < cold // 2) | deep & (cold > 0) & (spared_blue < fifth)
        yellow = cv2.subtract(blue, green) > self.absorption // 3
        return (self.chroma > 10) & (bluer_than_haematoxylin | greenish | yellow)


def _grain(plane: Plane) -> Plane:
    """The least of four directions, so that edges, streaks and seams between tiles have none."""
    bends = (cv2.convertScaleAbs(cv2.filter2D(plane, cv2.CV_16S, bend)) for bend in _BENDS)
    sums = (cv2.boxFilter(bend, -1, (3, 3), normalize=False) for bend in bends)
    return cv2.medianBlur(least(sums), 5) / np.float32(9)


def _glass(planes: list[Plane], grain: Plane, noisy: bool) -> tuple[list[int], float]:
    """The colour and grain of the calmest bright part; white if tissue fills the image."""
    step = max(1, int((grain.size / _GLASS_SAMPLES) ** 0.5))
    colours = np.stack([plane[::step, ::step].ravel() for plane in planes]).astype(int)
    grains = grain[::step, ::step].ravel()
    red, green, blue = colours
    low, high = colours.min(axis=0), colours.max(axis=0)
    # Old mountant and a warm lamp make glass far yellower than anything makes it pink.
    tint = np.where((blue < green) & (green > red - 25), 60, 25)
    clear = (high - low < tint) & (grains < _CALM)
    if noisy:
        clear |= (high - low < tint // 3) & (grains < _NOISIEST)
    clear &= low > _DIMMEST_GLASS
    # Scanners fill what they skipped with pure white, which is brighter than their glass.
    # What is smooth and pink is colloid or a blurred section, if something brighter can be glass.
    pink = clear & (green == low) & (high - low > 12)
    plain = clear & ~pink & (green > (green[pink].mean() if pink.any() else 0))
    for glass in (plain & (low < 254), plain, clear):
        if glass.mean() > 0.02:
            calm_grain, usual_grain = np.percentile(grains[glass], [20, 50])
            calm = colours[:, glass & (grains <= usual_grain)]
            return np.median(calm, axis=1).astype(int).tolist(), float(calm_grain)
    return [max(240, int(high.max()))] * 3, 0


def _is_noise(plane: Plane, smooth: Plane, grain: Plane) -> bool:
    """Whether faint grain goes both ways. That of fat is dark walls on a bright ground."""
    # Near white, noise is clipped and goes one way too.
    faint = (grain > _CALM) & (grain < _NOISIEST) & (smooth > _DIMMEST_GLASS) & (smooth < 250)
    darker, brighter = (
        cv2.sumElems(cv2.subtract(*pair) * faint)[0] for pair in ((smooth, plane), (plane, smooth))
    )
    return darker <= 1.25 * brighter
