"""The paper's inference: tile the image, keep each patch's latent means, stitch."""

import numpy as np
import torch
from numpy.typing import NDArray

from napari_splice.errors import StreamError
from napari_splice.progress import Progress, silent
from napari_splice.vae.fidelity import Pixels
from napari_splice.vae.limits import PAPER_PATCH as PATCH
from napari_splice.vae.paper import PaperVAE
from napari_splice.vae.stream import DAMAGED, Stream, read_stream, write_stream
from napari_splice.vae.tensors import best_device, pad_to_multiple, to_pixels, to_tensor

_BATCH = 16


class PaperCodec:
    """Stores float32 latents, so the latent size alone decides the ratio."""

    any_ratio = False

    def __init__(self, network: PaperVAE, digest: str) -> None:
        self.digest = digest
        self._device = best_device()
        self._network = network.to(self._device).eval()

    def encode(self, rgb: Pixels, budget: int = 0, progress: Progress = silent) -> bytes:
        """Code an (H, W, 3) image. No `budget` can change its size."""
        padded = pad_to_multiple(rgb, PATCH)
        patches = padded.reshape(len(padded) // PATCH, PATCH, -1, PATCH, 3).swapaxes(1, 2)
        patches = patches.reshape(-1, PATCH, PATCH, 3)
        means = []
        for start in range(0, len(patches), _BATCH):
            progress("Compressing", start, len(patches))
            means.append(self._means(patches[start : start + _BATCH]))
        payload = np.concatenate(means).astype("<f4").tobytes()
        return write_stream(Stream(rgb.shape[0], rgb.shape[1], 0, payload), self.digest)

    @torch.inference_mode()
    def decode(self, data: bytes, progress: Progress = silent) -> Pixels:
        height, width, _, payload = read_stream(data, self.digest)
        rows, columns = -(-height // PATCH), -(-width // PATCH)
        if len(payload) != 4 * rows * columns * self._network.latent_size:
            raise StreamError(DAMAGED)
        latents = np.nan_to_num(np.frombuffer(payload, "<f4").reshape(rows * columns, -1))
        patches = []
        for start in range(0, len(latents), _BATCH):
            progress("Reconstructing", start, len(latents))
            batch = torch.tensor(latents[start : start + _BATCH], device=self._device)
            patches.append(to_pixels(self._network.decode(batch)))
        grid = np.concatenate(patches).reshape(rows, -1, PATCH, PATCH, 3).swapaxes(1, 2)
        return grid.reshape(rows * PATCH, -1, 3)[:height, :width]

    def latent_vectors(self, tiles: Pixels) -> NDArray[np.float32]:
        """For each of the (N, H, W, 3) images, the latent means of its middle patch."""
        top, left = ((side - PATCH) // 2 for side in tiles.shape[1:3])
        return self._means(tiles[:, top : top + PATCH, left : left + PATCH])

    @torch.inference_mode()
    def _means(self, patches: Pixels) -> NDArray[np.float32]:
        return self._network.encode(to_tensor(patches, self._device))[0].cpu().numpy()
