"""The prior as the coder runs it: in exact arithmetic, so that any machine decodes alike."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from napari_splice.vae import exact
from napari_splice.vae.compact import CompactVAE
from napari_splice.vae.entropy import (
    LARGEST_SYMBOL,
    SHARPNESS,
    Rungs,
    SymbolReader,
    Symbols,
    SymbolWriter,
    nearest_rungs,
)
from napari_splice.vae.exact import Floats
from napari_splice.vae.limits import QUALITY_STEPS
from napari_splice.vae.prior import LATENTS, MOST_THRIFT, THRIFT, Step
from napari_splice.vae.quality import ANCHORS, ByQuality
from napari_splice.vae.threads import one_thread, product

Latents = NDArray[np.float32]
"""(rows, columns, LATENTS)."""

_LOG_GAIN_RANGE = 3.6875  # The logarithm of the coarsest step over the finest.
_ROUNDING = 0.5 - np.minimum(THRIFT * SHARPNESS, MOST_THRIFT)

_Where = tuple[slice, slice, slice]
_Choose = Callable[[_Where, Floats, Floats, Rungs], Symbols]


class Packed(NamedTuple):
    """Coded bytes, and the rounded latents that they decode to."""

    coded: bytes
    latents: Latents


def _matrix(layer: nn.Conv2d) -> Floats:
    return np.ascontiguousarray(exact.fixed_weights(layer.weight)[:, :, 0, 0].T)


class _Linear:
    def __init__(self, layer: nn.Conv2d) -> None:
        self._matrix = _matrix(layer)
        self._bias = exact.fixed_weights(cast(Tensor, layer.bias))

    def __call__(self, rows: Floats, least: float = -np.inf) -> Floats:
        return exact.settle(product(rows, self._matrix), self._bias, least)


class _Step:
    def __init__(self, step: Step, channels: slice) -> None:
        self.channels = channels
        self.phases = step.phases
        self.kernel = np.moveaxis(exact.fixed_weights(step.spread.weight)[:, 0], 0, 2).copy()
        self.kernel[1, 1] += 1  # The residual connection.
        self.expand, self.contract = _Linear(step.expand), _Linear(step.contract)
        self.predict, self.absorb = _Linear(step.predict), _matrix(step.absorb)


class ExactPrior:
    """Turns latents into bytes and back. Each call's latents are coded on their own."""

    def __init__(self, network: CompactVAE) -> None:
        prior = network.prior
        tables: tuple[ByQuality, ...] = (prior.start, prior.log_scale, network.log_gain)
        self._tables = [exact.fixed_weights(table.anchors) for table in tables]
        self._steps = []
        first = 0
        for group in prior.groups:
            steps = cast(list[Step], list(group.children()))
            last = first + steps[0].predict.out_channels // 2
            self._steps += [_Step(step, slice(first, last)) for step in steps]
            first = last

    def pack(self, latents: Latents, quality: int) -> Packed:
        writer = SymbolWriter()

        def choose(where: _Where, mean: Floats, gain: Floats, rungs: Rungs) -> Symbols:
            residual = (latents[where].reshape(mean.shape) - mean) * gain
            size = np.abs(residual) + _ROUNDING[rungs]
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
        trained = min(max(quality, 0), QUALITY_STEPS)
        position = trained * (ANCHORS - 1) / QUALITY_STEPS
        shares = (1 - np.abs(position - np.arange(ANCHORS))).clip(0)
        start, log_scale, log_gain = (shares @ table for table in self._tables)
        beyond = (quality - trained) / QUALITY_STEPS * _LOG_GAIN_RANGE
        return start, log_scale + beyond, exact.exp(log_gain + beyond)

    @one_thread()
    def _walk(self, rows: int, columns: int, quality: int, choose: _Choose) -> Latents:
        """Follow `Prior.forward`, with `choose` giving the symbols of each step."""
        start, log_scales, gains = self._at(quality)
        latents = np.empty((rows, columns, LATENTS), np.float32)
        context = np.tile(start, (rows, columns, 1))
        spare = np.empty_like(context)
        for step in self._steps:
            exact.filter_channels(context, step.kernel, spare)
            context, spare = spare, context
            flat = context.reshape(-1, len(start))
            flat += step.contract(step.expand(flat, least=0.0))
            gain = gains[step.channels]
            for row, column in step.phases:
                here = context[row::2, column::2]
                if not here.size:
                    continue
                where = (slice(row, None, 2), slice(column, None, 2), step.channels)
                mean, log_scale = np.hsplit(step.predict(here.reshape(-1, len(start))), 2)
                rungs = nearest_rungs(log_scale + log_scales[step.channels])
                symbols = choose(where, mean, gain, rungs)
                values, size = symbols / gain + mean, np.abs(symbols)
                latents[where] = values.reshape(*here.shape[:2], -1)
                news = np.hstack([values, 2 * size / (size + 2)])
                exact.settle(news, np.zeros(news.shape[1]), -np.inf)
                here += product(news, step.absorb).reshape(here.shape)
        return latents
