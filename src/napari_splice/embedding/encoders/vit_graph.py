"""A plain vision transformer as an ONNX graph, in float32 or int8, built straight from weights.

Exporting through torch is far slower, and leaves no say in the quantisation.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from napari_splice.embedding.encoders.base import Floats
from napari_splice.neural.graph import RUNTIME, Value, write_graph

Arrays = Mapping[str, Floats]
_HEAD_WIDTH = 64
# Without VNNI, x86 adds pairs of products in 16 bits, which larger weights silently saturate.
_LARGEST_WEIGHT = 64


def build_graph(
    weights: Arrays, texture_block: int | None, peaks: Arrays | None
) -> tuple[bytes, list[str]]:
    """The model for timm's `weights`, whose input is one image as (1, patches, pixels).

    It gives the class token, then that of `texture_block` if any. Without `peaks` it is float32,
    and goes on to give the input of each linear layer, whose names are returned too. Given the
    largest magnitude seen in each channel of those, it is int8.
    """
    graph, patches = _Graph(weights, peaks), Value()
    stem = weights["patch_embed.proj.weight"]
    x = _float_linear(patches, stem.reshape(len(stem), -1), weights["patch_embed.proj.bias"])
    x = Value("Concat", weights["cls_token"], x, axis=1) + weights["pos_embed"]
    depth = sum(key.endswith(".norm1.weight") for key in weights)
    textures = []
    for index in range(depth):
        graph.exact_class = texture_block is not None and index <= texture_block
        x = graph.attention(x, f"blocks.{index}", class_only=index == depth - 1)
        x = graph.perceptron(x, f"blocks.{index}")
        if index == texture_block:
            textures.append(_class_token(x))
    outputs = [graph.norm(_class_token(x), "norm"), *textures, *graph.watched.values()]
    shape = [1, weights["pos_embed"].shape[1] - 1, stem[0].size]
    return write_graph(outputs, {patches: shape}), list(graph.watched)


def _tokens(x: Value, start: int, stop: int) -> Value:
    return Value("Slice", x, *np.array([[start], [stop], [1]], np.int64))


def _class_token(x: Value) -> Value:
    return _tokens(x, 0, 1)


def _float_linear(x: Value, matrix: Floats, bias: Floats) -> Value:
    return Value("MatMul", x, matrix.T) + bias


def _int8_linear(x: Value, matrix: Floats, bias: Floats) -> Value:
    steps = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / _LARGEST_WEIGHT
    whole = np.rint(matrix.T / steps).astype(np.int8)
    return Value(f"{RUNTIME}.DynamicQuantizeMatMul", x, whole, steps, None, bias)


class _Graph:
    def __init__(self, weights: Arrays, peaks: Arrays | None) -> None:
        self.weights, self.peaks = weights, peaks
        self.watched: dict[str, Value] = {}
        # An early class token differs so little between tiles that int8 would drown it.
        self.exact_class = False

    def norm(self, x: Value, layer: str, divisor: Any = 1) -> Value:
        gain, bias = (self.weights[f"{layer}.{part}"] / divisor for part in ("weight", "bias"))
        return Value("LayerNormalization", x, gain, bias, epsilon=1e-6)

    def smoothed(self, layer: str) -> tuple[Floats, Floats, Floats]:
        """What to divide a layer's input by, so that no odd channel sets the int8 step for all;
        then the layer's matrix, which makes up for it, and its bias."""
        matrix = self.weights[f"{layer}.weight"]
        divisor = np.ones(matrix.shape[1], np.float32)
        if self.peaks is not None:
            peaks = np.maximum(self.peaks[layer], np.median(self.peaks[layer]) + 1e-6)
            divisor = np.sqrt(peaks / (np.sqrt(np.square(matrix).mean(axis=0)) + 1e-6))
        return divisor, matrix * divisor, self.weights[f"{layer}.bias"]

    def watch(self, x: Value, layer: str) -> Value:
        if self.peaks is None:
            self.watched[layer] = x
        return x

    def linear(self, x: Value, matrix: Floats, bias: Floats) -> Value:
        if self.peaks is None:
            return _float_linear(x, matrix, bias)
        if not self.exact_class:
            return _int8_linear(x, matrix, bias)
        first = _float_linear(_class_token(x), matrix, bias)
        return Value("Concat", first, _int8_linear(_tokens(x, 1, 2**31), matrix, bias), axis=1)

    def attention(self, x: Value, block: str, class_only: bool) -> Value:
        before, matrix, bias = self.smoothed(f"{block}.attn.qkv")
        after, *projection = self.smoothed(f"{block}.attn.proj")
        (q, k, v), (q_bias, k_bias, v_bias) = np.split(matrix, 3), np.split(bias, 3)
        normed = self.watch(self.norm(x, f"{block}.norm1", before), f"{block}.attn.qkv")
        mixed = Value(
            f"{RUNTIME}.MultiHeadAttention",
            self.linear(_class_token(normed) if class_only else normed, q, q_bias),
            self.linear(normed, k, k_bias),
            self.linear(normed, v / after[:, None], v_bias / after),
            num_heads=len(q) // _HEAD_WIDTH,
        )
        change = self.linear(self.watch(mixed, f"{block}.attn.proj"), *projection)
        return (_class_token(x) if class_only else x) + change

    def perceptron(self, x: Value, block: str) -> Value:
        before, *first = self.smoothed(f"{block}.mlp.fc1")
        after, *second = self.smoothed(f"{block}.mlp.fc2")
        normed = self.watch(self.norm(x, f"{block}.norm2", before), f"{block}.mlp.fc1")
        hidden = Value(f"{RUNTIME}.Gelu", self.linear(normed, *first))
        return x + self.linear(self.watch(hidden, f"{block}.mlp.fc2") * (1 / after), *second)
