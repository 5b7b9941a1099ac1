"""Finding the quality at which a codec fills a budget of bytes, or keeps a fidelity."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from napari_splice.vae.fidelity import Pixels

# Of the compact VAE, on real tissue.
_QUALITIES_A_DB = 50
_LEAST_AT_30_DB = 740
_FINEST_USEFUL = 1040
_OVERSHOOT = 0.15
_GLASS = 220
_USUAL_CONTRAST = 32  # The standard deviation of green in tissue.
_QUALITIES_A_HALVING = 100
_MOST_FINER = 70
_LEAST_GAIN = 0.3
"""As a share of the usual: below it, the network cannot draw this tissue much better."""


def least_quality(fidelity: float, images: Iterable[Pixels]) -> int:
    """Pale tissue scores well even when its nuclei are gone, so it is quantised more finely."""
    greens = [image[::4, ::4, 1].ravel() for image in images]
    stained = np.concatenate([green[green < _GLASS] for green in greens] or [np.empty(0, np.uint8)])
    contrast = max(1.0, float(stained.std())) if len(stained) else 1
    finer = np.clip(_QUALITIES_A_HALVING * math.log2(_USUAL_CONTRAST / contrast), 0, _MOST_FINER)
    return round(_LEAST_AT_30_DB + (fidelity - 30) * _QUALITIES_A_DB + float(finer))


def reach_fidelity(measure: Callable[[int], float], fidelity: float, start: int) -> int:
    """The first quality from `start` up whose PSNR is `fidelity`, or where more would not help.

    It is the last that was measured.
    """
    quality, reached, gain = start, measure(start), 1.0
    while reached < fidelity and quality < _FINEST_USEFUL and gain > _LEAST_GAIN:
        step = math.ceil((fidelity + _OVERSHOOT - reached) * _QUALITIES_A_DB / min(gain, 1))
        step = min(step, _FINEST_USEFUL - quality)
        quality, before = quality + step, reached
        reached = measure(quality)
        gain = (reached - before) * _QUALITIES_A_DB / step
    return quality


def fill_budget(
    encode: Callable[[int], bytes],
    budget: float,
    qualities: range,
    *,
    start: int,
    growth: float,
    slack: float,
) -> tuple[int, bytes]:
    """A quality whose bytes are at most `budget` and within the fraction `slack` of it.

    Where there is none: the highest that fits, or else the lowest. `growth` is a first guess of
    how much the logarithm of the size rises with each quality.
    """
    aim = math.log(max(budget, 1) * (1 - slack / 2))
    low, high = qualities[0], qualities[-1]
    quality, best, previous = start, None, None
    while low <= high:
        quality = min(max(quality, low), high)
        data = encode(quality)
        if len(data) <= budget:
            best, low = (quality, data), quality + 1
            if len(data) >= budget * (1 - slack):
                break
        else:
            high = quality - 1
        size = math.log(max(len(data), 1))
        if previous is not None:
            # Where size is flat or falls, stride out.
            growth = max((size - previous[1]) / (quality - previous[0]), growth / 4)
        previous = quality, size
        quality += round((aim - size) / growth)
        if not low <= quality <= high and low > qualities[0] and high < qualities[-1]:
            quality = (low + high) // 2
    return best or (qualities[0], data)
