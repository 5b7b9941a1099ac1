"""Where models are found: the shipped one, and those the user trained."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from napari_splice.errors import ModelError
from napari_splice.files import data_folder
from napari_splice.neural.weights import Weights, WeightsHeader, read_header, read_weights
from napari_splice.vae.codec.compact import CompactCodec
from napari_splice.vae.codec.paper import PaperCodec

SHIPPED_WEIGHTS = Path(__file__).with_name("shipped.safetensors")


def trained_path(name: str) -> Path:
    """Where a finished training is kept, so that the window and `--model` offer it."""
    return data_folder("models") / f"{name}.safetensors"


def trained_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(data_folder("models").glob("[!.]*.safetensors"))}


def find_model(model: str | Path | None) -> Path:
    """The weights of a trained model's name, of a path, or of None or "shipped"."""
    known = {"shipped": SHIPPED_WEIGHTS, **trained_models()}
    path = known.get(str(model or "shipped"), Path(model or "").expanduser())
    if not path.is_file():
        raise ModelError(
            f"There is no model {path}. Give a .safetensors file, or one of: {', '.join(known)}."
        )
    return path


def model_header(model: str | Path | None = None) -> WeightsHeader:
    """What a model is, without loading it."""
    with _opened(find_model(model)) as file:
        return read_header(file, file.name)


def read_model(model: str | Path | None = None) -> bytes:
    model_header(model)  # Another program's weights may be gigabytes.
    with _opened(find_model(model)) as file:
        return file.read()


def installed_weights(digest: str) -> Weights | None:
    """The shipped or trained model that has this digest, if there is one."""
    for path in (SHIPPED_WEIGHTS, *trained_models().values()):
        with suppress(ModelError):
            if model_header(path).digest == digest:
                return read_weights(read_model(path), str(path))
    return None


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise ModelError(f"Cannot read the model {path}: {error.strerror or error}.") from error


def load_codec(model: str | Path | None = None) -> CompactCodec | PaperCodec:
    """The codec of a model, as `find_model` names it. Cached, and safe to share among threads."""
    path = find_model(model)
    return _load(path.resolve(), path.stat().st_mtime_ns)


@lru_cache(maxsize=3)
def _load(path: Path, modified: int) -> CompactCodec | PaperCodec:
    return codec_of(read_weights(read_model(path), str(path)))


def codec_of(weights: Weights) -> CompactCodec | PaperCodec:
    if weights.header.kind not in ("compact", "paper"):
        raise ModelError(f"{weights.name} is no VAE. Choose another model.")
    return (CompactCodec if weights.header.kind == "compact" else PaperCodec)(weights)
