"""The VAE that ships: small, fully convolutional, with quantised latents at every 16th pixel."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_splice.vae.layers import ToPixels, pointwise
from napari_splice.vae.prior import LATENTS, Prior
from napari_splice.vae.quality import ANCHORS, ByQuality, nominal_step

_MID_GREY = 180.0
_GREY_LEVELS = 85.0
# Each halving would double the strongest channel; this keeps activations near one.
_DAMPING = 0.7


class Block(nn.Module):
    """A residual block with a bounded gate, which starts as the identity."""

    def __init__(self, channels: int, hidden: int, *, by_quality: bool) -> None:
        super().__init__()
        self.expand = pointwise(channels, 2 * hidden, bias=False)
        self.spread = nn.Conv2d(2 * hidden, 2 * hidden, 3, padding=1, groups=2 * hidden)
        self.emphasis = ByQuality(hidden, 1.0) if by_quality else None
        self.contract = pointwise(hidden, channels, bias=False)
        with torch.no_grad():
            self.expand.weight *= 2
            self.spread.weight[:, :, 1, 1] += 0.7
            self.contract.weight.zero_()

    def forward(self, features: Tensor, quality: Tensor | None = None) -> Tensor:
        hidden = self.spread(self.expand(features))
        hidden = functional.glu(hidden.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        if self.emphasis is not None:
            hidden = hidden * self.emphasis(quality)
        return features + self.contract(hidden)


class Stage(nn.ModuleList):
    def forward(self, features: Tensor, quality: Tensor | None = None) -> Tensor:
        for block in self:
            features = block(features, quality)
        return features


class CompactVAE(nn.Module):
    """A linear transform in three stages (to 1/4, 1/8 and 1/16), corrected by residual blocks.

    Images are (N, 3, H, W) in grey levels, with sides that are multiples of 16.
    `width` multiplies the hidden channels; the shipped weights have 1.
    """

    def __init__(self, width: int = 1) -> None:
        super().__init__()
        self.width = width
        channels = (24, 80, LATENTS)

        def blocks(stage: int, count: int, by_quality: bool) -> Stage:
            hidden = (24, 80, 128)[stage] * width
            return Stage(
                Block(channels[stage], hidden, by_quality=by_quality) for _ in range(count)
            )

        self.down = nn.ModuleList(
            [
                nn.Conv2d(3, channels[0], 8, 4, 2, bias=False),
                nn.Conv2d(channels[0], channels[1], 4, 2, 1, bias=False),
                nn.Conv2d(channels[1], channels[2], 2, 2, bias=False),
            ]
        )
        self.analysis = nn.ModuleList(blocks(s, n, False) for s, n in enumerate((0, 2, 1)))
        self.adapt = Block(LATENTS, 128 * width, by_quality=True)
        steps = nominal_step(torch.linspace(0, 1, ANCHORS))[:, None]
        self.log_gain = ByQuality(LATENTS, torch.log(_GREY_LEVELS / _DAMPING**2 / steps))
        self.prior = Prior(80 * width)
        self.synthesis = nn.ModuleList(blocks(s, n, True) for s, n in enumerate((1, 4, 2)))
        self.up = nn.ModuleList(
            [
                ToPixels(channels[0]),
                nn.ConvTranspose2d(channels[1], channels[0], 4, 2, 1, bias=False),
                nn.ConvTranspose2d(channels[2], channels[1], 2, 2, bias=False),
            ]
        )
        self.to(memory_format=torch.channels_last)

    def analyse(self, images: Tensor) -> Tensor:
        """The part of the encoder that is the same for every quality; `adapt` is the rest."""
        features = (images - _MID_GREY) / _GREY_LEVELS
        for down, blocks in zip(self.down, self.analysis, strict=True):
            features = blocks(down(features))
        return features

    def synthesise(self, latents: Tensor, quality: Tensor) -> Tensor:
        for up, blocks in zip(self.up[::-1], self.synthesis[::-1], strict=True):
            latents = up(blocks(latents, quality))
        return latents * _GREY_LEVELS + _MID_GREY

    def forward(self, images: Tensor, quality: Tensor, *, as_coded: bool) -> tuple[Tensor, Tensor]:
        """The reconstructions, and the bits that each would take; see `Prior.forward`."""
        with torch.set_grad_enabled(torch.is_grad_enabled() and not as_coded):
            latents = self.adapt(self.analyse(images), quality)
            gain = self.log_gain(quality).exp()
        latents, bits = self.prior(latents, gain, quality, as_coded)
        return self.synthesise(latents, quality), bits

    @torch.no_grad()
    def start_from_pca(self, images: Tensor) -> None:
        """Make an untrained network a fair codec: each stage keeps its principal components."""
        features = (images - _MID_GREY) / _GREY_LEVELS
        stages: Iterable[Any] = zip(self.down, self.up, (1, _DAMPING, _DAMPING), strict=True)
        for down, up, damping in stages:
            side, margin = down.stride[0], down.padding[0]
            cells = functional.pixel_unshuffle(features, side).movedim(1, 0).flatten(1).double()
            axes = torch.linalg.eigh(cells @ cells.T).eigenvectors.flip(1).T[: down.out_channels]
            kernels = functional.pad(axes.reshape(len(axes), -1, side, side), [margin] * 4)
            down.weight.copy_(kernels * damping)
            up.weight.copy_(kernels / damping)
            features = down(features)
        spread = features.std((0, 2, 3)) * self.log_gain.anchors.exp()
        self.prior.log_scale.anchors.copy_((0.4 * spread).clamp(min=0.01).log())
