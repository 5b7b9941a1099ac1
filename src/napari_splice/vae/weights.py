"""Weights files: safetensors, with the network's shape and a digest in their metadata."""

import hashlib
import json
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from napari_splice.errors import ModelError
from napari_splice.files import writing
from napari_splice.vae.compact import CompactVAE
from napari_splice.vae.limits import LARGEST
from napari_splice.vae.paper import PaperVAE

Network = CompactVAE | PaperVAE

_KEY = "napari-splice"
_VERSION = 1


def save_network(network: Network, path: Path) -> None:
    """Write `network` to `path`, replacing it; the compact VAE in half precision."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    if isinstance(network, CompactVAE):
        kind, shape = "compact", {"width": network.width}
        tensors = {name: tensor.half() for name, tensor in tensors.items()}
    else:
        kind, shape = "paper", {"latent_size": network.latent_size, "depth": network.depth}
    header = {"version": _VERSION, "kind": kind, "shape": shape, "digest": _digest(tensors)}
    with writing(path, overwrite=True) as partial:
        partial.write_bytes(save(tensors, {_KEY: json.dumps(header)}))


def load_network(path: Path) -> tuple[Network, str]:
    """The network in `path`, on the CPU and in float32, and the SHA-256 of its tensors."""
    try:
        with safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get(_KEY)
            if text is None:
                raise ModelError(
                    f"{path} holds another program's weights. "
                    "Choose a model that `napari-splice train` wrote."
                )
            header = json.loads(text)
            if header["version"] > _VERSION:
                raise ModelError(f"{path} is from a newer napari-splice. Update to use it.")
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
        if _digest(tensors) != header["digest"]:
            raise ValueError("the digest differs")
        if not all(1 <= size <= LARGEST[name] for name, size in header["shape"].items()):
            raise ValueError("the shape is absurd")
        network = {"compact": CompactVAE, "paper": PaperVAE}[header["kind"]](**header["shape"])
        network.load_state_dict(tensors)
    except OSError as error:
        raise ModelError(f"Cannot read the model {path}: {error.strerror or error}.") from error
    except (SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise ModelError(
            f"{path} is damaged, or is not a model that `napari-splice train` wrote. "
            "Copy it again, or choose another."
        ) from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ModelError(f"{path} holds weights that are not numbers. Train it again.")
    return network, header["digest"]


def _digest(tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].numpy().tobytes())
    return digest.hexdigest()
