"""A plain vision transformer as an ONNX graph, in float32 or int8, built straight from weights.

Exporting through torch is far slower, and leaves no say in the quantisation.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from napari_splice.embedding.encoders.base import Floats

Arrays = Mapping[str, Floats]
_HEAD_WIDTH = 64
# Without VNNI, x86 adds pairs of products in 16 bits, which larger weights silently saturate.
_LARGEST_WEIGHT = 64
_RUNTIME = "com.microsoft"


def build_graph(weights: Arrays, texture_block: int | None, peaks: Arrays | None) -> bytes:
    """The model for timm's `weights`, whose input is one image as (1, patches, pixels).

    It gives the class token, then that of `texture_block` if any. Without `peaks` it is
    float32, and goes on to give each linear layer's input under the layer's name. Given the
    largest magnitude seen in each channel of those, it is int8.
    """
    graph = _Graph(weights, peaks)
    stem = weights["patch_embed.proj.weight"]
    x = graph.node("MatMul", "patches", stem.reshape(len(stem), -1).T)
    x = graph.node("Add", x, weights["patch_embed.proj.bias"])
    x = graph.node("Concat", weights["cls_token"], x, axis=1)
    x = graph.node("Add", x, weights["pos_embed"])
    depth = sum(key.endswith(".norm1.weight") for key in weights)
    textures = []
    for index in range(depth):
        graph.exact_class = texture_block is not None and index <= texture_block
        x = graph.attention(x, f"blocks.{index}", class_only=index == depth - 1)
        x = graph.perceptron(x, f"blocks.{index}")
        if index == texture_block:
            textures.append(graph.class_token(x))
    outputs = [graph.norm(graph.class_token(x), "norm"), *textures, *graph.watched]
    shape = [1, weights["pos_embed"].shape[1] - 1, stem[0].size]
    body = helper.make_graph(
        graph.nodes,
        "vit",
        [helper.make_tensor_value_info("patches", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
        graph.constants,
    )
    sets = [helper.make_opsetid("", 20), helper.make_opsetid(_RUNTIME, 1)]
    return helper.make_model(body, ir_version=9, opset_imports=sets).SerializeToString()


class _Graph:
    def __init__(self, weights: Arrays, peaks: Arrays | None) -> None:
        self.weights, self.peaks = weights, peaks
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.watched: list[str] = []
        # An early class token differs so little between tiles that int8 would drown it.
        self.exact_class = False

    def node(self, kind: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        name = name or f"{kind}{len(self.nodes)}"
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def constant(self, value: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def tokens(self, x: str, start: int, stop: int) -> str:
        return self.node("Slice", x, *np.array([[start], [stop], [1]], np.int64))

    def class_token(self, x: str) -> str:
        return self.tokens(x, 0, 1)

    def norm(self, x: str, layer: str, divisor: Any = 1) -> str:
        gain, bias = (self.weights[f"{layer}.{part}"] / divisor for part in ("weight", "bias"))
        return self.node("LayerNormalization", x, gain, bias, epsilon=1e-6)

    def smoothed(self, layer: str) -> tuple[Floats, Floats, Floats]:
        """What to divide a layer's input by, so that no odd channel sets the int8 step for all;
        then the layer's matrix, which makes up for it, and its bias."""
        matrix = self.weights[f"{layer}.weight"]
        divisor = np.ones(matrix.shape[1], np.float32)
        if self.peaks is not None:
            peaks = np.maximum(self.peaks[layer], np.median(self.peaks[layer]) + 1e-6)
            divisor = np.sqrt(peaks / (np.sqrt(np.square(matrix).mean(axis=0)) + 1e-6))
        return divisor, matrix * divisor, self.weights[f"{layer}.bias"]

    def watch(self, x: str, layer: str) -> str:
        if self.peaks is None:
            self.watched.append(self.node("Identity", x, name=layer))
        return x

    def linear(self, x: str, matrix: Floats, bias: Floats) -> str:
        if self.peaks is None:
            return self.float_linear(x, matrix, bias)
        if not self.exact_class:
            return self.int8_linear(x, matrix, bias)
        first = self.float_linear(self.class_token(x), matrix, bias)
        rest = self.int8_linear(self.tokens(x, 1, 2**31), matrix, bias)
        return self.node("Concat", first, rest, axis=1)

    def float_linear(self, x: str, matrix: Floats, bias: Floats) -> str:
        return self.node("Add", self.node("MatMul", x, matrix.T), bias)

    def int8_linear(self, x: str, matrix: Floats, bias: Floats) -> str:
        steps = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / _LARGEST_WEIGHT
        whole = np.rint(matrix.T / steps).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", x, whole, steps, "", bias, domain=_RUNTIME)

    def attention(self, x: str, block: str, class_only: bool) -> str:
        before, matrix, bias = self.smoothed(f"{block}.attn.qkv")
        after, *projection = self.smoothed(f"{block}.attn.proj")
        (q, k, v), (q_bias, k_bias, v_bias) = np.split(matrix, 3), np.split(bias, 3)
        normed = self.watch(self.norm(x, f"{block}.norm1", before), f"{block}.attn.qkv")
        mixed = self.node(
            "MultiHeadAttention",
            self.linear(self.class_token(normed) if class_only else normed, q, q_bias),
            self.linear(normed, k, k_bias),
            self.linear(normed, v / after[:, None], v_bias / after),
            num_heads=len(q) // _HEAD_WIDTH,
            domain=_RUNTIME,
        )
        change = self.linear(self.watch(mixed, f"{block}.attn.proj"), *projection)
        return self.node("Add", self.class_token(x) if class_only else x, change)

    def perceptron(self, x: str, block: str) -> str:
        before, *first = self.smoothed(f"{block}.mlp.fc1")
        after, *second = self.smoothed(f"{block}.mlp.fc2")
        normed = self.watch(self.norm(x, f"{block}.norm2", before), f"{block}.mlp.fc1")
        hidden = self.watch(self.node("Gelu", self.linear(normed, *first)), f"{block}.mlp.fc2")
        return self.node("Add", x, self.linear(self.node("Mul", hidden, 1 / after), *second))
