"""The VAE of Nasr et al. (2023): a ResNet that turns each 64 px patch into one latent vector."""

import itertools

import torch
from torch import Tensor, nn

from napari_splice.vae.limits import PAPER_PATCH

KL_WEIGHT = 0.1
# Blocks in each stage, and how much a block widens its output.
_DEPTHS = {18: ((2, 2, 2, 2), 1), 50: ((3, 4, 6, 3), 4)}


def _convolution(inputs: int, outputs: int, side: int, scale: float = 1) -> nn.Sequential:
    """A convolution and its batch norm, which scale the image by 1/2, 1 or 2."""
    layers = nn.Sequential(nn.Upsample(scale_factor=2)) if scale > 1 else nn.Sequential()
    layers.append(nn.Conv2d(inputs, outputs, side, 2 if scale < 1 else 1, side // 2, bias=False))
    return layers.append(nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    """ResNet's basic block, or its bottleneck block if `widening` is above 1."""

    def __init__(self, inputs: int, width: int, widening: int, scale: float) -> None:
        super().__init__()
        outputs = width * widening
        if widening > 1:
            layers = [(inputs, width, 1, 1), (width, width, 3, scale), (width, outputs, 1, 1)]
        elif scale > 1:
            layers = [(inputs, inputs, 3, 1), (inputs, outputs, 3, scale)]
        else:
            layers = [(inputs, outputs, 3, scale), (outputs, outputs, 3, 1)]
        self.body = nn.Sequential(_convolution(*layers[0]))
        for layer in layers[1:]:
            self.body.extend([nn.ReLU(inplace=True), _convolution(*layer)])
        same = inputs == outputs and scale == 1
        self.shortcut = nn.Identity() if same else _convolution(inputs, outputs, 1, scale)

    def forward(self, features: Tensor) -> Tensor:
        return (self.body(features) + self.shortcut(features)).relu_()


def _stages(
    inputs: int, depth: int, widths: tuple[int, ...], scales: tuple[float, ...]
) -> nn.Sequential:
    counts, widening = _DEPTHS[depth]
    blocks = nn.Sequential()
    for count, width, scale in zip(counts, widths, scales, strict=True):
        for block_scale in itertools.chain([scale], [1] * (count - 1)):
            blocks.append(Residual(inputs, width, widening, block_scale))
            inputs = width * widening
    return blocks


class PaperVAE(nn.Module):
    """Patches are (N, 3, side, side) in grey levels; the z-score is stored with the weights.

    `channels` is the width of the first stage. The defaults are the paper's.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, latent_size: int = 64, depth: int = 18, channels: int = 64, side: int = PAPER_PATCH
    ) -> None:
        super().__init__()
        self.latent_size = latent_size
        self.depth = depth
        self.channels = channels
        widening, seed_side = _DEPTHS[depth][1], side // 16
        widths = channels, 2 * channels, 4 * channels, 8 * channels
        deepest = widths[-1] * widening
        self.register_buffer("mean", torch.zeros(3, 1, 1))
        self.register_buffer("deviation", torch.ones(3, 1, 1))
        self.encoder = nn.Sequential(
            _convolution(3, channels, 3),
            nn.ReLU(inplace=True),
            _stages(channels, depth, widths, (1, 0.5, 0.5, 0.5)),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(deepest, 2 * latent_size),
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent_size, deepest * seed_side**2),
            nn.Unflatten(1, (deepest, seed_side, seed_side)),
            _stages(deepest, depth, (*widths[2::-1], channels), (2, 2, 2, 2)),
            nn.Conv2d(channels * widening, 3, 3, padding=1),
        )
        self.to(memory_format=torch.channels_last)

    def encode(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and log-variance of each patch's latent vector."""
        mean, log_variance = self.encoder((patches - self.mean) / self.deviation).chunk(2, 1)
        return mean, log_variance

    def decode(self, latents: Tensor) -> Tensor:
        return self.decoder(latents) * self.deviation + self.mean

    def forward(self, patches: Tensor) -> Tensor:
        """The loss: squared error of the z-scores, and the KL term averaged over latents."""
        mean, log_variance = self.encode(patches)
        sample = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        error = ((self.decode(sample) - patches) / self.deviation).square().mean()
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).mean() / 2
        return error + KL_WEIGHT * divergence
