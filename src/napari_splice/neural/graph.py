"""ONNX graphs, written as protocol buffers. The field numbers are those of onnx.proto.

Importing the `onnx` library takes half a second, longer than coding a megapixel.
"""

import itertools
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_IR_VERSION, _OPSET = 8, 17
_TYPES = {"float32": 1, "int8": 3, "int64": 7, "float64": 11}
_FLOAT, _INT, _STRING, _INTS = 1, 2, 3, 7
RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""


class Value:
    """An operator applied to values, arrays or numbers. Without an operator, a graph's input.

    An operator may start with its domain and a dot. An optional input is left out as None.
    """

    def __init__(self, operator: str = "", *inputs: Any, **attributes: float | str | list[int]):
        self.operator, self.inputs, self.attributes = operator, inputs, attributes

    def __add__(self, other: Any) -> "Value":
        return Value("Add", self, other)

    def __sub__(self, other: Any) -> "Value":
        return Value("Sub", self, other)

    def __mul__(self, other: Any) -> "Value":
        return Value("Mul", self, other)

    def __truediv__(self, other: Any) -> "Value":
        return Value("Div", self, other)


def write_graph(
    outputs: Sequence[Value], inputs: Mapping[Value, Sequence[int | str]], dtype: str = "float32"
) -> bytes:
    """The model that computes `outputs`. Its inputs are named 0, 1 and so on.

    Each input comes with its shape, in which a word stands for any length.
    """
    names = {value: str(number) for number, value in enumerate(inputs)}
    fresh = (f"v{number}" for number in itertools.count())
    fields = []

    def add(value: Any) -> str:
        if value is None:
            return ""
        if not isinstance(value, Value):
            array = value if isinstance(value, np.ndarray) else np.array(value, dtype)
            fields.append((5, _tensor(name := next(fresh), array)))
            return name
        if value not in names:
            sources = [(1, add(source)) for source in value.inputs]
            attributes = [(5, _attribute(*item)) for item in value.attributes.items()]
            names[value] = next(fresh)
            domain, _, operator = value.operator.rpartition(".")
            node = _message(*sources, (2, names[value]), (4, operator), (7, domain), *attributes)
            fields.append((1, node))
        return names[value]

    for output in outputs:
        fields.append((12, _described(add(output), dtype, None)))
    fields += [(11, _described(names[value], dtype, shape)) for value, shape in inputs.items()]
    graph = _message((2, "network"), *fields)
    sets = _message((2, _OPSET)), _message((1, RUNTIME), (2, 1))
    return _message((1, _IR_VERSION), (7, graph), *((8, one) for one in sets))


def _tensor(name: str, array: NDArray[Any]) -> bytes:
    lengths = [(1, length) for length in array.shape]
    return _message(*lengths, (2, _TYPES[array.dtype.name]), (8, name), (9, array.tobytes()))


def _attribute(name: str, value: float | str | list[int]) -> bytes:
    if isinstance(value, float):
        return _message((1, name), (20, _FLOAT)) + _varint(2 << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, list):
        return _message((1, name), (20, _INTS), *((8, item) for item in value))
    field, kind = (4, _STRING) if isinstance(value, str) else (3, _INT)
    return _message((1, name), (20, kind), (field, value))


def _described(name: str, dtype: str, shape: Sequence[int | str] | None) -> bytes:
    lengths = [(1, _message((2 if isinstance(n, str) else 1, n))) for n in shape or ()]
    tensor = _message((1, _TYPES[dtype]), *([(2, _message(*lengths))] if lengths else []))
    return _message((1, name), (2, _message((1, tensor))))


def _message(*fields: tuple[int, int | str | bytes]) -> bytes:
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value % 2**64)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
