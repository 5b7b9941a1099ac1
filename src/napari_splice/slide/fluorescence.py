"""Knows fluorescence by its pixels, for files that pass it off as plain RGB."""

from collections.abc import Callable
from itertools import product

import numpy as np

from napari_splice.slide.box import Box
from napari_splice.slide.pixels import Pixels

_DARK = 50
_DARK_SHARE = 0.4  # The densest brightfield tissue stays below this.
_ABOVE_BACKGROUND = 15
# Lamp light has all three primaries, a dye one or two. By percentile, the most of the weakest:
_WEAKEST_PRIMARY = {50: 50, 90: 110}
_OVERVIEW_SIDE = 256


def looks_fluorescent(read: Callable[..., Pixels], bounds: Box) -> bool:
    """Whether much of `bounds` is dark and, unlike a scan with black margins, the rest not pale.

    `read` is `Slide.read`. Nine pixels clear most slides, sparing them an overview.
    """
    spots = (
        read(bounds.x + bounds.width * across // 6, bounds.y + bounds.height * down // 6, 1, 1)
        for down, across in product((1, 3, 5), repeat=2)
    )
    if all(spot.max() >= _DARK for spot in spots):
        return False
    overview = read(*bounds, downsample=max(1, max(bounds[2:]) / _OVERVIEW_SIDE))
    strongest = overview.max(axis=2)
    lit = overview[strongest > np.percentile(strongest, 10) + _ABOVE_BACKGROUND]
    if len(lit) == 0 or np.mean(strongest < _DARK) < _DARK_SHARE:
        return False
    weakest = lit.min(axis=1)
    return all(np.percentile(weakest, rank) < most for rank, most in _WEAKEST_PRIMARY.items())
