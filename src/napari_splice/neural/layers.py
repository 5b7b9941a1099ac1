"""What a network may be made of. `TorchLayers` and `OnnxLayers` each supply all of it."""

from collections.abc import Callable
from typing import Any, Protocol

Tensor = Any
"""A torch tensor or a value of an ONNX graph. Both take + - * / with numbers and each other.

Images are (N, channels, height, width).
"""
Layer = Callable[[Tensor], Tensor]


class Layers(Protocol):
    """`name` is dotted, as in a torch state dict, and weights have torch's layouts."""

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
        """`padding` is `side // 2` unless given."""

    def transposed_conv(self, name: str, inputs: int, outputs: int, side: int, scale: int) -> Layer:
        """Enlarges an image `scale` times, without a bias. `side` is `scale` or twice that."""

    def gated(self, expand: Layer, spread: Layer) -> Layer:
        """A convolution, a depthwise one, then half of the channels times the rest's sigmoid."""

    def batch_norm(self, name: str, channels: int) -> Layer: ...

    def linear(self, name: str, inputs: int, outputs: int) -> Layer: ...

    def mixture(self, name: str, anchors: int, channels: int) -> Layer:
        """From (N, anchors) shares of learned vectors to their sum, as (N, channels, 1, 1)."""

    def standardise(self, channels: int) -> tuple[Layer, Layer]:
        """To z-scores and back, by the stored `mean` and `deviation` of each channel."""

    def relu(self, x: Tensor) -> Tensor: ...

    def doubled(self, images: Tensor) -> Tensor:
        """Each pixel repeated 2 × 2 times."""

    def mean_pool(self, images: Tensor) -> Tensor:
        """(N, channels)."""

    def reshape(self, x: Tensor, *shape: int) -> Tensor: ...
