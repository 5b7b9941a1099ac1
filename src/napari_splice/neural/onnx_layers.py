"""`Layers` that add nodes to an ONNX graph, with weights from arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_splice.neural.graph import Value
from napari_splice.neural.layers import Layer

Floats = NDArray[np.float32]


@dataclass
class Conv:
    weight: Floats
    bias: Floats | None
    stride: int
    padding: int
    groups: int

    def __call__(self, images: Value) -> Value:
        arrays = [self.weight] if self.bias is None else [self.weight, self.bias]
        strides, pads = [self.stride] * 2, [self.padding] * 4
        return Value("Conv", images, *arrays, strides=strides, pads=pads, group=self.groups)

    def half(self, which: int) -> "Conv":
        """The convolution that gives the first or second half of the channels."""
        return replace(
            self,
            weight=np.split(self.weight, 2)[which],
            bias=None if self.bias is None else np.split(self.bias, 2)[which],
            groups=max(1, self.groups // 2),
        )


@dataclass
class Mixture:
    anchors: Floats

    def __call__(self, shares: Value) -> Value:
        return Value("Unsqueeze", Value("MatMul", shares, self.anchors), _integers(2, 3))


class OnnxLayers:
    """Raises KeyError or ValueError if `tensors` lack a weight, or hold it in another shape."""

    def __init__(self, tensors: Mapping[str, NDArray[Any]]) -> None:
        self._tensors = tensors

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
        weight = self._take(f"{name}.weight", outputs, inputs // groups, side, side)
        offsets = self._take(f"{name}.bias", outputs) if bias else None
        return Conv(weight, offsets, stride, side // 2 if padding is None else padding, groups)

    def transposed_conv(self, name: str, inputs: int, outputs: int, side: int, scale: int) -> Layer:
        # A plain convolution with a channel for each pixel of a cell is several times quicker.
        weight, taps = self._take(f"{name}.weight", inputs, outputs, side, side), side // scale
        kernels = weight.reshape(inputs, outputs, taps, scale, taps, scale)[:, :, ::-1, :, ::-1]
        kernels = kernels.transpose(1, 3, 5, 0, 2, 4).reshape(-1, inputs, taps, taps)
        cells, rim = Conv(kernels, None, 1, taps - 1, 1), (side - scale) // 2

        def enlarge(images: Value) -> Value:
            large = Value("DepthToSpace", cells(images), blocksize=scale, mode="CRD")
            inner = _integers(rim, rim), _integers(-rim, -rim), _integers(2, 3)
            return Value("Slice", large, *inner) if rim else large

        return enlarge

    def gated(self, expand: Any, spread: Any) -> Layer:
        def gate(images: Value) -> Value:
            # As two branches, which stay in ONNX Runtime's blocked layout where a Split would not.
            content, opening = (spread.half(n)(expand.half(n)(images)) for n in (0, 1))
            return content * Value("Sigmoid", opening)

        return gate

    def batch_norm(self, name: str, channels: int) -> Layer:
        parts = "weight", "bias", "running_mean", "running_var"
        arrays = [self._take(f"{name}.{part}", channels) for part in parts]
        return lambda images: Value("BatchNormalization", images, *arrays)

    def linear(self, name: str, inputs: int, outputs: int) -> Layer:
        arrays = self._take(f"{name}.weight", outputs, inputs), self._take(f"{name}.bias", outputs)
        return lambda rows: Value("Gemm", rows, *arrays, transB=1)

    def mixture(self, name: str, anchors: int, channels: int) -> Layer:
        return Mixture(self._take(f"{name}.anchors", anchors, channels))

    def standardise(self, channels: int) -> tuple[Layer, Layer]:
        mean, deviation = (self._take(name, channels, 1, 1) for name in ("mean", "deviation"))
        return lambda images: (images - mean) / deviation, lambda scores: scores * deviation + mean

    def relu(self, x: Value) -> Value:
        return Value("Relu", x)

    def doubled(self, images: Value) -> Value:
        nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return Value("Resize", images, [], [1, 1, 2, 2], **nearest)

    def mean_pool(self, images: Value) -> Value:
        return Value("Flatten", Value("GlobalAveragePool", images))

    def reshape(self, x: Value, *shape: int) -> Value:
        return Value("Reshape", x, _integers(*shape))

    def _take(self, name: str, *shape: int) -> Floats:
        if self._tensors[name].shape != shape:
            raise ValueError(f"{name} is not of shape {shape}")
        return self._tensors[name].astype(np.float32, copy=False)


def _integers(*values: int) -> NDArray[np.int64]:
    return np.array(values, np.int64)
