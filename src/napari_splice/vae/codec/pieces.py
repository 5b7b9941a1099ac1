"""The compact VAE on one piece of an image, on the calling thread."""

import numpy as np
from numpy.typing import NDArray

from napari_splice.neural import LoadedNetwork, Weights
from napari_splice.vae.codec.correction import NO_CORRECTION, Decoded, corrected
from napari_splice.vae.codec.prior import ExactPrior, Latents, Packed, shares_of
from napari_splice.vae.compact import HALO, LATENTS, STRIDE, CompactVAE
from napari_splice.vae.fidelity import Pixels

Window = tuple[slice, ...]


class PieceCodec:
    """Pieces join without a seam if each is run with `HALO` latents of its surroundings."""

    def __init__(self, weights: Weights) -> None:
        self._network = LoadedNetwork(CompactVAE, weights)
        self._prior = ExactPrior(self._network.definition)

    def analyse(self, rgb: Pixels) -> Latents:
        """Features of an (H, W, 3) image that serve every quality: one for each 16 × 16 px."""
        planes = _planes(pad_to_multiple(rgb, STRIDE))
        return self._network.run(CompactVAE.analyse, planes)[0].transpose(1, 2, 0)

    def pack(self, features: Latents, quality: int, kept: Window = ()) -> Packed:
        """Round and entropy-code the `kept` features at one of `QUALITIES`, with no header."""
        return self._prior.pack(self._adapt(features, quality)[kept], quality)

    def unpack(self, payload: bytes, rows: int, columns: int, quality: int) -> Latents:
        """The rounded latents, to the last bit the same on any machine."""
        return self._prior.unpack(payload, rows, columns, quality)

    def synthesise(self, latents: Latents, quality: int) -> Decoded:
        planes = self._network.run(CompactVAE.synthesise, _planes(latents), shares_of(quality))[0]
        return planes.clip(0, 255, out=planes).transpose(1, 2, 0)

    def warm_up(self) -> None:
        """Build now what the first decoding would wait for."""
        latents = self._prior.pack(np.zeros((1, 1, LATENTS), np.float32), 0).latents
        corrected(self.synthesise(latents, 0), NO_CORRECTION)

    def flat_latent(self, colour: bytes, quality: int) -> NDArray[np.float32]:
        """The latent vector within an area of one RGB colour."""
        side = (2 * HALO + 1) * STRIDE
        features = self.analyse(np.tile(np.frombuffer(colour, np.uint8), (side, side, 1)))
        return self._adapt(features, quality)[HALO, HALO]

    def pooled_latents(self, tiles: Pixels) -> NDArray[np.float32]:
        """(N, H, W, 3) to (N, 384): each channel's mean, then the logarithm of its deviation."""
        features = self._network.run(CompactVAE.analyse, tiles.transpose(0, 3, 1, 2))
        return np.hstack([features.mean((2, 3)), np.log(features.std((2, 3)) + 1e-3)])

    def _adapt(self, features: Latents, quality: int) -> Latents:
        adapted = self._network.run(CompactVAE.adapt, _planes(features), shares_of(quality))
        return adapted[0].transpose(1, 2, 0)


def pad_to_multiple(rgb: Pixels, multiple: int) -> Pixels:
    """Repeat the last row and column of an (H, W, 3) image."""
    missing = [(0, -side % multiple) for side in rgb.shape[:2]]
    return np.pad(rgb, [*missing, (0, 0)], mode="edge") if np.any(missing) else rgb


def _planes(image: Pixels | Latents) -> NDArray[np.generic]:
    return image.transpose(2, 0, 1)[None]
