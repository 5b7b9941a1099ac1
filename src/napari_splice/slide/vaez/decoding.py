"""From the tiles of a `.vaez` file to pixels."""

import threading

import simplejpeg

from napari_splice.errors import ModelError, SlideError, StreamError
from napari_splice.neural import Weights
from napari_splice.slide.box import Box
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.source import DamagedTile
from napari_splice.slide.vaez.container import Reader
from napari_splice.slide.vaez.glass import decode_glass
from napari_splice.slide.vaez.header import COARSEST_VAE_LEVEL, GLASS, TILE_START, WAVELETS
from napari_splice.slide.vaez.model import coarsened, unpack_decoder
from napari_splice.slide.vaez.wavelets import decode_wavelets
from napari_splice.vae.catalogue import installed_weights
from napari_splice.vae.codec.correction import CORRECTION_BYTES, corrected
from napari_splice.vae.codec.pieces import PieceCodec
from napari_splice.vae.compact import QUALITIES, STRIDE


class Decoder:
    """Thread-safe. The network is loaded for the first tile that needs it."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._vae_levels = sum(down <= COARSEST_VAE_LEVEL for down in reader.header.downsamples)
        self._lock = threading.Lock()
        self._codec: PieceCodec | None = None

    def load(self) -> PieceCodec:
        with self._lock:
            if self._codec is None:
                self._codec = self._own_codec()
            return self._codec

    def warm_up(self) -> None:
        self.load().warm_up()

    def release(self) -> None:
        """Nothing is kept from one tile to the next."""

    def tile(self, level: int, column: int, row: int, shrink: int) -> Pixels:
        kind, coded = self._reader.tile(level, column, row)
        cell = self._reader.grids[level].cell(column, row)
        if kind == GLASS:
            return self._glass(coded, cell)
        if kind == WAVELETS:
            return decode_wavelets(coded, cell.width, cell.height)
        if level >= self._vae_levels:
            return _decode_jpeg(coded, cell)
        return self._synthesise(level, column, row, coded)

    def _own_codec(self) -> PieceCodec:
        lengths = [len(tuning.correction) for tuning in self._reader.header.tunings]
        if lengths != [CORRECTION_BYTES] * self._vae_levels:
            raise self._reader.file.unreadable("its model does not fit its header")
        try:
            return PieceCodec(self._weights())
        except ModelError as error:
            raise SlideError(str(error)) from error

    def _weights(self) -> Weights:
        name = f"The model inside {self._reader.file.name}"
        try:
            return self._own_weights(self._reader.weights(), name)
        except ModelError:
            if (installed := installed_weights(self._reader.header.model)) is None:
                raise
            return self._as_stored(installed)

    def _own_weights(self, stored: bytes, name: str) -> Weights:
        return unpack_decoder(stored, name)

    def _as_stored(self, installed: Weights) -> Weights:
        return coarsened(installed)

    def _glass(self, coded: bytes, cell: Box) -> Pixels:
        return decode_glass(coded, cell.width, cell.height)

    def _synthesise(self, level: int, column: int, row: int, coded: bytes) -> Pixels:
        codec, (_, _, width, height) = self.load(), self._reader.grids[level].cell(column, row)
        if len(coded) < TILE_START.size:
            raise DamagedTile
        quality, *corner_and_size, glass_bytes = TILE_START.unpack_from(coded)
        part, whole, end = (
            Box(*corner_and_size),
            Box(0, 0, width, height),
            TILE_START.size + glass_bytes,
        )
        if quality not in QUALITIES or part.intersection(whole) != part:
            raise DamagedTile
        rows, columns = -(-part.height // STRIDE), -(-part.width // STRIDE)
        try:
            latents = codec.unpack(coded[end:], rows, columns, quality)
        except StreamError as error:
            raise DamagedTile from error
        correction = self._reader.header.tunings[level].correction
        drawn = corrected(codec.synthesise(latents, quality), correction)
        drawn = drawn[: part.height, : part.width]
        if part == whole:
            return drawn
        pixels = decode_glass(coded[TILE_START.size : end], width, height)
        pixels[part.within(whole)] = drawn
        return pixels


def _decode_jpeg(coded: bytes, cell: Box) -> Pixels:
    try:
        if simplejpeg.decode_jpeg_header(coded)[:2] != (cell.height, cell.width):
            raise DamagedTile
        return simplejpeg.decode_jpeg(coded)
    except ValueError as error:
        raise DamagedTile from error
