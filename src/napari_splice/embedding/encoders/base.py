"""The two ways in which a network sees a patch: tile by tile, or whole."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from napari_splice.embedding.recipe import Architecture
from napari_splice.slide import Box

Rgb = NDArray[np.uint8]
Floats = NDArray[np.float32]
Pulse = Callable[[], None]
"""Called between steps, so that the caller can cancel by raising."""

_SMALLEST_FIELD = 64


def resized(image: Rgb, width: int, height: int) -> Rgb:
    if image.shape[:2] == (height, width):
        return image
    return np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC))


def normalised(image: Rgb, network: Architecture) -> Floats:
    """An (H, W, 3) image as the (3, H, W) input of the network."""
    import cv2

    mean, std = np.array([network.mean, network.std], np.float32)[..., None, None] * 255
    planes = np.array(cv2.split(image), np.float32)  # Far quicker than numpy's transposing.
    planes -= mean
    planes /= std
    return planes


class Encoder(ABC):
    """Turns pixels into vectors. Several threads may use it at once."""

    network: Architecture
    runs_as: str
    """Precision and device, in words."""

    @abstractmethod
    def encode_tiles(self, tiles: Sequence[Rgb], pulse: Pulse = lambda: None) -> Floats:
        """A row for each image, which does not depend on the others."""

    def encode_patch(self, image: Rgb, tiles: Sequence[Box], pulse: Pulse) -> tuple[Floats, Floats]:
        """The vector of the part of `image` that the boxes cover, and a row for each box."""
        vectors = self.encode_tiles([image[y : y + h, x : x + w] for x, y, w, h in tiles], pulse)
        return vectors.mean(axis=0), vectors


class TileEncoder(Encoder):
    """`run` takes a (tiles, 3, side, side) batch; `threads` batches run side by side."""

    def __init__(
        self,
        network: Architecture,
        run: Callable[[Floats], Floats],
        runs_as: str,
        *,
        batch: int = 1,
        threads: int = 1,
    ) -> None:
        self.network, self.runs_as = network, runs_as
        self._run, self._batch, self._threads = run, batch, threads

    def encode_tiles(self, tiles: Sequence[Rgb], pulse: Pulse = lambda: None) -> Floats:
        batches = [tiles[i : i + self._batch] for i in range(0, len(tiles), self._batch)]
        rows = []
        pool = ThreadPoolExecutor(self._threads)
        try:
            for vectors in pool.map(self._encode, batches):
                rows.append(vectors)
                pulse()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return np.concatenate(rows) if rows else np.empty((0, 0), np.float32)

    def _encode(self, tiles: Sequence[Rgb]) -> Floats:
        side = self.network.side
        return self._run(
            np.stack([normalised(resized(t, side, side), self.network) for t in tiles])
        )


class FieldEncoder(Encoder):
    """`run` turns a batch of one image, of any size, into its map of features."""

    def __init__(
        self, network: Architecture, run: Callable[[Floats], Floats], runs_as: str
    ) -> None:
        self.network, self.runs_as, self._run = network, runs_as, run

    def encode_tiles(self, tiles: Sequence[Rgb], pulse: Pulse = lambda: None) -> Floats:
        return np.array([self._map(tile, pulse).mean(axis=(1, 2)) for tile in tiles], np.float32)

    def encode_patch(self, image: Rgb, tiles: Sequence[Box], pulse: Pulse) -> tuple[Floats, Floats]:
        features = self._map(image, pulse)
        down, across = np.divide(features.shape[1:], image.shape[:2])
        covered = np.zeros(features.shape[1:], bool)
        vectors = []
        for x, y, width, height in tiles:
            cells = np.s_[
                round(y * down) : round((y + height) * down),
                round(x * across) : round((x + width) * across),
            ]
            covered[cells] = True
            vectors.append(features[:, *cells].mean(axis=(1, 2)))
        return features[:, covered].mean(axis=1), np.stack(vectors)

    def _map(self, image: Rgb, pulse: Pulse) -> Floats:
        height, width = (max(side, _SMALLEST_FIELD) for side in image.shape[:2])
        features = self._run(normalised(resized(image, width, height), self.network)[None])[0]
        pulse()
        return features
