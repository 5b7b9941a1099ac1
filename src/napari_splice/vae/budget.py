"""Finding the quality at which a codec fills a budget of bytes."""

import math
from collections.abc import Callable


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
