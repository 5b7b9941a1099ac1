"""The encoder that ships: a small convolutional network for tiles of 128 px."""

from pathlib import Path

from napari_splice.embedding.encoders.base import Encoder, TileEncoder
from napari_splice.embedding.recipe import Architecture
from napari_splice.errors import ModelError
from napari_splice.files import data_folder
from napari_splice.neural import Layers, LoadedNetwork, Tensor, read_weights
from napari_splice.neural.weights import read_header
from napari_splice.threads import thread_count

KIND = "tissue-cnn"
FEATURES = 256
LOWER_POWERS = (2, 4)
"""It is trained on tiles, and on tiles this many times as wide."""
_HIDDEN = 512
_CHANNELS = (32, 64, 128, 192)
_WIDEST = 384


class TissueCNN:
    """Four stages, at 1/4 to 1/32 of the tile. A perceptron reads the mean of each."""

    def __init__(self, layers: Layers) -> None:
        self._layers = layers
        self._downs = [layers.conv("down.0", 3, _CHANNELS[0], 6, 4, 1)] + [
            layers.conv(f"down.{stage}", _CHANNELS[stage - 1], _CHANNELS[stage], 3, 2)
            for stage in (1, 2, 3)
        ]
        self._residuals = [layers.conv(f"residual.{n}", c, c, 3) for n, c in enumerate(_CHANNELS)]
        self._widen = layers.conv("widen", _CHANNELS[-1], _WIDEST)
        self._means = [
            layers.linear(f"mean.{n}", c, _HIDDEN) for n, c in enumerate((*_CHANNELS[:-1], _WIDEST))
        ]
        self._head = layers.linear("head", _HIDDEN, FEATURES)

    def maps(self, images: Tensor, stages: int = len(_CHANNELS)) -> list[Tensor]:
        """The features of each of the first `stages`."""
        relu, maps = self._layers.relu, []
        for down, residual in zip(self._downs[:stages], self._residuals, strict=False):
            images = relu(down(images))
            images = relu(residual(images) + images)
            maps.append(images)
        return maps

    def encode(self, images: Tensor) -> Tensor:
        relu, maps = self._layers.relu, self.maps(images)
        maps[-1] = relu(self._widen(maps[-1]))
        first, *others = (
            linear(self._layers.mean_pool(features))
            for linear, features in zip(self._means, maps, strict=True)
        )
        return self._head(relu(sum(others, first)))


def cnn_encoder(network: Architecture, file: Path) -> Encoder:
    """On the CPU always: a slide takes less time there than importing torch would."""
    loaded = LoadedNetwork(TissueCNN, read_weights(file.read_bytes(), str(file)), "cpu")
    return TileEncoder(
        network,
        lambda batch: loaded.run(TissueCNN.encode, batch),
        "float32 on the CPU",
        batch=8,
        threads=thread_count(),
    )


def is_cnn_weights(file: Path) -> bool:
    try:
        with file.open("rb") as opened:
            return read_header(opened, str(file)).kind == KIND
    except (ModelError, OSError):
        return False


def trained_encoder_path(name: str) -> Path:
    """Where a finished training is kept, so that the window and `--encoder` offer it."""
    return data_folder("encoders") / f"{name}.safetensors"


def trained_encoders() -> dict[str, Path]:
    return {path.stem: path for path in sorted(data_folder("encoders").glob("[!.]*.safetensors"))}
