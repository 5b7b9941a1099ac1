"""`Layers` as a torch module, for training and for GPUs."""

from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from napari_splice.neural.layers import Layer

_Module = TypeVar("_Module", bound=nn.Module)


class TorchLayers(nn.Module):
    """Holds, untrained, the parameters of each layer that a definition asks for."""

    mean: Tensor
    deviation: Tensor

    def conv(
        self,
        name: str,
        inputs: int,
        outputs: int,
        side: int = 1,
        stride: int = 1,
        padding: int | None = None,
        *,
        groups: int = 1,
        bias: bool = True,
    ) -> Layer:
        padding = side // 2 if padding is None else padding
        kind = _Pointwise if (side, padding, groups) == (1, 0, 1) else nn.Conv2d
        return self._add(name, kind(inputs, outputs, side, stride, padding, 1, groups, bias))

    def transposed_conv(self, name: str, inputs: int, outputs: int, side: int, scale: int) -> Layer:
        kind = _ToPixels if (outputs, side, scale) == (3, 8, 4) else nn.ConvTranspose2d
        return self._add(name, kind(inputs, outputs, side, scale, (side - scale) // 2, bias=False))

    def gated(self, expand: Layer, spread: Layer) -> Layer:
        return partial(_gate, expand, spread)

    def batch_norm(self, name: str, channels: int) -> Layer:
        return self._add(name, nn.BatchNorm2d(channels))

    def linear(self, name: str, inputs: int, outputs: int) -> Layer:
        return self._add(name, nn.Linear(inputs, outputs))

    def mixture(self, name: str, anchors: int, channels: int) -> Layer:
        return self._add(name, _Mixture(anchors, channels))

    def standardise(self, channels: int) -> tuple[Layer, Layer]:
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.register_buffer("deviation", torch.ones(channels, 1, 1))
        return self._to_scores, self._from_scores

    def relu(self, x: Tensor) -> Tensor:
        return x.relu()

    def doubled(self, images: Tensor) -> Tensor:
        return functional.interpolate(images, scale_factor=2)

    def mean_pool(self, images: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(images, 1).flatten(1)

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return x.reshape(shape)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Every weight by its name, for `write_weights`."""
        return {name: t.cpu().contiguous().numpy() for name, t in self.state_dict().items()}

    def load_arrays(self, tensors: Mapping[str, NDArray[Any]]) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in tensors.items()})

    def _add(self, name: str, layer: _Module) -> _Module:
        *path, last = name.split(".")
        parent: nn.Module = self
        for part in path:
            if not hasattr(parent, part):
                parent.add_module(part, nn.Module())
            parent = parent.get_submodule(part)
        parent.add_module(last, layer.to(memory_format=torch.channels_last))
        return layer

    def _to_scores(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation

    def _from_scores(self, scores: Tensor) -> Tensor:
        return scores * self.deviation + self.mean


def _gate(expand: Layer, spread: Layer, images: Tensor) -> Tensor:
    return functional.glu(spread(expand(images)).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _Mixture(nn.Module):
    def __init__(self, anchors: int, channels: int) -> None:
        super().__init__()
        self.anchors = nn.Parameter(torch.zeros(anchors, channels))

    def forward(self, shares: Tensor) -> Tensor:
        return (shares @ self.anchors)[:, :, None, None]


class _Pointwise(nn.Conv2d):
    def forward(self, images: Tensor) -> Tensor:
        # With a stride and under 16 channels, oneDNN's own gradient corrupts memory.
        images = images[:, :, :: self.stride[0], :: self.stride[1]]
        # Dilating changes no result, but makes torch choose oneDNN, at twice the speed.
        return functional.conv2d(images, self.weight, self.bias, dilation=2)


class _ToPixels(nn.ConvTranspose2d):
    """An 8×8 transposed convolution of stride 4, run as a 2×2 one, since RGB fills no vector."""

    def forward(self, features: Tensor) -> Tensor:  # type: ignore[override]
        kernels = self.weight.unflatten(3, (2, 4)).unflatten(2, (2, 4)).flip(2, 4)
        kernels = kernels.permute(3, 5, 1, 0, 2, 4).flatten(0, 2)
        cells = functional.conv2d(features, kernels, padding=1).permute(0, 2, 3, 1)
        rows = cells.unflatten(3, (4, 12)).transpose(2, 3).flatten(1, 2)
        return rows.reshape(*rows.shape[:2], -1, 3)[:, 2:-2, 2:-2].permute(0, 3, 1, 2)


def quick_type(device: torch.device) -> torch.dtype:
    """Without instructions for it, bfloat16 is eight times slower than float32."""
    native = {"cuda": torch.cuda.is_bf16_supported, "cpu": torch.cpu._is_avx512_bf16_supported}
    return torch.bfloat16 if native.get(device.type, bool)() else torch.float32


def quick_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, quick_type(device) == torch.bfloat16)


def to_tensor(images: NDArray[Any]) -> Tensor:
    """(N, H, W, C) of any type to (N, C, H, W) of float32."""
    return torch.from_numpy(images.astype(np.float32, order="C")).permute(0, 3, 1, 2)


def to_pixels(images: Tensor) -> NDArray[np.uint8]:
    """(N, 3, H, W) in grey levels to (N, H, W, 3)."""
    return images.nan_to_num().round_().clamp_(0, 255).permute(0, 2, 3, 1).byte().cpu().numpy()
