"""The compact VAE as it is trained: its first weights, and its prior with gradients."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_splice.neural import write_weights
from napari_splice.neural.layers import Layer
from napari_splice.neural.torch_layers import TorchLayers, quick_precision
from napari_splice.vae.compact import (
    ANCHORS,
    GREY_LEVELS,
    GROUPS,
    LEAST_SCALE,
    MID_GREY,
    MOST_THRIFT,
    THRIFT,
    CompactVAE,
    Phases,
    Prior,
    anchor_shares,
)

_COARSEST_STEP, _FINEST_STEP = 640.0, 16.0
# Each halving would double the strongest channel; this keeps activations near one.
_DAMPING = 0.7


def nominal_step(quality: Tensor) -> Tensor:
    """The quantiser's step, in grey levels, that an orthonormal transform would use."""
    return _COARSEST_STEP * (_FINEST_STEP / _COARSEST_STEP) ** quality


def error_per_bit(quality: Tensor) -> Tensor:
    """The squared error, in grey levels, that one bit a pixel is worth."""
    return nominal_step(quality) ** 2 / 26  # The slope of a uniform quantiser on three channels.


class TrainableCompactVAE(TorchLayers):
    def __init__(self, width: int = 1) -> None:
        super().__init__()
        self._width = width
        self.vae = CompactVAE(self, width)
        self._start()
        # The linear path carries the whole picture, which bfloat16 is too coarse for.
        self.vae.down = [partial(_in_float32, layer) for layer in self.vae.down]
        self.vae.up = [partial(_in_float32, layer) for layer in self.vae.up]

    def forward(self, images: Tensor, quality: Tensor, *, as_coded: bool) -> tuple[Tensor, Tensor]:
        """The reconstructions, and the bits that each would take; see `quantise`."""
        shares = anchor_shares(quality, torch.arange(ANCHORS, device=quality.device))
        with torch.set_grad_enabled(torch.is_grad_enabled() and not as_coded):
            gain = self.vae.log_gain(shares).exp()
            with quick_precision(images.device):
                latents = self.vae.adapt(self.vae.analyse(images), shares)
        latents, bits = quantise(self.vae.prior, latents, gain, shares, as_coded)
        with quick_precision(images.device):
            return self.vae.synthesise(latents, shares), bits

    def save(self, path: Path) -> None:
        halves = {name: array.astype(np.float16) for name, array in self.arrays().items()}
        write_weights(path, "compact", {"width": self._width}, halves)

    @torch.no_grad()
    def start_from_pca(self, images: Tensor) -> None:
        """Make an untrained network a fair codec: each stage keeps its principal components."""
        vae: Any = self.vae
        features = (images - MID_GREY) / GREY_LEVELS
        for stage, damping in enumerate((1, _DAMPING, _DAMPING)):
            down: Any = self.get_submodule(f"down.{stage}")
            up: Any = self.get_submodule(f"up.{stage}")
            side, margin = down.stride[0], down.padding[0]
            cells = functional.pixel_unshuffle(features, side).movedim(1, 0).flatten(1).double()
            axes = torch.linalg.eigh(cells @ cells.T).eigenvectors.flip(1).T[: down.out_channels]
            kernels = functional.pad(axes.reshape(len(axes), -1, side, side), [margin] * 4)
            down.weight.copy_(kernels * damping)
            up.weight.copy_(kernels / damping)
            features = down(features)
        spread = features.std((0, 2, 3)) * vae.log_gain.anchors.exp()
        vae.prior.log_scale.anchors.copy_((0.4 * spread).clamp(min=0.01).log())

    @torch.no_grad()
    def _start(self) -> None:
        """Each block starts as the identity, and the prior predicts nothing."""
        vae: Any = self.vae
        for blocks in (*vae.analysis, [vae.adaptation], *vae.synthesis):
            for block in blocks:
                block.expand.weight *= 2
                block.spread.weight[:, :, 1, 1] += 0.7
                block.contract.weight.zero_()
                if block.emphasis is not None:
                    block.emphasis.anchors.fill_(1)
        for steps in vae.prior.groups:
            for step in steps:
                step.spread.weight *= 0.4
                step.contract.weight *= 0.2
                step.absorb.weight *= 0.5
                step.predict.weight.zero_()
                step.predict.bias.zero_()
        nominal = nominal_step(torch.linspace(0, 1, ANCHORS))[:, None]
        vae.log_gain.anchors += torch.log(GREY_LEVELS / _DAMPING**2 / nominal)


def _in_float32(layer: Layer, features: Tensor) -> Tensor:
    with torch.autocast(features.device.type, enabled=False):
        return layer(features)


def quantise(
    prior: Prior, latents: Tensor, gain: Tensor, shares: Tensor, as_coded: bool
) -> tuple[Tensor, Tensor]:
    """`latents` rounded in steps of 1 / `gain` about their predictions, and each image's bits.

    `as_coded` rounds and counts as the coder does, which gives the encoder no useful gradient.
    """
    sizes = [channels for channels, _ in GROUPS]
    context = prior.start(shares).expand(-1, -1, *latents.shape[2:])
    context = context.contiguous(memory_format=torch.channels_last)
    rounded, residuals, log_scales = [], [], []
    offsets = prior.log_scale(shares)
    parts = (tensor.split(sizes, 1) for tensor in (latents, gain, offsets))
    for steps, group, group_gain, offset in zip(prior.groups, *parts, strict=True):
        known = predicted = coded = latents.new_zeros(())
        for step in steps:
            context = context + step.spread(context)
            with quick_precision(context.device):
                context = context + step.contract(step.expand(context).relu())
            prediction, places = step.predict(context), _places(step.phases, group)
            predicted = predicted + prediction * places
            mean = prediction[:, : group.shape[1]]
            residual = (group - mean) * group_gain
            if as_coded:
                sharpness = _sharpness(prediction[:, group.shape[1] :] + offset)
                whole = residual.abs() + 0.5 - (THRIFT * sharpness).clamp(max=MOST_THRIFT)
                symbols = residual + (whole.floor().copysign(residual) - residual).detach()
                coded = coded + symbols * places
            else:
                symbols = residual + (residual.round() - residual).detach()
            values = symbols / group_gain + mean
            size = symbols.abs()
            news = torch.cat([values, 2 * size / (size + 2)], 1) * places
            context = context + step.absorb(news)
            known = known + values * places
        mean, log_scale = predicted.chunk(2, 1)
        rounded.append(known)
        residuals.append(coded if as_coded else (group - mean) * group_gain)
        log_scales.append(log_scale)
    residual = torch.cat(residuals, 1)
    if not as_coded:
        residual = residual + torch.rand_like(residual) - 0.5  # Noise stands in for rounding.
    bits = logistic_bits(residual, torch.cat(log_scales, 1) + offsets)
    return torch.cat(rounded, 1), bits.sum((1, 2, 3))


def _places(phases: Phases, like: Tensor) -> Tensor:
    mask = like.new_zeros(like.shape[-2:])
    for row, column in phases:
        mask[row::2, column::2] = 1
    return mask


def _sharpness(log_scale: Tensor) -> Tensor:
    return 1 / (LEAST_SCALE + log_scale.clamp(max=6).exp())


def logistic_bits(residual: Tensor, log_scale: Tensor) -> Tensor:
    """The cost of the unit interval about `residual`."""
    sharpness = _sharpness(log_scale)
    nats = (
        functional.softplus((residual - 0.5) * sharpness)
        + functional.softplus((-0.5 - residual) * sharpness)
        - torch.log(-torch.expm1(-sharpness))
    )
    return nats * 1.4426950408889634
