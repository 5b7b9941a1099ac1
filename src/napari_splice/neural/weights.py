"""Weights files: safetensors, with the network's kind, shape and digest in their metadata."""

import hashlib
import io
import json
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from napari_splice.errors import ModelError, refuse_newer
from napari_splice.files import writing

KEY = "napari-splice"
VERSION = 1
_LONGEST_HEADER = 10_000_000

Tensors = dict[str, NDArray[Any]]


class WeightsHeader(NamedTuple):
    kind: str
    shape: dict[str, int]
    """The arguments of the network's definition."""
    digest: str
    """SHA-256 of the tensors."""


class Weights(NamedTuple):
    name: str
    """What errors call the file."""
    header: WeightsHeader
    tensors: Tensors


def write_weights(path: Path, kind: str, shape: dict[str, int], tensors: Tensors) -> None:
    """Write `tensors` to `path` in the types that they have, replacing it."""
    with writing(path, overwrite=True) as partial:
        partial.write_bytes(weights_bytes(kind, shape, tensors))


def weights_bytes(kind: str, shape: dict[str, int], tensors: Tensors) -> bytes:
    header = {"version": VERSION, "kind": kind, "shape": shape, "digest": _digest(tensors)}
    return save(tensors, {KEY: json.dumps(header)})


def read_header(file: BinaryIO, name: str) -> WeightsHeader:
    # The safetensors library reads metadata only from a path, and a compressed slide has bytes.
    try:
        length = min(int.from_bytes(file.read(8), "little"), _LONGEST_HEADER)
        text = json.loads(file.read(length)).get("__metadata__", {}).get(KEY)
        if text is None:
            raise ModelError(
                f"{name} holds another program's weights. Choose one of napari-splice's models."
            )
        stored = json.loads(text)
        refuse_newer(stored["version"], VERSION, name, ModelError)
        return WeightsHeader(str(stored["kind"]), dict(stored["shape"]), str(stored["digest"]))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged_model(name) from error


def read_weights(data: bytes, name: str) -> Weights:
    """The bytes of the file `name`, refused unless they match their digest."""
    header = read_header(io.BytesIO(data), name)
    try:
        tensors = load(data)
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise damaged_model(name) from error
    if _digest(tensors) != header.digest:
        raise damaged_model(name)
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise ModelError(f"{name} holds weights that are not numbers. Train it again.")
    return Weights(name, header, tensors)


def damaged_model(name: str) -> ModelError:
    return ModelError(
        f"{name} is damaged, or is not a model that napari-splice trained. "
        "Copy it again, or choose another."
    )


def _digest(tensors: Tensors) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()
