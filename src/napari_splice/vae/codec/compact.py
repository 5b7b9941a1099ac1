"""Images to bytes and back with the compact VAE, in pieces that run side by side."""

import itertools
import math
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from napari_splice.errors import StreamError
from napari_splice.neural import Weights
from napari_splice.progress import Progress, silent
from napari_splice.threads import in_order
from napari_splice.vae.budget import fill_budget, least_quality, reach_fidelity
from napari_splice.vae.codec.correction import (
    CORRECTION_BYTES,
    NO_CORRECTION,
    corrected,
    normal_equations,
    solve_correction,
)
from napari_splice.vae.codec.pieces import PieceCodec, Window, pad_to_multiple
from napari_splice.vae.codec.prior import Latents, Packed
from napari_splice.vae.codec.stream import (
    DAMAGED,
    HEADER_BYTES,
    Stream,
    read_stream,
    write_stream,
)
from napari_splice.vae.compact import GROWTH, HALO, LATENTS, QUALITIES, QUALITY_STEPS, STRIDE
from napari_splice.vae.fidelity import Pixels, psnr

_Result = TypeVar("_Result")

_PIECE = 32, 64  # The most rows and columns of latents. It is part of the stream's format.
_LENGTH = struct.Struct("<I")
_SLACK = 0.08
_SAMPLE_BLOCK = 4
_SAMPLE_SIDE = 6
_SAMPLE_EXCESS = 1.06  # The edges of its blocks cost that much.
_BAND = 5
_FEWEST_BANDS = 4
_LEAST_CORRECTED_BUDGET = 1500


class _Piece(NamedTuple):
    """Latents with their halo, without it, and the latter within the former."""

    outer: Window
    inner: Window
    kept: Window


class CompactCodec:
    any_ratio = True

    def __init__(self, weights: Weights) -> None:
        self.digest = weights.header.digest
        self.pieces = PieceCodec(weights)

    def encode(self, rgb: Pixels, budget: int, progress: Progress = silent) -> bytes:
        """Code an (H, W, 3) image in at most `budget` bytes, or in the fewest if it cannot be."""
        height, width = rgb.shape[:2]
        rgb = pad_to_multiple(rgb, STRIDE)
        features = self._analyse(rgb, progress)
        correction_bytes = CORRECTION_BYTES if budget >= _LEAST_CORRECTED_BUDGET else 0
        room = budget - HEADER_BYTES - 1 - correction_bytes
        quality = QUALITY_STEPS // 2
        if min(features.shape[:2]) >= 1.5 * _SAMPLE_BLOCK * _SAMPLE_SIDE:
            sample = _sample(features)
            share = room * sample.size / features.size * _SAMPLE_EXCESS
            quality, (coded, _) = self._fill(sample, share, quality, progress)
            # From anywhere within the slack to its middle.
            quality += round(
                math.log(max(share * (1 - _SLACK / 2), 1) / max(len(coded), 1)) / GROWTH
            )
        quality, (coded, latents) = self._fill(features, room, quality, progress)
        correction = self._fit_correction(rgb, latents, quality) if correction_bytes else b""
        return self._stream(height, width, quality, correction, coded)

    def encode_faithfully(self, rgb: Pixels, fidelity: float, progress: Progress = silent) -> bytes:
        """Code an (H, W, 3) image so that it keeps a PSNR of `fidelity`, if the network can."""
        padded = pad_to_multiple(rgb, STRIDE)
        features, streams = self._analyse(padded, progress), {}

        def measure(quality: int) -> float:
            coded, latents = self._pack(features, quality, progress)
            correction = self._fit_correction(padded, latents, quality)
            streams[quality] = self._stream(len(rgb), rgb.shape[1], quality, correction, coded)
            decoded = self._synthesise(latents, quality, correction, progress)
            return psnr(rgb, decoded[: len(rgb), : rgb.shape[1]])

        return streams[reach_fidelity(measure, fidelity, least_quality(fidelity, [rgb]))]

    def decode(self, data: bytes, progress: Progress = silent) -> Pixels:
        height, width, quality, payload = read_stream(data, self.digest)
        if not payload or payload[0] not in (0, CORRECTION_BYTES) or len(payload) <= payload[0]:
            raise StreamError(DAMAGED)
        end = 1 + payload[0]
        latents = np.empty((-(-height // STRIDE), -(-width // STRIDE), LATENTS), np.float32)
        payloads = _split(payload[end:], len(_pieces(latents)))

        def unpack(number: int, piece: _Piece) -> None:
            rows, columns, _ = latents[piece.inner].shape
            latents[piece.inner] = self.pieces.unpack(payloads[number], rows, columns, quality)

        _each_piece(unpack, latents, "Decoding", progress)
        correction = payload[1:end] or NO_CORRECTION
        return self._synthesise(latents, quality, correction, progress)[:height, :width]

    def latent_vectors(self, tiles: Pixels) -> NDArray[np.float32]:
        """A row for each of the (N, H, W, 3) images."""
        return self.pieces.pooled_latents(tiles)

    def _stream(
        self, height: int, width: int, quality: int, correction: bytes, coded: bytes
    ) -> bytes:
        payload = bytes([len(correction)]) + correction + coded
        return write_stream(Stream(height, width, quality, payload), self.digest)

    def _synthesise(
        self, latents: Latents, quality: int, correction: bytes, progress: Progress
    ) -> Pixels:
        rgb = np.empty((latents.shape[0] * STRIDE, latents.shape[1] * STRIDE, 3), np.uint8)

        def synthesise(_: int, piece: _Piece) -> None:
            pixels = corrected(self.pieces.synthesise(latents[piece.outer], quality), correction)
            rgb[_in_pixels(piece.inner)] = pixels[_in_pixels(piece.kept)]

        _each_piece(synthesise, latents, "Reconstructing", progress)
        return rgb

    def _pack(self, features: Latents, quality: int, progress: Progress) -> Packed:
        latents = np.empty_like(features)

        def pack(_: int, piece: _Piece) -> bytes:
            packed = self.pieces.pack(features[piece.outer], quality, piece.kept)
            latents[piece.inner] = packed.latents
            return packed.coded

        *others, last = _each_piece(pack, features, "Compressing", progress)
        return Packed(b"".join([*(_LENGTH.pack(len(p)) + p for p in others), last]), latents)

    def _analyse(self, rgb: Pixels, progress: Progress) -> Latents:
        features = np.empty((rgb.shape[0] // STRIDE, rgb.shape[1] // STRIDE, LATENTS), np.float32)

        def analyse(_: int, piece: _Piece) -> None:
            features[piece.inner] = self.pieces.analyse(rgb[_in_pixels(piece.outer)])[piece.kept]

        _each_piece(analyse, features, "Compressing", progress)
        return features

    def _fill(
        self, features: Latents, budget: float, start: int, progress: Progress
    ) -> tuple[int, Packed]:
        fitting: dict[int, Latents] = {}

        def encode(quality: int) -> bytes:
            coded, latents = self._pack(features, quality, progress)
            if len(coded) <= budget or quality == QUALITIES[0]:
                fitting.clear()  # Each that fits is better than the last.
                fitting[quality] = latents
            return coded

        quality, coded = fill_budget(
            encode, budget, QUALITIES, start=start, growth=GROWTH, slack=_SLACK
        )
        return quality, Packed(coded, fitting[quality])

    def _fit_correction(self, rgb: Pixels, latents: Latents, quality: int) -> bytes:
        """Fitted on bands across the image."""
        rows = len(latents)
        bands = [slice(0, rows)]
        if rows > 2 * _BAND * _FEWEST_BANDS:
            count = max(_FEWEST_BANDS, rows // (8 * _BAND))
            tops = ((np.arange(count) + 0.5) * rows / count - _BAND / 2).astype(int)
            bands = [slice(top, top + _BAND) for top in tops]
        # A band's rim lacks its neighbours, and so decodes otherwise than in the whole.
        inner = slice(STRIDE // 2, -STRIDE // 2) if len(bands) > 1 else slice(None)

        def equations(band: slice) -> NDArray[np.float64]:
            decoded = self.pieces.synthesise(latents[band], quality)
            return normal_equations(decoded[inner], rgb[_in_pixels((band,))][inner])

        return solve_correction(
            np.sum(list(in_order(equations, bands, "Compressing", silent)), axis=0)
        )


def _pieces(latents: Latents) -> list[_Piece]:
    def spans(length: int, most: int) -> Iterator[tuple[slice, slice, slice]]:
        count = -(-length // most)
        for start, stop in itertools.pairwise(length * n // count for n in range(count + 1)):
            first = max(start - HALO, 0)
            yield slice(first, stop + HALO), slice(start, stop), slice(start - first, stop - first)

    both = itertools.product(*map(spans, latents.shape, _PIECE))
    return [_Piece(*zip(rows, columns, strict=True)) for rows, columns in both]


def _each_piece(
    work: Callable[[int, _Piece], _Result], latents: Latents, stage: str, progress: Progress
) -> list[_Result]:
    pieces = list(enumerate(_pieces(latents)))
    return list(in_order(lambda numbered: work(*numbered), pieces, stage, progress))


def _split(coded: bytes, count: int) -> list[bytes]:
    """Each piece but the last starts with its length."""
    parts, start = [], 0
    for _ in range(count - 1):
        if start + _LENGTH.size > len(coded):
            raise StreamError(DAMAGED)
        (length,) = _LENGTH.unpack_from(coded, start)
        start += _LENGTH.size + length
        parts.append(coded[start - length : start])
    return [*parts, coded[start:]]


def _in_pixels(window: Window) -> Window:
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
