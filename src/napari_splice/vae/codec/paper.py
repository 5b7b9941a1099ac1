"""The paper's inference: tile the image, keep each patch's latent means, stitch."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_splice.errors import StreamError
from napari_splice.neural import LoadedNetwork, Weights
from napari_splice.progress import Progress, silent
from napari_splice.threads import in_order
from napari_splice.vae.codec.pieces import pad_to_multiple
from napari_splice.vae.codec.stream import DAMAGED, Stream, read_stream, write_stream
from napari_splice.vae.fidelity import Pixels
from napari_splice.vae.paper import PATCH, PaperVAE

_BATCH = 8


class PaperCodec:
    """Stores float32 latents, so the latent size alone decides the ratio."""

    any_ratio = False

    def __init__(self, weights: Weights) -> None:
        self.digest = weights.header.digest
        self._network = LoadedNetwork(PaperVAE, weights)
        self._latent_size = self._network.definition.latent_size

    def encode(self, rgb: Pixels, budget: int = 0, progress: Progress = silent) -> bytes:
        """Code an (H, W, 3) image. No `budget` can change its size."""
        padded = pad_to_multiple(rgb, PATCH)
        patches = padded.reshape(len(padded) // PATCH, PATCH, -1, PATCH, 3).swapaxes(1, 2)
        patches = patches.reshape(-1, PATCH, PATCH, 3)
        means = _in_batches(self._means, patches, "Compressing", progress)
        payload = means.astype("<f4").tobytes()
        return write_stream(Stream(rgb.shape[0], rgb.shape[1], 0, payload), self.digest)

    def decode(self, data: bytes, progress: Progress = silent) -> Pixels:
        height, width, _, payload = read_stream(data, self.digest)
        rows, columns = -(-height // PATCH), -(-width // PATCH)
        if len(payload) != 4 * rows * columns * self._latent_size:
            raise StreamError(DAMAGED)
        latents = np.nan_to_num(np.frombuffer(payload, "<f4").reshape(rows * columns, -1))
        patches = _in_batches(self._patches, latents, "Reconstructing", progress)
        grid = patches.reshape(rows, -1, PATCH, PATCH, 3).swapaxes(1, 2)
        return grid.reshape(rows * PATCH, -1, 3)[:height, :width]

    def latent_vectors(self, tiles: Pixels) -> NDArray[np.float32]:
        """For each of the (N, H, W, 3) images, the latent means of its middle patch."""
        top, left = ((side - PATCH) // 2 for side in tiles.shape[1:3])
        return self._means(tiles[:, top : top + PATCH, left : left + PATCH])

    def _means(self, patches: Pixels) -> NDArray[np.float32]:
        encoded = self._network.run(PaperVAE.encode, patches.transpose(0, 3, 1, 2))
        return encoded[:, : self._latent_size]

    def _patches(self, latents: NDArray[np.float32]) -> Pixels:
        planes = np.nan_to_num(self._network.run(PaperVAE.decode, latents))
        return np.rint(planes.clip(0, 255)).astype(np.uint8).transpose(0, 2, 3, 1)


def _in_batches(
    work: Callable[[Any], NDArray[Any]], items: NDArray[Any], stage: str, progress: Progress
) -> NDArray[Any]:
    batches = np.split(items, range(_BATCH, len(items), _BATCH))
    return np.concatenate(list(in_order(work, batches, stage, progress)))
