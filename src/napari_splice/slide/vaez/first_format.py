"""The tiles of format 1, in which the VAE draws each with the rim of its neighbours."""

from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_splice.cache import MemoryCache
from napari_splice.errors import StreamError
from napari_splice.neural import Weights, read_weights
from napari_splice.slide.box import Box, Grid
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.source import DamagedTile
from napari_splice.slide.vaez.decoding import Decoder
from napari_splice.slide.vaez.glass import COLOUR_BYTES, decode_first_glass
from napari_splice.slide.vaez.header import GLASS, TILE
from napari_splice.vae.codec.correction import corrected
from napari_splice.vae.codec.pieces import PieceCodec
from napari_splice.vae.compact import HALO, STRIDE

# Each tile needs the rim of its eight neighbours' latents.
_LATENTS = MemoryCache(80_000_000)
_THREE_ROWS = 500_000_000  # Of the latents of a slide that is 100,000 px wide.


def row_by_row() -> AbstractContextManager[None]:
    """Meanwhile, going along whole rows of tiles unpacks each once, and not three times."""
    return _LATENTS.enlarged(_THREE_ROWS)


class FirstDecoder(Decoder):
    def release(self) -> None:
        _LATENTS.forget(self)

    def _glass(self, coded: bytes, cell: Box) -> Pixels:
        return decode_first_glass(coded, cell.width, cell.height)

    def _own_weights(self, stored: bytes, name: str) -> Weights:
        weights = read_weights(stored, name)
        if weights.header.digest != self._reader.header.model:
            raise self._reader.file.unreadable("its model does not fit its header")
        return weights

    def _as_stored(self, installed: Weights) -> Weights:
        return installed

    def _synthesise(self, level: int, column: int, row: int, coded: bytes) -> Pixels:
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
                codec, decode_first_glass(coded[:COLOUR_BYTES], 1, 1).tobytes(), quality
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
