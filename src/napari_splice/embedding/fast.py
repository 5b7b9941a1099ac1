"""Plain vision transformers on the CPU: int8 in ONNX Runtime, if that proves true here."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_splice.embedding.catalogue import Network
from napari_splice.embedding.encoder import (
    Encoder,
    Floats,
    Rgb,
    TileEncoder,
    normalised,
    resized,
    thread_count,
)
from napari_splice.embedding.texture import with_texture, without_texture
from napari_splice.embedding.weights import locate
from napari_splice.progress import Progress
from napari_splice.slide.array_cache import ArrayCache

if TYPE_CHECKING:
    from napari_splice.embedding.recipe import Recipe

LEAST_COSINE = 0.995
_CONVERSION = 2
_CACHE = ArrayCache("int8-1", 1_000_000_000)
_STAGE = "Preparing the encoder, once"
_PLAIN = re.compile(r"vit_(tiny|small|base)_patch(16|32)_224")
_BLOCK_LAYERS = ("norm1", "attn.qkv", "attn.proj", "norm2", "mlp.fc1", "mlp.fc2")


def fast_encoder(recipe: "Recipe", progress: Progress) -> Encoder | None:
    """None if the network is no plain ViT, or int8 strays from float32 on this computer."""
    network = recipe.network
    arguments = json.loads(network.arguments)
    if (
        not _PLAIN.fullmatch(network.architecture)
        or arguments.pop("global_pool", "token") != "token"
        or arguments.keys() - {"depth", "patch_size"}
    ):
        return None
    facts = _CONVERSION, recipe.weights, network
    # A cache from a processor that computes otherwise is made anew.
    if stored := _CACHE.load(facts):
        encoder = _encoder(network, stored["graph"].tobytes())
        if _agrees(encoder, stored["expected"]):
            return encoder
    converted = _convert(network, locate(recipe, progress), progress)
    if converted is None:
        return None
    graph, expected = converted
    encoder = _encoder(network, graph)
    if not _agrees(encoder, expected):
        return None
    _CACHE.save(facts, graph=np.frombuffer(graph, np.uint8), expected=expected)
    _CACHE.trim()
    return encoder


def _convert(network: Network, file: Path, progress: Progress) -> tuple[bytes, Floats] | None:
    """The int8 graph, and what float32 makes of the test tiles."""
    from napari_splice.embedding.graph import build_graph

    progress(_STAGE, 0, 0)
    weights = _plain_weights(file, network)
    if weights is None:
        return None
    session = _session(build_graph(weights, network.texture_block, None))
    names = [output.name for output in session.get_outputs()]
    peaks = dict.fromkeys(names, np.zeros(1, np.float32))
    for tile in _probes()[2:]:
        progress(_STAGE, 0, 0)
        image = normalised(resized(tile, network.side, network.side), network)
        for name, values in zip(names, session.run(None, _feed(session, image)), strict=True):
            peaks[name] = np.maximum(peaks[name], np.abs(values[0]).max(axis=0))
    expected = TileEncoder(network, _runner(session, network), "").encode_tiles(_probes()[:2])
    return build_graph(weights, network.texture_block, peaks), expected


def _plain_weights(file: Path, network: Network) -> dict[str, Floats] | None:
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


def _encoder(network: Network, graph: bytes) -> Encoder:
    # One tile a run: the int8 step follows the input, so a batch would leak into its tiles.
    run = _runner(_session(graph), network)
    return TileEncoder(network, run, "int8 on the CPU", threads=thread_count())


def _session(graph: bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _runner(session: Any, network: Network) -> Callable[[Floats], Floats]:
    names = [output.name for output in session.get_outputs()]
    del names[1 if network.texture_block is None else 2 :]

    def run(batch: Floats) -> Floats:
        return with_texture(*(token[0] for token in session.run(names, _feed(session, batch[0]))))

    return run


def _feed(session: Any, image: Floats) -> dict[str, Floats]:
    shape = session.get_inputs()[0].shape
    across = round(shape[1] ** 0.5)
    cells = image.reshape(3, across, -1, across, image.shape[-1] // across)
    return {"patches": cells.transpose(1, 3, 0, 2, 4).reshape(shape)}
