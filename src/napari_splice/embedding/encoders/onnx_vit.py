"""Plain vision transformers on the CPU: in ONNX Runtime, as int8 if that proves true here."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from napari_splice.cache import DiskCache
from napari_splice.embedding.encoders.base import (
    Encoder,
    Floats,
    Rgb,
    TileEncoder,
    normalised,
    resized,
)
from napari_splice.embedding.encoders.early_token import with_texture, without_texture
from napari_splice.embedding.encoders.vit_graph import build_graph
from napari_splice.embedding.encoders.weights import locate
from napari_splice.embedding.recipe import Architecture, Recipe
from napari_splice.neural import open_session
from napari_splice.progress import Progress
from napari_splice.threads import thread_count

LEAST_COSINE = 0.995
_CONVERSION = 3
_CACHE = DiskCache("int8-1", 1_000_000_000)
_STAGE = "Preparing the encoder, once"
_PLAIN = re.compile(r"vit_(tiny|small|base)_patch(16|32)_224")
_BLOCK_LAYERS = ("norm1", "attn.qkv", "attn.proj", "norm2", "mlp.fc1", "mlp.fc2")


def is_plain_vit(network: Architecture) -> bool:
    arguments = json.loads(network.arguments)
    return bool(
        _PLAIN.fullmatch(network.architecture)
        and arguments.pop("global_pool", "token") == "token"
        and arguments.keys() <= {"depth", "patch_size"}
    )


def onnx_vit_encoder(recipe: Recipe, progress: Progress) -> Encoder | None:
    """None unless the network and its weights are those of a plain ViT."""
    network = recipe.network
    if not is_plain_vit(network):
        return None
    facts = _CONVERSION, recipe.weights, repr(network)
    # A cache from a processor that computes otherwise is made anew.
    if stored := _CACHE.load(facts):
        quick = _encoder(network, open_session(stored["graph"].tobytes()), "int8")
        if _agrees(quick, stored["expected"]):
            return quick
    progress(_STAGE, 0, 0)
    if (weights := _plain_weights(locate(recipe, progress), network)) is None:
        return None
    graph, layers = build_graph(weights, network.texture_block, None)
    session = open_session(graph)
    exact = _encoder(network, session, "float32")
    expected = exact.encode_tiles(_probes()[:2])
    peaks = _peaks(network, session, layers, progress)
    graph, _ = build_graph(weights, network.texture_block, peaks)
    quick = _encoder(network, open_session(graph), "int8")
    if not _agrees(quick, expected):
        return exact
    _CACHE.save(facts, graph=np.frombuffer(graph, np.uint8), expected=expected)
    return quick


def _peaks(
    network: Architecture, session: Any, layers: list[str], progress: Progress
) -> dict[str, Floats]:
    """The largest magnitude in each channel of each layer's input, over the calibration tiles."""
    peaks = dict.fromkeys(layers, np.zeros(1, np.float32))
    for tile in _probes()[2:]:
        progress(_STAGE, 0, 0)
        image = normalised(resized(tile, network.side, network.side), network)
        inputs = session.run(None, _feed(session, image))[-len(layers) :]
        for name, values in zip(layers, inputs, strict=True):
            peaks[name] = np.maximum(peaks[name], np.abs(values[0]).max(axis=0))
    return peaks


def _plain_weights(file: Path, network: Architecture) -> dict[str, Floats] | None:
    """The weights if they are exactly the architecture's. torch takes, or explains, all others."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        weights = {k: v for k, v in load_file(file).items() if not k.startswith("head.")}
    except (SafetensorError, TypeError):
        return None
    arguments = json.loads(network.arguments)
    depth = arguments.get("depth", 12)
    blocks = [f"blocks.{block}.{layer}" for block in range(depth) for layer in _BLOCK_LAYERS]
    keys = {
        f"{at}.{part}"
        for at in ["patch_embed.proj", *blocks, "norm"]
        for part in ("weight", "bias")
    }
    _, size, patch, _ = network.architecture.split("_")
    width = {"tiny": 192, "small": 384, "base": 768}[size]
    side = arguments.get("patch_size", int(patch.removeprefix("patch")))
    if (
        weights.keys() != keys | {"cls_token", "pos_embed"}
        or weights["pos_embed"].shape != (1, 1 + (network.side // side) ** 2, width)
        or weights["patch_embed.proj.weight"].shape != (width, 3, side, side)
    ):
        return None
    return {key: value.astype(np.float32, copy=False) for key, value in weights.items()}


def _probes() -> list[Rgb]:
    """Real tissue in several colours: two tiles to test with, then four to calibrate with."""
    from skimage.data import immunohistochemistry

    image = immunohistochemistry()
    corners = [(128, 128), (0, 128), (0, 0), (256, 256), (0, 256), (256, 0)]
    colours = [[0, 2, 1], [0, 1, 2], [0, 1, 2], [0, 2, 1], [1, 2, 0], [0, 1, 2]]
    return [image[y : y + 256, x : x + 256, c] for (y, x), c in zip(corners, colours, strict=True)]


def _agrees(encoder: Encoder, expected: Floats) -> bool:
    found = without_texture(encoder.encode_tiles(_probes()[:2]), encoder.network)
    wanted = without_texture(expected, encoder.network)
    lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(wanted, axis=1)
    return bool(((found * wanted).sum(axis=1) > LEAST_COSINE * lengths).all())


def _encoder(network: Architecture, session: Any, precision: str) -> Encoder:
    names = [output.name for output in session.get_outputs()]
    del names[1 if network.texture_block is None else 2 :]

    def run(batch: Floats) -> Floats:
        return with_texture(*(token[0] for token in session.run(names, _feed(session, batch[0]))))

    # One tile a run: the int8 step follows the input, so a batch would leak into its tiles.
    return TileEncoder(network, run, f"{precision} on the CPU", threads=thread_count())


def _feed(session: Any, image: Floats) -> dict[str, Floats]:
    shape = session.get_inputs()[0].shape
    across = round(shape[1] ** 0.5)
    cells = image.reshape(3, across, -1, across, image.shape[-1] // across)
    return {"0": cells.transpose(1, 3, 0, 2, 4).reshape(shape)}
