"""Third-party encoders in torch, in float32, on the CPU or a GPU."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from napari_splice.embedding.encoders.base import Encoder, FieldEncoder, Floats, TileEncoder
from napari_splice.embedding.encoders.early_token import with_texture
from napari_splice.embedding.encoders.naming import TRANSFORMERS
from napari_splice.embedding.recipe import Architecture
from napari_splice.errors import ModelError, SpliceError
from napari_splice.neural.running import GPU_LOCK

Forward = Callable[[torch.Tensor], list[torch.Tensor]]
"""From a batch of images to the readout, then any early class token."""

_GPU_BATCH = 16
_HEADS = ("head", "fc", "classifier", "mask_token")


def torch_encoder(network: Architecture, file: Path, device: str) -> Encoder:
    """Load `file` into the network, and try it. Nothing is left at its random start."""
    try:
        model, forward = {"timm": _timm, "transformers": _transformers}[network.library](
            network, file
        )
    except SpliceError:
        raise
    except Exception as error:  # Libraries meet foreign weights and settings with any error.
        raise ModelError(
            f"{file} does not hold the weights of a {network.architecture}."
        ) from error
    model.float().eval()
    if device != "cpu":
        # A GPU that is full, too old or lacks an operation must not stop the work.
        with suppress(RuntimeError), GPU_LOCK:
            model.to(device)
            return _on_device(network, forward, device, file)
        model.cpu()
    return _on_device(network, forward, "cpu", file)


def _on_device(network: Architecture, forward: Forward, device: str, file: Path) -> Encoder:
    def run(batch: Floats) -> Floats:
        # On the CPU the lock does no harm, since torch uses every core already.
        with GPU_LOCK, torch.inference_mode():
            images = torch.from_numpy(batch).contiguous(memory_format=torch.channels_last)
            features = with_texture(
                *(output.cpu().numpy() for output in forward(images.to(device)))
            )
        if not np.isfinite(features).all():
            raise ModelError(f"The weights in {file} give no usable result. They may be damaged.")
        return features

    runs_as = f"float32 on the {'CPU' if device == 'cpu' else f'GPU ({device})'}"
    encoder = (
        FieldEncoder(network, run, runs_as)
        if network.readout.startswith("field")
        else TileEncoder(network, run, runs_as, batch=1 if device == "cpu" else _GPU_BATCH)
    )
    encoder.encode_tiles([np.zeros((1, 1, 3), np.uint8)])
    return encoder


def build_timm(network: Architecture) -> Any:
    """The architecture, untrained and without a classifier."""
    import timm
    from timm.layers.mlp import SwiGLUPacked

    arguments = json.loads(network.arguments) | {"num_classes": 0}
    if arguments.get("mlp_layer") == "swiglu":
        arguments["mlp_layer"] = SwiGLUPacked
    # Not `create_model`, which would let a stored name or setting load files of its own.
    return timm.models.model_entrypoint(network.architecture)(pretrained=False, **arguments)


def _timm(network: Architecture, file: Path) -> tuple[Any, Forward]:
    tensors = _read_tensors(file)
    model = build_timm(network)
    if network.readout == "field before ReLU":
        tensors = {key.replace("model.0.", "features.", 1): t for key, t in tensors.items()}
        model.features.norm5.act = torch.nn.Identity()
    # timm's own reader of older layouts, which also resizes position embeddings.
    if modernise := getattr(sys.modules[type(model).__module__], "checkpoint_filter_fn", None):
        tensors = modernise(tensors, model)
    missing, spare = model.load_state_dict(tensors, strict=False)
    heads = (*_HEADS, *np.ravel(model.pretrained_cfg.get("classifier") or []))
    if missing or not all(key.startswith(heads) for key in spare):
        raise KeyError(missing or spare)

    def forward(images: torch.Tensor) -> list[torch.Tensor]:
        if network.readout.startswith("field"):
            return [model.forward_features(images)]
        if network.readout == "pooled":
            return [model(images)]
        if network.texture_block is None:
            return [_read_tokens(model.forward_features(images), model.num_prefix_tokens, network)]
        tokens, ((_, early),) = model.forward_intermediates(
            images, [network.texture_block], return_prefix_tokens=True, output_fmt="NLC"
        )
        return [tokens[:, 0], early[:, 0]]

    return model.to(memory_format=torch.channels_last), forward


def _transformers(network: Architecture, file: Path) -> tuple[Any, Forward]:
    import transformers

    if network.architecture not in TRANSFORMERS:
        raise KeyError(network.architecture)
    # Only sizes and plain choices: other settings can name code to fetch.
    config = transformers.AutoConfig.for_model(network.architecture)
    sizes = {key for key in config.to_diff_dict() if not key.startswith("_")}
    stored = json.loads(network.arguments)
    config = type(config)(**{key: stored[key] for key in sizes & stored.keys()})
    is_vit = network.architecture == "vit"
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    kind: Any = transformers.MODEL_MAPPING[type(config)]
    model, report = kind.from_pretrained(
        None,
        config=config,
        state_dict=_read_tensors(file),
        output_loading_info=True,
        **({"add_pooling_layer": False} if is_vit else {}),
    )
    if report["missing_keys"]:
        raise KeyError(report["missing_keys"])
    options = {"interpolate_pos_encoding": True} if is_vit else {}
    prefix = 1 + getattr(config, "num_register_tokens", 0)

    def forward(images: torch.Tensor) -> list[torch.Tensor]:
        return [_read_tokens(model(images, **options).last_hidden_state, prefix, network)]

    return model, forward


def _read_tokens(tokens: torch.Tensor, prefix: int, network: Architecture) -> torch.Tensor:
    if network.readout == "class+mean":
        return torch.cat([tokens[:, 0], tokens[:, prefix:].mean(dim=1)], dim=1)
    return tokens[:, 0]


def _read_tensors(file: Path) -> dict[str, Any]:
    """A safetensors file, or a torch checkpoint that holds nothing but tensors."""
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        stored = torch.load(file, map_location="cpu", weights_only=True)
        for key in ("state_dict", "model"):
            stored = stored.get(key, stored)
        return {key.removeprefix("module."): tensor for key, tensor in stored.items()}
    except Exception as error:  # A damaged pickle fails in any way at all.
        raise ModelError(
            f"{file} is damaged, or holds more than plain weights, which could run code. "
            "Delete it and fetch it again, or save the weights as safetensors."
        ) from error
