"""The one dial of the compact VAE: quality 0 is the coarsest it is trained for, 1 the finest."""

import torch
from torch import Tensor, nn

ANCHORS = 6
COARSEST_STEP = 640.0
FINEST_STEP = 16.0


def nominal_step(quality: Tensor) -> Tensor:
    """The quantiser's step, in grey levels, that an orthonormal transform would use."""
    return COARSEST_STEP * (FINEST_STEP / COARSEST_STEP) ** quality


def error_per_bit(quality: Tensor) -> Tensor:
    """The squared error, in grey levels, that one bit a pixel is worth."""
    return nominal_step(quality) ** 2 / 26  # The slope of a uniform quantiser on three channels.


class ByQuality(nn.Module):
    """A learned vector for each anchor quality, interpolated between them."""

    def __init__(self, channels: int, start: Tensor | float = 0.0) -> None:
        super().__init__()
        self.anchors = nn.Parameter(torch.zeros(ANCHORS, channels) + start)

    def forward(self, quality: Tensor) -> Tensor:
        """(N,) to (N, channels, 1, 1). Outside 0 to 1 the nearest anchor holds."""
        position = quality.clamp(0, 1)[:, None] * (ANCHORS - 1)
        shares = (1 - (position - torch.arange(ANCHORS, device=quality.device)).abs()).relu()
        return (shares @ self.anchors)[:, :, None, None]
