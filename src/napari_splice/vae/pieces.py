"""The compact VAE on one piece of an image, on the calling thread."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_splice.vae.compact import CompactVAE
from napari_splice.vae.correction import Decoded
from napari_splice.vae.exact_prior import ExactPrior, Latents, Packed
from napari_splice.vae.fidelity import Pixels
from napari_splice.vae.limits import HALO, QUALITY_STEPS, STRIDE
from napari_splice.vae.tensors import best_device, pad_to_multiple, to_array, to_tensor
from napari_splice.vae.threads import one_thread

Window = tuple[slice, ...]


class PieceCodec:
    """Pieces join without a seam if each is run with `HALO` latents of its surroundings."""

    def __init__(self, network: CompactVAE) -> None:
        self._prior = ExactPrior(network)
        self._device = best_device()
        self._network = network.to(self._device).eval()

    def analyse(self, rgb: Pixels) -> Latents:
        """Features of an (H, W, 3) image that serve every quality: one for each 16 × 16 px."""
        return self._run(self._network.analyse, pad_to_multiple(rgb, STRIDE))

    def pack(self, features: Latents, quality: int, kept: Window = ()) -> Packed:
        """Round and entropy-code the `kept` features at one of `QUALITIES`, with no header."""
        return self._prior.pack(self._run(self._network.adapt, features, quality)[kept], quality)

    def unpack(self, payload: bytes, rows: int, columns: int, quality: int) -> Latents:
        """The rounded latents, to the last bit the same on any machine."""
        return self._prior.unpack(payload, rows, columns, quality)

    def synthesise(self, latents: Latents, quality: int) -> Decoded:
        decoded = np.ascontiguousarray(self._run(self._network.synthesise, latents, quality))
        return decoded.clip(0, 255, out=decoded)

    def flat_latent(self, colour: bytes, quality: int) -> NDArray[np.float32]:
        """The latent vector within an area of one RGB colour."""
        side = (2 * HALO + 1) * STRIDE
        features = self.analyse(np.tile(np.frombuffer(colour, np.uint8), (side, side, 1)))
        return self._run(self._network.adapt, features, quality)[HALO, HALO]

    @one_thread()
    @torch.inference_mode()
    def pooled_latents(self, tiles: Pixels) -> NDArray[np.float32]:
        """(N, H, W, 3) to (N, 384): each channel's mean, then the logarithm of its deviation."""
        features = self._network.analyse(to_tensor(tiles, self._device))
        deviation, mean = torch.std_mean(features, (2, 3), correction=0)
        return torch.cat([mean, (deviation + 1e-3).log()], 1).cpu().numpy()

    @one_thread()
    @torch.inference_mode()
    def _run(self, layers: Callable[..., Tensor], image: NDArray[Any], *quality: int) -> Latents:
        dial = [torch.tensor([steps / QUALITY_STEPS], device=self._device) for steps in quality]
        return to_array(layers(to_tensor(image[None], self._device), *dial))[0]
