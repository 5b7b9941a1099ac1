"""From an encoder's name to a recipe, and from a recipe to an encoder that runs."""

import threading
from typing import get_args

import numpy as np
from cachetools import LRUCache

from napari_splice.embedding.encoders.base import Encoder, Floats, TileEncoder
from napari_splice.embedding.encoders.catalogue import DEFAULT_ENCODER, ENCODERS
from napari_splice.embedding.encoders.naming import encoder_name, require_library, resolve
from napari_splice.embedding.encoders.onnx_vit import is_plain_vit, onnx_vit_encoder
from napari_splice.embedding.encoders.tissue_cnn import LOWER_POWERS, cnn_encoder, trained_encoders
from napari_splice.embedding.encoders.weights import digest_of, locate, remember
from napari_splice.embedding.recipe import Architecture, Colour, Recipe
from napari_splice.embedding.tiles import TILE_UM
from napari_splice.errors import ModelError, SettingError
from napari_splice.extras import is_installed
from napari_splice.neural import best_device
from napari_splice.patching import CollageSettings
from napari_splice.progress import Progress, silent
from napari_splice.vae import load_codec

_STAGE = "Loading the encoder"
_loaded: LRUCache[tuple[str, Architecture], Encoder] = LRUCache(3)
_loading = threading.Lock()


def make_recipe(
    encoder: str = DEFAULT_ENCODER,
    collage: CollageSettings | None = None,
    progress: Progress = silent,
    *,
    colour: Colour = "normalised",
) -> Recipe:
    """The recipe for an encoder, whose weights are fetched if they are not here yet.

    `encoder` is a key of `ENCODERS`, an encoder that `train` made, a timm model, a hub repository,
    a model's folder, or `NAME=FILE` for weights on this computer.
    """
    if colour not in get_args(Colour):
        raise SettingError(f"The colour must be 'normalised' or 'as scanned', not {colour!r}.")
    model = resolve(encoder, progress)
    ours = model.network.library == "cnn"
    recipe = Recipe(
        model.name,
        digest_of(model.file, progress),
        model.network,
        collage or CollageSettings(),
        TILE_UM / model.network.side if ours else 0.5,
        colour,
        LOWER_POWERS if ours else (),
        model.repository,
        model.revision,
    )
    if not model.revision:
        remember(recipe.weights, model.file)
    # No archive should be founded on weights that do not load.
    load_encoder(recipe, progress)
    return recipe


def uses_encoder(recipe: Recipe, encoder: str) -> bool:
    """Whether a name as `make_recipe` takes it means the recipe's encoder."""
    name, file = encoder_name(encoder)
    return name == recipe.encoder and (file is None or digest_of(file) == recipe.weights)


def usable_encoders() -> list[str]:
    """The known and the trained encoders that this install can run, the default first."""
    known = [
        name
        for name, spec in ENCODERS.items()
        if not _torch_only(spec.network) or is_installed(spec.network.library)
    ]
    return [*known, *trained_encoders()]


def load_encoder(recipe: Recipe, progress: Progress = silent) -> Encoder:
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
        return _loaded[key]
    finally:
        _loading.release()


def _torch_only(network: Architecture) -> bool:
    return network.library not in ("cnn", "vae") and not is_plain_vit(network)


def _load(recipe: Recipe, progress: Progress) -> Encoder:
    network = recipe.network
    if network.library == "cnn":
        return cnn_encoder(network, locate(recipe, progress))
    if network.library == "vae":
        return _vae_encoder(recipe, progress)
    device = best_device() if is_installed(network.library) else "cpu"
    if device == "cpu" and (encoder := onnx_vit_encoder(recipe, progress)):
        return encoder
    require_library(network.library, f"The encoder {recipe.encoder}")
    from napari_splice.embedding.encoders.torch_models import torch_encoder

    return torch_encoder(network, locate(recipe, progress), device)


def _vae_encoder(recipe: Recipe, progress: Progress) -> Encoder:
    codec = load_codec(file := locate(recipe, progress))
    if not codec.any_ratio:
        raise ModelError(f"{file} is the paper's VAE. Only the compact kind can be an encoder.")

    def run(batch: Floats) -> Floats:
        # The codec takes pixels, and chooses its own device.
        return codec.latent_vectors(np.rint(batch.transpose(0, 2, 3, 1) * 255).astype(np.uint8))

    return TileEncoder(recipe.network, run, "float32")
