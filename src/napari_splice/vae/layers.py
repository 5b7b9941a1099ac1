"""Convolutions in the forms that torch runs quickly on one CPU thread."""

from torch import Tensor, nn
from torch.nn import functional


def pointwise(inputs: int, outputs: int, *, bias: bool = True) -> nn.Conv2d:
    # Dilating a 1×1 kernel changes no result, but makes torch choose oneDNN, at twice the speed.
    return nn.Conv2d(inputs, outputs, 1, dilation=2, bias=bias)


class ToPixels(nn.ConvTranspose2d):
    """An 8×8 transposed convolution of stride 4, run as a 2×2 one, since RGB fills no vector."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, 3, 8, 4, 2, bias=False)

    def forward(self, features: Tensor) -> Tensor:  # type: ignore[override]
        kernels = self.weight.unflatten(3, (2, 4)).unflatten(2, (2, 4)).flip(2, 4)
        kernels = kernels.permute(3, 5, 1, 0, 2, 4).flatten(0, 2)
        cells = functional.conv2d(features, kernels, padding=1).permute(0, 2, 3, 1)
        rows = cells.unflatten(3, (4, 12)).transpose(2, 3).flatten(1, 2)
        return rows.reshape(*rows.shape[:2], -1, 3)[:, 2:-2, 2:-2].permute(0, 3, 1, 2)
