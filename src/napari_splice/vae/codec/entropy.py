"""Range coding of integers under a fixed ladder of logistic distributions."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import constriction
import numpy as np
from numpy.typing import NDArray

from napari_splice.errors import StreamError
from napari_splice.vae.codec.stream import DAMAGED
from napari_splice.vae.compact import LEAST_SCALE

Floats = NDArray[np.float64]
Rungs = NDArray[np.uint8]
Symbols = NDArray[np.int32]

LARGEST_SYMBOL = 1023
_RUNGS = 88
_RUNGS_A_NAT = 8
_LOWEST_LOG_SCALE = -5.5
_PRECISION = 2**24  # The coder's own, so that it takes the counts as they are.


def exact_exp(values: Floats) -> Floats:
    """(1 + x / n) ** n by squaring, which unlike a maths library's is the same on any machine."""
    result = 1 + values / 2**24
    for _ in range(24):
        result = result * result
    return result


SHARPNESS = 1 / (LEAST_SCALE + exact_exp(_LOWEST_LOG_SCALE + np.arange(_RUNGS) / _RUNGS_A_NAT))
"""One over the logistic scale of each rung."""


def nearest_rungs(log_scales: Floats) -> Rungs:
    rungs = np.rint((log_scales - _LOWEST_LOG_SCALE) * _RUNGS_A_NAT)
    return rungs.clip(0, _RUNGS - 1).astype(np.uint8)


@cache
def _models() -> list[Any]:
    edges = np.arange(-LARGEST_SYMBOL, LARGEST_SYMBOL + 2) - 0.5
    below = 1 / (1 + exact_exp((-edges * SHARPNESS[:, None]).clip(-40, 40)))
    # The coder adds one to every count, so that any symbol can be written.
    spare = _PRECISION - (2 * LARGEST_SYMBOL + 1)
    counts = np.floor(np.diff(below) * spare)
    counts[:, LARGEST_SYMBOL] += spare - counts.sum(1)
    return [constriction.stream.model.Categorical(row, perfect=False) for row in counts]


def _runs(rungs: Rungs) -> Iterator[tuple[Any, NDArray[np.intp]]]:
    """Each rung's model and places: the coder is quick on long runs of one distribution."""
    order = np.argsort(rungs, axis=None, kind="stable")
    start = 0
    for model, count in zip(_models(), np.bincount(rungs.ravel()).tolist(), strict=False):
        if count:
            yield model, order[start : start + count]
            start += count


class SymbolWriter:
    def __init__(self) -> None:
        self._coder = constriction.stream.queue.RangeEncoder()

    def write(self, symbols: Symbols, rungs: Rungs) -> None:
        shifted = symbols.ravel() + LARGEST_SYMBOL
        for model, places in _runs(rungs):
            self._coder.encode(shifted[places], model)

    def finish(self) -> bytes:
        return self._coder.get_compressed().astype("<u4").tobytes()


class SymbolReader:
    def __init__(self, payload: bytes) -> None:
        words = np.frombuffer(payload, "<u4", len(payload) // 4).astype(np.uint32)
        self._coder = constriction.stream.queue.RangeDecoder(words)

    def read(self, rungs: Rungs) -> Symbols:
        symbols = np.empty(rungs.size, np.int32)
        try:
            for model, places in _runs(rungs):
                symbols[places] = self._coder.decode(model, len(places))
        except AssertionError as error:
            raise StreamError(DAMAGED) from error
        return symbols.reshape(rungs.shape) - LARGEST_SYMBOL
