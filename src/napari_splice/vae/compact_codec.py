"""Images to bytes and back with the compact VAE."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_splice.progress import Progress, silent
from napari_splice.vae.budget import fill_budget
from napari_splice.vae.compact import STRIDE, CompactVAE
from napari_splice.vae.correction import (
    CORRECTION_BYTES,
    NO_CORRECTION,
    Decoded,
    corrected,
    fit_correction,
)
from napari_splice.vae.exact_prior import QUALITIES, QUALITY_STEPS, ExactPrior, Latents, Packed
from napari_splice.vae.fidelity import Pixels
from napari_splice.vae.prior import LATENTS
from napari_splice.vae.stream import HEADER_BYTES, Stream, read_stream, write_stream
from napari_splice.vae.tensors import (
    best_device,
    pad_to_multiple,
    to_array,
    to_tensor,
)
from napari_splice.vae.threads import WORKERS, one_thread, pool

_Window = tuple[slice, ...]

HALO = 5
"""How many latents away a latent can still change a pixel, or a pixel a latent."""
_TILE = 80
_GROWTH = 3.5 / QUALITY_STEPS
_SLACK = 0.06
_SAMPLE_BLOCK = 4
_SAMPLE_SIDE = 6
_BAND = 5
_FEWEST_BANDS = 4
_LEAST_CORRECTED_BUDGET = 1000


class CompactCodec:
    """`encode` and `decode` serve one image.

    Their parts (`analyse`, `pack`, `fit_correction`; `unpack`, `synthesise`) serve images that
    are coded in chunks.
    """

    any_ratio = True

    def __init__(self, network: CompactVAE, digest: str) -> None:
        self.digest = digest
        self._prior = ExactPrior(network)
        self._device = best_device()
        self._network = network.to(self._device).eval()

    def encode(self, rgb: Pixels, budget: int, progress: Progress = silent) -> bytes:
        """Code an (H, W, 3) image in at most `budget` bytes, or in the fewest if it cannot be."""
        features = self.analyse(rgb, progress)
        correction_bytes = CORRECTION_BYTES if budget >= _LEAST_CORRECTED_BUDGET else 0
        room = budget - HEADER_BYTES - 1 - correction_bytes
        quality = QUALITY_STEPS // 2
        if min(features.shape[:2]) >= 1.5 * _SAMPLE_BLOCK * _SAMPLE_SIDE:
            sample = _sample(features)
            quality, _ = self._fill(sample, room * sample.size / features.size, quality, progress)
        quality, (coded, latents) = self._fill(features, room, quality, progress)
        correction = self.fit_correction(rgb, latents, quality) if correction_bytes else b""
        payload = bytes([correction_bytes]) + correction + coded
        return write_stream(Stream(rgb.shape[0], rgb.shape[1], quality, payload), self.digest)

    def decode(self, data: bytes, progress: Progress = silent) -> Pixels:
        height, width, quality, payload = read_stream(data, self.digest)
        end = 1 + payload[0]
        latents = self.unpack(payload[end:], -(-height // STRIDE), -(-width // STRIDE), quality)
        rgb = self.synthesise(latents, quality, payload[1:end] or NO_CORRECTION, progress)
        return rgb[:height, :width]

    def _fill(
        self, features: Latents, budget: float, start: int, progress: Progress
    ) -> tuple[int, Packed]:
        tried: dict[int, Packed] = {}

        def pack(quality: int) -> bytes:
            progress("Compressing", 0, 0)
            tried[quality] = self.pack(features, quality)
            return tried[quality].coded

        quality, _ = fill_budget(pack, budget, QUALITIES, start=start, growth=_GROWTH, slack=_SLACK)
        return quality, tried[quality]

    def analyse(self, rgb: Pixels, progress: Progress = silent) -> Latents:
        """Features of an (H, W, 3) image that serve every quality: one for each 16 × 16 px."""
        rgb = pad_to_multiple(rgb, STRIDE)
        features = np.empty((rgb.shape[0] // STRIDE, rgb.shape[1] // STRIDE, LATENTS), np.float32)

        def fill(outer: _Window, inner: _Window, kept: _Window) -> None:
            features[inner] = self._run(self._network.analyse, rgb[_in_pixels(outer)])[kept]

        _for_each_tile(fill, features, "Compressing", progress)
        return features

    def pack(self, features: Latents, quality: int) -> Packed:
        """Round and entropy-code features at one of `QUALITIES`, with no header."""
        latents = self._run(self._network.adapt, features, quality)
        return self._prior.pack(latents, quality)

    def unpack(self, payload: bytes, rows: int, columns: int, quality: int) -> Latents:
        """The rounded latents, to the last bit the same on any machine."""
        return self._prior.unpack(payload, rows, columns, quality)

    def synthesise(
        self,
        latents: Latents,
        quality: int,
        correction: bytes = NO_CORRECTION,
        progress: Progress = silent,
    ) -> Pixels:
        """The image of `latents`. Those of a chunk need `HALO` of their neighbours' around them."""
        rgb = np.empty((latents.shape[0] * STRIDE, latents.shape[1] * STRIDE, 3), np.uint8)

        def fill(outer: _Window, inner: _Window, kept: _Window) -> None:
            pixels = corrected(self._decoded(latents[outer], quality), correction)
            rgb[_in_pixels(inner)] = pixels[_in_pixels(kept)]

        _for_each_tile(fill, latents, "Reconstructing", progress)
        return rgb

    def fit_correction(self, rgb: Pixels, latents: Latents, quality: int) -> bytes:
        """The correction for an image and its rounded latents, fitted on bands across it."""
        rgb, rows = pad_to_multiple(rgb, STRIDE), len(latents)
        bands = [slice(0, rows)]
        if rows > 2 * _BAND * _FEWEST_BANDS:
            count = max(_FEWEST_BANDS, rows // (8 * _BAND))
            tops = ((np.arange(count) + 0.5) * rows / count - _BAND / 2).astype(int)
            bands = [slice(top, top + _BAND) for top in tops]
        # A band's rim lacks its neighbours, and so decodes otherwise than in the whole.
        inner = slice(STRIDE // 2, -STRIDE // 2) if len(bands) > 1 else slice(None)
        decoded = pool.map(lambda band: self._decoded(latents[band], quality)[inner], bands)
        originals = (rgb[_in_pixels((band,))][inner] for band in bands)
        return fit_correction(list(zip(decoded, originals, strict=True)))

    @torch.inference_mode()
    def pooled_latents(self, tiles: Pixels) -> NDArray[np.float32]:
        """(N, H, W, 3) to (N, 384): each channel's mean, then the logarithm of its deviation."""
        features = self._network.analyse(to_tensor(tiles, self._device))
        deviation, mean = torch.std_mean(features, (2, 3), correction=0)
        return torch.cat([mean, (deviation + 1e-3).log()], 1).cpu().numpy()

    def _decoded(self, latents: Latents, quality: int) -> Decoded:
        return self._run(self._network.synthesise, latents, quality).clip(0, 255)

    @one_thread()
    @torch.inference_mode()
    def _run(self, layers: Callable[..., Tensor], image: NDArray[Any], *quality: int) -> Latents:
        dial = [torch.tensor([steps / QUALITY_STEPS], device=self._device) for steps in quality]
        return to_array(layers(to_tensor(image[None], self._device), *dial))[0]


def _for_each_tile(
    fill: Callable[[_Window, _Window, _Window], None],
    latents: Latents,
    stage: str,
    progress: Progress,
) -> None:
    """Give `fill` each tile with its halo, without it, and the latter within the former."""

    def spans(length: int, fewest: int) -> Iterator[tuple[slice, slice, slice]]:
        edges = np.linspace(0, length, max(-(-length // _TILE), fewest) + 1, dtype=int).tolist()
        for start, stop in itertools.pairwise(edges):
            first = max(start - HALO, 0)
            yield slice(first, stop + HALO), slice(start, stop), slice(start - first, stop - first)

    height, width = latents.shape[:2]
    tiles = list(itertools.product(spans(height, min(WORKERS, height // 16)), spans(width, 1)))
    # A few at a time, so that cancelling is quick.
    for done in range(0, len(tiles), WORKERS):
        progress(stage, done, len(tiles))
        list(pool.map(lambda tile: fill(*zip(*tile, strict=True)), tiles[done : done + WORKERS]))


def _in_pixels(window: _Window) -> _Window:
    return tuple(slice(span.start * STRIDE, span.stop * STRIDE) for span in window)


def _sample(features: Latents) -> Latents:
    """A mosaic of evenly spread blocks, whose size in bytes foretells that of the whole."""
    rows, columns = (
        np.add.outer(
            ((np.arange(_SAMPLE_SIDE) + 0.5) * (length - _SAMPLE_BLOCK) / _SAMPLE_SIDE).astype(int),
            np.arange(_SAMPLE_BLOCK),
        ).ravel()
        for length in features.shape[:2]
    )
    return features[np.ix_(rows, columns)]
