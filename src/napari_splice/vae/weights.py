"""Weights files: safetensors, with the network's shape and a digest in their metadata."""

import hashlib
import io
import json
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from napari_splice.errors import ModelError
from napari_splice.files import writing
from napari_splice.vae.compact import CompactVAE
from napari_splice.vae.header import KEY, VERSION, damaged_model, read_header
from napari_splice.vae.limits import LARGEST
from napari_splice.vae.paper import PaperVAE

Network = CompactVAE | PaperVAE


def save_network(network: Network, path: Path) -> None:
    """Write `network` to `path`, replacing it; the compact VAE in half precision."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    if isinstance(network, CompactVAE):
        kind, shape = "compact", {"width": network.width}
        tensors = {name: tensor.half() for name, tensor in tensors.items()}
    else:
        kind, shape = (
            "paper",
            {n: getattr(network, n) for n in ("latent_size", "depth", "channels")},
        )
    header = {"version": VERSION, "kind": kind, "shape": shape, "digest": _digest(tensors)}
    with writing(path, overwrite=True) as partial:
        partial.write_bytes(save(tensors, {KEY: json.dumps(header)}))


def load_network(weights: bytes, name: str) -> tuple[Network, str]:
    """The network in the file `name`, on the CPU and in float32, and its tensors' SHA-256."""
    header = read_header(io.BytesIO(weights), name)
    try:
        tensors = load(weights)
        if _digest(tensors) != header.digest:
            raise ValueError("the digest differs")
        if not all(1 <= size <= LARGEST[part] for part, size in header.shape.items()):
            raise ValueError("the shape is absurd")
        network = {"compact": CompactVAE, "paper": PaperVAE}[header.kind](**header.shape)
        network.load_state_dict(tensors)
    except (SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise damaged_model(name) from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ModelError(f"{name} holds weights that are not numbers. Train it again.")
    return network, header.digest


def _digest(tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].numpy().tobytes())
    return digest.hexdigest()
