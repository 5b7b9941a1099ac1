"""The learned prior: latents are coded in ten steps, each predicted from all before it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_splice.vae.layers import pointwise
from napari_splice.vae.quality import ByQuality

Phases = tuple[tuple[int, int], ...]
"""Places (row, column) in every 2×2 cell of latents."""

_QUARTERS: tuple[Phases, ...] = (((0, 0),), ((1, 1),), ((0, 1),), ((1, 0),))
_HALVES: tuple[Phases, ...] = (((0, 0), (1, 1)), ((0, 1), (1, 0)))
# Strong channels go first: they tell how busy a place is, which makes the faint ones cheap.
GROUPS = ((8, _QUARTERS), (24, _HALVES), (48, _HALVES[::-1]), (112, _HALVES))
LATENTS = sum(channels for channels, _ in GROUPS)
LEAST_SCALE = 0.04
# The coder rounds towards zero by this much over the scale, where bits saved outweigh the error.
THRIFT = 0.03
MOST_THRIFT = 0.45


class Quantised(NamedTuple):
    latents: Tensor
    bits: Tensor


class Step(nn.Module):
    """Predicts some channels at some places from the context, then adds them to it."""

    def __init__(self, width: int, channels: int, phases: Phases) -> None:
        super().__init__()
        self.phases = phases
        self.spread = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
        self.expand = pointwise(width, width)
        self.contract = pointwise(width, width)
        self.predict = pointwise(width, 2 * channels)
        self.absorb = pointwise(2 * channels, width, bias=False)
        with torch.no_grad():
            self.spread.weight *= 0.4
            self.contract.weight *= 0.2
            self.absorb.weight *= 0.5
            for parameter in self.predict.parameters():
                parameter.zero_()

    def forward(self, context: Tensor) -> tuple[Tensor, Tensor]:
        context = context + self.spread(context)
        context = context + self.contract(self.expand(context).relu())
        return context, self.predict(context)

    def places(self, like: Tensor) -> Tensor:
        mask = like.new_zeros(like.shape[-2:])
        for row, column in self.phases:
            mask[row::2, column::2] = 1
        return mask


class Prior(nn.Module):
    """A logistic distribution for each latent. This is the form that training uses."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.start = ByQuality(width)
        self.log_scale = ByQuality(LATENTS)
        self.groups = nn.ModuleList(
            nn.ModuleList(Step(width, channels, phases) for phases in steps)
            for channels, steps in GROUPS
        )

    def forward(self, latents: Tensor, gain: Tensor, quality: Tensor, as_coded: bool) -> Quantised:
        """Round `latents` in steps of 1 / `gain` about their predictions; bits are (N,).

        `as_coded` rounds and counts as the coder does, which gives the encoder no useful gradient.
        """
        sizes = [channels for channels, _ in GROUPS]
        context = self.start(quality).expand(-1, -1, *latents.shape[2:])
        context = context.contiguous(memory_format=torch.channels_last)
        rounded, residuals, log_scales = [], [], []
        offsets = self.log_scale(quality)
        parts = (tensor.split(sizes, 1) for tensor in (latents, gain, offsets))
        for steps, group, group_gain, offset in zip(self.groups, *parts, strict=True):
            known = predicted = coded = latents.new_zeros(())
            for step in steps:
                context, prediction = step(context)
                places = step.places(group)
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
        return Quantised(torch.cat(rounded, 1), bits.sum((1, 2, 3)))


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
