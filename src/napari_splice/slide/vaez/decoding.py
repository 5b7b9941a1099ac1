"""From the tiles of a `.vaez` file to pixels."""

import threading
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from napari_splice.cache import MemoryCache
from napari_splice.errors import ModelError, SlideError, StreamError
from napari_splice.neural import Weights, read_weights
from napari_splice.slide.box import Box, Grid
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.source import DamagedTile
from napari_splice.slide.vaez.container import Reader
from napari_splice.slide.vaez.glass import COLOUR_BYTES, decode_glass
from napari_splice.slide.vaez.header import GLASS, TILE, VAE_LEVELS
from napari_splice.vae.catalogue import installed_weights
from napari_splice.vae.codec.correction import CORRECTION_BYTES, corrected
from napari_splice.vae.codec.pieces import PieceCodec
from napari_splice.vae.compact import HALO, STRIDE

# Each tile needs the rim of its eight neighbours' latents.
_LATENTS = MemoryCache(80_000_000)
_THREE_ROWS = 500_000_000  # Of the latents of a slide that is 100,000 px wide.


def row_by_row() -> AbstractContextManager[None]:
    """Meanwhile, going along whole rows of tiles unpacks each once, and not three times."""
    return _LATENTS.enlarged(_THREE_ROWS)


class Decoder:
    """Thread-safe. The network is loaded for the first tile that needs it."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._lock = threading.Lock()
        self._codec: PieceCodec | None = None

    def load(self) -> PieceCodec:
        with self._lock:
            if self._codec is None:
                self._codec = self._own_codec()
            return self._codec

    def release(self) -> None:
        _LATENTS.forget(self)

    def tile(self, level: int, column: int, row: int, shrink: int) -> Pixels:
        kind, coded = self._reader.tile(level, column, row)
        cell = self._reader.grids[level].cell(column, row)
        if kind == GLASS:
            return decode_glass(coded, cell.width, cell.height)
        if level >= VAE_LEVELS:
            return _decode_jpeg(coded, cell)
        return self._synthesise(level, column, row)

    def _own_codec(self) -> PieceCodec:
        file, header = self._reader.file, self._reader.header
        try:
            weights = self._weights()
            codec = PieceCodec(weights)
        except ModelError as error:
            raise SlideError(str(error)) from error
        lengths = [len(tuning.correction) for tuning in header.tunings]
        expected = [CORRECTION_BYTES] * min(VAE_LEVELS, len(self._reader.grids))
        if (weights.header.digest, lengths) != (header.model, expected):
            raise file.unreadable("its model does not fit its header")
        return codec

    def _weights(self) -> Weights:
        try:
            return read_weights(
                self._reader.weights(), f"The model inside {self._reader.file.name}"
            )
        except ModelError:
            if (installed := installed_weights(self._reader.header.model)) is None:
                raise
            return installed

    def _synthesise(self, level: int, column: int, row: int) -> Pixels:
        codec, (quality, correction) = self.load(), self._reader.header.tunings[level]
        grid = _latent_grid(self._reader.grids[level])
        cell = grid.cell(column, row)
        window = cell.grown(HALO, grid.extent)
        own = self._latents(level, cell)
        # The tile's own edge stands in for a damaged neighbour.
        above, left = cell.y - window.y, cell.x - window.x
        margins = (above, window.bottom - cell.bottom), (left, window.right - cell.right), (0, 0)
        latents = np.pad(own, margins, "edge")
        # Threads on neighbouring tiles go opposite ways, so that neither waits for the other.
        for other in grid.cells(window)[:: 1 if (column + row) % 2 else -1]:
            try:
                found = self._latents(level, other)
            except DamagedTile:
                continue
            shared = other.intersection(window) or other
            latents[shared.within(window)] = found[shared.within(other)]
        pixels = corrected(codec.synthesise(latents, quality), correction)
        return pixels[cell.scaled(STRIDE).within(window.scaled(STRIDE))]

    def _latents(self, level: int, cell: Box) -> NDArray[Any]:
        codec, quality = self.load(), self._reader.header.tunings[level].quality
        column, row = cell.x * STRIDE // TILE, cell.y * STRIDE // TILE
        kind, coded = self._reader.tile(level, column, row)
        if kind == GLASS:
            latent = _flat_latent(
                codec, decode_glass(coded[:COLOUR_BYTES], 1, 1).tobytes(), quality
            )
            return np.broadcast_to(latent, (cell.height, cell.width, len(latent)))
        try:
            return _LATENTS.get_or_make(
                (self, level, column, row),
                lambda: codec.unpack(coded, cell.height, cell.width, quality),
            )
        except StreamError as error:
            raise DamagedTile from error


def _latent_grid(grid: Grid) -> Grid:
    """The same tiles, counted in latents."""
    return Grid(*(-(-side // STRIDE) for side in grid))


@lru_cache(maxsize=256)
def _flat_latent(codec: PieceCodec, colour: bytes, quality: int) -> NDArray[np.float32]:
    return codec.flat_latent(colour, quality).copy()


def _decode_jpeg(coded: bytes, cell: Box) -> Pixels:
    try:
        if simplejpeg.decode_jpeg_header(coded)[:2] != (cell.height, cell.width):
            raise DamagedTile
        return simplejpeg.decode_jpeg(coded)
    except ValueError as error:
        raise DamagedTile from error
