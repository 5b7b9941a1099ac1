"""From the name that a user types to a network and the file of its weights."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from napari_splice.embedding.encoders import hub
from napari_splice.embedding.encoders.catalogue import ENCODERS, TISSUE_CNN
from napari_splice.embedding.encoders.tissue_cnn import is_cnn_weights, trained_encoders
from napari_splice.embedding.encoders.weights import WEIGHT_FILES, recall
from napari_splice.embedding.recipe import IMAGENET_MEAN, IMAGENET_STD, Architecture
from napari_splice.errors import ModelError
from napari_splice.extras import require_extra
from napari_splice.progress import Progress

TRANSFORMERS = ("vit", "dinov2", "dinov2_with_registers")
_PREPROCESSOR = "preprocessor_config.json"
_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin", ".ckpt")


@dataclass(frozen=True)
class Model:
    """`revision` is set if the file came from the hub."""

    name: str
    network: Architecture
    file: Path
    repository: str = ""
    revision: str = ""


def encoder_name(typed: str) -> tuple[str, Path | None]:
    """The encoder's own name, and the weights on this computer that `typed` points at."""
    typed = typed.strip()
    if typed.lower() in ENCODERS:
        return typed.lower(), None
    if trained := trained_encoders().get(typed):
        return typed, trained
    name, _, location = typed.partition("=")
    if not location or Path(typed).expanduser().exists():
        name, location = "", typed
    path = Path(location.strip().strip("\"'")).expanduser().absolute()
    looks_like_file = Path(location).is_absolute() or path.suffix in _SUFFIXES
    if not name and not looks_like_file and not (typed and path.exists()):
        return _hub_name(typed), None
    file = path
    if path.is_dir():
        file = next(
            (path / n for n in WEIGHT_FILES if (path / n).is_file()), path / WEIGHT_FILES[0]
        )
    if not file.is_file():
        raise ModelError(f"There is no file of weights at {file}.")
    if not name and is_cnn_weights(file):
        name = file.parent.name if file.name in WEIGHT_FILES else file.stem
    if not name and "kimianet" in file.name.lower():
        name = "kimianet"
    if not name and not file.with_name("config.json").is_file():
        raise ModelError(f"Say which network {file.name} is for, as NAME={file}.")
    return _hub_name(name.strip()) if name else file.parent.name, file


def _hub_name(typed: str) -> str:
    for prefix in ("hf-hub:", "hf_hub:", "timm:"):
        typed = typed.removeprefix(prefix)
    for spec in ENCODERS.values():
        if typed and typed.lower() in (spec.name, spec.repository.lower()):
            return spec.name
    return typed.removeprefix("timm/")


def resolve(typed: str, progress: Progress) -> Model:
    name, file = encoder_name(typed)
    if file and is_cnn_weights(file):
        return Model(name, TISSUE_CNN, file)
    beside = file.with_name("config.json") if file else None
    if name in ENCODERS:
        spec = ENCODERS[name]
        network, repository = spec.network, spec.repository
        file = file or spec.file
        if spec.digest:
            file = file or recall(spec.digest, progress)
        if spec.needs_file and file is None:
            raise ModelError(
                f"{name} cannot be fetched. Get its weights from its authors, "
                f"and name the encoder as {name}=FILE."
            )
        # A file of the user's sends nothing to the hub: the catalogue knows the published shape.
        if network.library == "transformers" and (
            config := _config(beside, "" if file else repository, progress)
        ):
            network = replace(network, arguments=_from_config(name, config).arguments)
    elif "/" in name or {"architecture", "model_type"} & _config(beside, "", progress).keys():
        repository = name if "/" in name else ""
        config = _config(beside, repository, progress)
        if "model_type" in config and "architecture" not in config:
            config["preprocessor"] = _config(beside, repository, progress, _PREPROCESSOR)
        network = _from_config(name, config)
    else:
        network, repository = _from_timm(name)
    if file:
        return Model(name, network, file, repository)
    file = hub.fetch(repository, WEIGHT_FILES, progress) if repository else None
    if file is None:
        raise ModelError(f"No weights are published for {name}. Name yours as {name}=FILE.")
    return Model(name, network, file, repository, revision=file.parent.name)


def _config(
    beside: Path | None, repository: str, progress: Progress, name: str = "config.json"
) -> dict[str, Any]:
    file = None
    if beside and beside.with_name(name).is_file():
        file = beside.with_name(name)
    elif repository and not (beside and beside.is_file()):
        file = hub.fetch(repository, [name], progress)
    try:
        return dict(json.loads(file.read_bytes())) if file else {}
    except (OSError, TypeError, ValueError) as error:
        raise ModelError(f"{file} cannot be read as a model's description.") from error


def _from_config(name: str, config: dict[str, Any]) -> Architecture:
    if "architecture" in config:
        arguments = config.get("model_args", {})
        if config.get("global_pool"):
            arguments = {"global_pool": config["global_pool"]} | arguments
        return _timm_network(
            config["architecture"], config.get("pretrained_cfg", config), arguments
        )
    if config.get("model_type") not in TRANSFORMERS:
        raise ModelError(
            f"{name} is neither a timm model nor a ViT or DINOv2 of the transformers library."
        )
    preprocessor = config.pop("preprocessor", {})
    return Architecture(
        "transformers",
        config["model_type"],
        mean=tuple(preprocessor.get("image_mean", IMAGENET_MEAN)),
        std=tuple(preprocessor.get("image_std", IMAGENET_STD)),
        arguments=json.dumps({k: v for k, v in config.items() if "label" not in k}, sort_keys=True),
    )


def require_library(library: str, feature: str) -> None:
    """Call before importing timm or transformers."""
    require_extra(library, "encoders", feature, ModelError)
    if "napari" in sys.modules:
        # Triton's LLVM crashes the process once Mesa's OpenGL has loaded another.
        sys.modules.setdefault("triton", None)  # type: ignore[arg-type]


def _from_timm(name: str) -> tuple[Architecture, str]:
    known = f"The encoders are {', '.join(ENCODERS)}."
    require_library("timm", f"{name!r} is no known encoder. {known} Any other")
    import timm

    try:
        published: Any = timm.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError as error:
        raise ModelError(f"{name!r} is no encoder, timm model or file. {known}") from error
    repository = published.hf_hub_id or ""
    return _timm_network(name.partition(".")[0], published.to_dict(), {}), repository


def _timm_network(
    architecture: str, inputs: dict[str, Any], arguments: dict[str, Any]
) -> Architecture:
    side = inputs.get("input_size", [224])[-1]
    if architecture.startswith("vit_") and "dinov2" in architecture:
        # Published for 518 px, which costs six times as much and shows nothing more of a tile.
        side, arguments = 224, arguments | {"img_size": 224}
    return Architecture(
        "timm",
        architecture,
        "pooled",
        side,
        tuple(inputs.get("mean", IMAGENET_MEAN)),
        tuple(inputs.get("std", IMAGENET_STD)),
        json.dumps(arguments, sort_keys=True),
    )
