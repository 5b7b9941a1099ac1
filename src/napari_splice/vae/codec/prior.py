"""The prior as the coder runs it: in exact arithmetic, so that any machine decodes alike.

Activations are whole numbers of 2**-12 up to 2**10, and weights multiples of 2**-16 up to 2**4. A
sum of fewer than 2**11 products then fits float64's 53 bits, so it is never rounded, in whatever
order it is added. All else is single IEEE 754 operations: no exp or log of a maths library.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from napari_splice.neural import open_session
from napari_splice.neural.graph import Value, write_graph
from napari_splice.vae.codec.entropy import (
    LARGEST_SYMBOL,
    SHARPNESS,
    Floats,
    Rungs,
    SymbolReader,
    Symbols,
    SymbolWriter,
    exact_exp,
    nearest_rungs,
)
from napari_splice.vae.compact import (
    ANCHORS,
    GROUPS,
    LATENTS,
    MOST_THRIFT,
    QUALITY_STEPS,
    THRIFT,
    CompactVAE,
    anchor_shares,
)

Latents = NDArray[np.float32]
"""(rows, columns, LATENTS)."""

_UNIT = 2.0**12  # Activations are held in these parts of one.
_LARGEST = 2.0**10 * _UNIT
_LOG_GAIN_RANGE = 3.6875  # The logarithm of the coarsest step over the finest.
_ROUNDING = 0.5 - np.minimum(THRIFT * SHARPNESS, MOST_THRIFT)
_SIZES = np.arange(LARGEST_SYMBOL + 1)
_SATURATED_SIZES = np.rint(2 * _SIZES / (_SIZES + 2) * _UNIT)

_Where = tuple[slice, slice, slice]
_Choose = Callable[[_Where, Floats, Floats, Rungs], Symbols]


class Packed(NamedTuple):
    """Coded bytes, and the rounded latents that they decode to."""

    coded: bytes
    latents: Latents


def shares_of(quality: int) -> Floats:
    """(1, ANCHORS), for one of `QUALITIES`."""
    return anchor_shares(np.array([quality / QUALITY_STEPS]), np.arange(ANCHORS))


def fixed(weights: NDArray[np.floating]) -> Floats:
    return np.rint(weights.astype(float).clip(-16, 16) * 2**16) / 2**16


def product(left: Floats, right: Floats) -> Floats:
    """A matrix product on the calling thread. NumPy's would start a thread on every core."""
    return _multiplier().run(None, {"0": left, "1": right})[0]


@cache
def _multiplier() -> Any:
    shapes = {Value(): "NK", Value(): "KM"}
    return open_session(write_graph([Value("MatMul", *shapes)], shapes, "float64"))


def _rounded(values: Floats, least: float = -_LARGEST) -> Floats:
    """In place, to activations."""
    return np.rint(values.clip(least, _LARGEST, out=values), out=values)


class _Linear:
    def __init__(self, layer: Any) -> None:
        self.matrix = fixed(layer.weight)[:, :, 0, 0].T.copy()
        self._bias = 0 if layer.bias is None else fixed(layer.bias) * _UNIT

    def __call__(self, rows: Floats, least: float = -_LARGEST) -> Floats:
        sums = product(rows, self.matrix)
        sums += self._bias
        return _rounded(sums, least)


class _Step:
    def __init__(self, step: Any, channels: slice) -> None:
        self.channels, self.phases = channels, step.phases
        self._kernel = np.moveaxis(fixed(step.spread.weight)[:, 0], 0, 2)
        self._kernel[1, 1] += 1  # The residual connection.
        self._expand, self._contract = _Linear(step.expand), _Linear(step.contract)
        self.predict, self.absorb = _Linear(step.predict), _Linear(step.absorb).matrix

    def advance(self, context: Floats) -> Floats:
        """The next (rows, columns, width) context."""
        rows, columns, width = context.shape
        padded = np.zeros((rows + 2, columns + 2, width))
        padded[1:-1, 1:-1] = _rounded(context)
        # With a whole row as its innermost axis, einsum is at its quickest.
        shifted = sliding_window_view(padded.reshape(rows + 2, -1), (rows, columns * width))
        spread = np.einsum("ijyx,ijx->yx", shifted[:, ::width], np.tile(self._kernel, columns))
        flat = _rounded(spread).reshape(-1, width)
        flat += self._contract(self._expand(flat, least=0))
        return flat.reshape(context.shape)


class ExactPrior:
    """Turns latents into bytes and back. Each call's latents are coded on their own."""

    def __init__(self, network: CompactVAE) -> None:
        tables: list[Any] = [network.prior.start, network.prior.log_scale, network.log_gain]
        self._tables = [fixed(table.anchors) for table in tables]
        self._steps = []
        first = 0
        for steps, (channels, _) in zip(network.prior.groups, GROUPS, strict=True):
            self._steps += [_Step(step, slice(first, first + channels)) for step in steps]
            first += channels

    def pack(self, latents: Latents, quality: int) -> Packed:
        writer = SymbolWriter()

        def choose(where: _Where, mean: Floats, gain: Floats, rungs: Rungs) -> Symbols:
            residual = latents[where].reshape(mean.shape) - mean
            residual *= gain
            size = np.abs(residual)
            size += _ROUNDING.take(rungs)
            symbols = np.copysign(size.clip(0, LARGEST_SYMBOL), residual).astype(np.int32)
            writer.write(symbols, rungs)
            return symbols

        rounded = self._walk(latents.shape[0], latents.shape[1], quality, choose)
        return Packed(writer.finish(), rounded)

    def unpack(self, payload: bytes, rows: int, columns: int, quality: int) -> Latents:
        reader = SymbolReader(payload)
        return self._walk(rows, columns, quality, lambda _, __, ___, rungs: reader.read(rungs))

    def _at(self, quality: int) -> tuple[Floats, Floats, Floats]:
        """The first context, the offsets of the log scales, and the gains."""
        start, log_scale, log_gain = (shares_of(quality)[0] @ table for table in self._tables)
        beyond = (quality - min(max(quality, 0), QUALITY_STEPS)) / QUALITY_STEPS * _LOG_GAIN_RANGE
        return start * _UNIT, log_scale + beyond, exact_exp(log_gain + beyond)

    def _walk(self, rows: int, columns: int, quality: int, choose: _Choose) -> Latents:
        """Go through the prior's steps, with `choose` giving the symbols of each."""
        start, log_scales, gains = self._at(quality)
        latents = np.empty((rows, columns, LATENTS), np.float32)
        context = np.tile(start, (rows, columns, 1))
        for step in self._steps:
            context = step.advance(context)
            gain = gains[step.channels]
            for row, column in step.phases:
                here = context[row::2, column::2]
                if not here.size:
                    continue
                where = (slice(row, None, 2), slice(column, None, 2), step.channels)
                predicted = step.predict(here.reshape(-1, len(start)))
                mean, log_scale = (half * (1 / _UNIT) for half in np.hsplit(predicted, 2))
                rungs = nearest_rungs(log_scale + log_scales[step.channels])
                symbols = choose(where, mean, gain, rungs)
                values = symbols / gain + mean
                latents[where] = values.reshape(*here.shape[:2], -1)
                if step is not self._steps[-1]:
                    sizes = _SATURATED_SIZES.take(np.abs(symbols))
                    news = np.hstack([_rounded(values * _UNIT), sizes])
                    here += product(news, step.absorb).reshape(here.shape)
        return latents
