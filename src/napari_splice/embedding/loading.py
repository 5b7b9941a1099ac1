"""A recipe's encoder, loaded once, in the quickest form that this computer runs truly."""

import ctypes
import platform
import sys
import threading
from typing import TYPE_CHECKING

from napari_splice.embedding.catalogue import Network
from napari_splice.embedding.encoder import Encoder
from napari_splice.embedding.fast import fast_encoder
from napari_splice.embedding.weights import locate
from napari_splice.progress import Progress, silent

if TYPE_CHECKING:
    from napari_splice.embedding.recipe import Recipe

_KEPT = 3
_STAGE = "Loading the encoder"
_loaded: dict[tuple[str, Network], Encoder] = {}
_loading = threading.Lock()


def load_encoder(recipe: "Recipe", progress: Progress = silent) -> Encoder:
    """The encoder with exactly the recipe's weights, or a `ModelError`."""
    key = recipe.weights, recipe.network
    if encoder := _loaded.get(key):
        return encoder
    while not _loading.acquire(timeout=0.1):
        progress(_STAGE, 0, 0)
    try:
        if key not in _loaded:
            progress(_STAGE, 0, 0)
            _loaded[key] = _load(recipe, progress)
            if len(_loaded) > _KEPT:
                del _loaded[next(iter(_loaded))]
        return _loaded[key]
    finally:
        _loading.release()


def _load(recipe: "Recipe", progress: Progress) -> Encoder:
    device = _device()
    if device == "cpu" and (encoder := fast_encoder(recipe, progress)):
        return encoder
    file = locate(recipe, progress)
    from napari_splice.embedding.networks import torch_encoder

    return torch_encoder(recipe.network, file, device)


def _device() -> str:
    """Importing torch takes seconds, so it is asked only where there may be a GPU."""
    if (sys.platform, platform.machine()) != ("darwin", "arm64"):
        try:
            ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        except OSError:
            return "cpu"
    from napari_splice.neural import best_device

    return best_device()
