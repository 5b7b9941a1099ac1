"""Coding the tiles of one level of a slide."""

from typing import NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from napari_splice.slide import Box, Slide
from napari_splice.slide.readers.source import Grid
from napari_splice.slide.vaez.glass import encode_glass
from napari_splice.slide.vaez.header import CODED, GLASS, STEP, VAE_LEVELS
from napari_splice.vae import Pixels
from napari_splice.vae.codec.correction import normal_equations
from napari_splice.vae.codec.pieces import PieceCodec, Window
from napari_splice.vae.codec.prior import Latents
from napari_splice.vae.compact import HALO, STRIDE

_JPEG_QUALITY = 85


class Analysed(NamedTuple):
    """A tile, and the features of it and its surroundings, of which `kept` are its own."""

    pixels: Pixels
    features: Latents
    kept: Window


class TileCoder:
    """Thread-safe. Cells are in the pixels of the level."""

    def __init__(self, slide: Slide, codec: PieceCodec, level: int, grid: Grid) -> None:
        self.cells = grid.cells(grid.extent)
        self.downsample = STEP**level
        self._slide, self._codec, self._level, self._grid = slide, codec, level, grid

    def prepare(self, cell: Box) -> bytes | Analysed:
        """All of the work that does not depend on the quality, which may be all of it."""
        pixels = self._read(cell)
        if glass := encode_glass(pixels):
            return GLASS + glass
        if self._level >= VAE_LEVELS:
            return CODED + simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), _JPEG_QUALITY)
        window = cell.grown(HALO * STRIDE, self._grid.extent)
        kept = tuple(slice(s.start // STRIDE, -(-s.stop // STRIDE)) for s in cell.within(window))
        return Analysed(pixels, self._codec.analyse(self._read(window)), kept)

    def finish(self, tile: bytes | Analysed, quality: int) -> bytes:
        if isinstance(tile, bytes):
            return tile
        return CODED + self._codec.pack(tile.features, quality, tile.kept).coded

    def equations(self, tile: Analysed, quality: int) -> NDArray[np.float64]:
        """What a tile says of the colour correction."""
        latents = self._codec.pack(tile.features, quality, tile.kept).latents
        height, width = tile.pixels.shape[:2]
        decoded = self._codec.synthesise(latents, quality)[:height, :width]
        # The rim lacks its neighbours here.
        rim = min(STRIDE, min(height, width) // 4)
        inner = np.s_[rim : height - rim, rim : width - rim]
        return normal_equations(np.ascontiguousarray(decoded[inner]), tile.pixels[inner])

    def _read(self, box: Box) -> Pixels:
        return self._slide.read(*box.scaled(self.downsample), downsample=self.downsample)
