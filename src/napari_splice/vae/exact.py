"""Arithmetic whose every bit is the same on any machine.

Activations are multiples of 2**-12 up to 2**10, and weights multiples of 2**-16 up to 2**4. A sum
of fewer than 2**11 products then fits float64's 53 bits, so it is never rounded, in whatever
order a BLAS adds it. All else is single IEEE 754 operations: no exp or log of a maths library.
"""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float64]


def fixed_weights(weights: Tensor) -> Floats:
    return np.rint(weights.detach().cpu().double().numpy().clip(-16, 16) * 2**16) / 2**16


@numba.njit(cache=True, nogil=True, inline="always")
def _on_grid(value: float) -> Any:
    return np.rint(min(max(value, -1024.0), 1024.0) * 4096.0) * (1 / 4096)


@numba.njit(cache=True, nogil=True)
def settle(values: Floats, bias: Floats, least: float) -> Floats:
    """In place: add `bias` to each row, raise it to `least` and round it to activations."""
    for row in range(values.shape[0]):
        for channel in range(values.shape[1]):
            values[row, channel] = _on_grid(max(values[row, channel] + bias[channel], least))
    return values


@numba.njit(cache=True, nogil=True)
def filter_channels(values: Floats, kernel: Floats, out: Floats) -> None:
    """A zero-padded 3×3 filter for each channel of (H, W, C) `values`, which it rounds first."""
    height, width, channels = values.shape
    flat = values.reshape(-1)
    for index in range(len(flat)):
        flat[index] = _on_grid(flat[index])
    for y in range(height):
        for x in range(width):
            total = out[y, x]
            total[:] = 0
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    value, weight = values[row, column], kernel[row - y + 1, column - x + 1]
                    for channel in range(channels):
                        total[channel] += value[channel] * weight[channel]
            for channel in range(channels):
                total[channel] = _on_grid(total[channel])


def exp(values: Floats) -> Floats:
    """(1 + x / n) ** n, by squaring."""
    result = 1 + values / 2**24
    for _ in range(24):
        result = result * result
    return result
