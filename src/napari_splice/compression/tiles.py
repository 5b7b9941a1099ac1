"""Coding the tiles of a slide's level, each on its own."""

from functools import cache
from typing import NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from napari_splice.compression.measuring import TissueArea, TissueError
from napari_splice.slide import Box, Slide
from napari_splice.slide.vaez.glass import encode_glass, split_off_glass
from napari_splice.slide.vaez.header import (
    COARSEST_VAE_LEVEL,
    CODED,
    GLASS,
    TILE_START,
    WAVELETS,
    Tuning,
    level_grid,
)
from napari_splice.slide.vaez.wavelets import decode_wavelets, encode_wavelets
from napari_splice.vae import Pixels
from napari_splice.vae.budget import reach_fidelity
from napari_splice.vae.codec.correction import Decoded, corrected
from napari_splice.vae.codec.pieces import PieceCodec
from napari_splice.vae.codec.prior import Latents, Packed
from napari_splice.vae.compact import STRIDE

_JPEG_QUALITY = 85
_SPOT = 8  # The side, in latents, of the part of a tile that is always decoded and measured.
_SPOT_RIM = 2
_WAVELET_TRIES = 5
_OVERSHOOT = 0.3


class Analysed(NamedTuple):
    """The `part` of a tile that needs the VAE, with features that serve every quality."""

    cell: Box
    part: Box
    pixels: Pixels
    features: Latents
    glass: bytes
    """The rest of the tile, coded."""

    def tissue(self, area: TissueArea) -> NDArray[np.bool_]:
        """For level 0. All of the part, if the mask has overlooked whatever is there."""
        x, y, width, height = self.part
        mask = area.mask(Box(self.cell.x + x, self.cell.y + y, width, height))
        return mask | (not mask.any())


Prepared = bytes | Analysed


class TileCoder:
    """Thread-safe. Cells are in the pixels of the level."""

    def __init__(self, slide: Slide, codec: PieceCodec, downsample: int) -> None:
        self.grid = level_grid(slide.size, downsample)
        self.cells = self.grid.cells(self.grid.extent)
        self.downsample = downsample
        self.slide, self._codec = slide, codec
        self._sampled: dict[Box, Prepared] = {}

    def code(self, cell: Box, quality: int) -> bytes:
        return self.finish(self.prepare(cell), quality)

    def sample(self, cell: Box) -> Prepared:
        """As `prepare`, but the work is kept for when the tile's turn comes."""
        tile = self._sampled[cell] = self.prepare(cell)
        return tile

    def prepare(self, cell: Box) -> Prepared:
        """All of the work that does not depend on the quality, which may be all of it."""
        if (sampled := self._sampled.pop(cell, None)) is not None:
            return sampled
        pixels = self.read(cell)
        if glass := encode_glass(pixels):
            return GLASS + glass
        if self.downsample > COARSEST_VAE_LEVEL:
            return CODED + simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), _JPEG_QUALITY)
        part, glass = split_off_glass(pixels)
        pixels = np.ascontiguousarray(pixels[part.y : part.bottom, part.x : part.right])
        return Analysed(cell, part, pixels, self._codec.analyse(pixels), glass)

    def read(self, cell: Box) -> Pixels:
        return self.slide.read(*cell.scaled(self.downsample), downsample=self.downsample)

    def finish(self, tile: Prepared, quality: int) -> bytes:
        return tile if isinstance(tile, bytes) else self.pack(tile, quality).coded

    def pack(self, tile: Analysed, quality: int) -> Packed:
        coded, latents = self._codec.pack(tile.features, quality)
        start = TILE_START.pack(quality, *tile.part, len(tile.glass))
        return Packed(CODED + start + tile.glass + coded, latents)

    def decoded(self, tile: Analysed, quality: int) -> Decoded:
        """What comes back of a tile, before its correction."""
        decoded = self._codec.synthesise(self.pack(tile, quality).latents, quality)
        return decoded[: tile.part.height, : tile.part.width]

    def draw(self, latents: Latents, tuning: Tuning) -> Pixels:
        return corrected(self._codec.synthesise(latents, tuning.quality), tuning.correction)


class WatchedCoder:
    """Codes level 0, and gives a tile a higher quality if it would fall below `floor` dB.

    Decoding every tile would take as long as coding it. So each is tried where it has most
    detail, and only one that fails there is measured whole. If the VAE cannot reach the floor at
    any quality, JPEG 2000 takes the tile.
    """

    def __init__(
        self, coder: TileCoder, tissue: TissueArea, tuning: Tuning, floor: float | None
    ) -> None:
        self.at_spot: dict[Box, float] = {}
        """Each tile's PSNR where it was tried, at the slide's own quality."""
        self._coder, self._tissue, self._tuning, self._floor = coder, tissue, tuning, floor

    def code(self, cell: Box) -> bytes:
        tile, usual = self._coder.prepare(cell), self._tuning.quality
        if isinstance(tile, bytes):
            return tile
        mask = tile.tissue(self._tissue)
        whole = Box(0, 0, *tile.features.shape[1::-1])
        packed = {usual: self._coder.pack(tile, usual)}

        @cache
        def measure(quality: int, part: Box = whole) -> float:
            if quality not in packed:
                packed[quality] = self._coder.pack(tile, quality)
            window = part.grown(_SPOT_RIM, whole)
            latents = packed[quality].latents[window.within(whole)]
            drawn = self._coder.draw(latents, self._tuning._replace(quality=quality))
            drawn = drawn[part.scaled(STRIDE).within(window.scaled(STRIDE))]
            at = part.scaled(STRIDE).within(whole)
            height, width = mask[at].shape
            return TissueError.of(tile.pixels[at], drawn[:height, :width], mask[at]).psnr

        self.at_spot[cell] = measure(usual, _busiest_spot(tile.pixels, mask, whole))
        if self._floor is None or self.at_spot[cell] >= self._floor:
            return packed[usual].coded
        quality = reach_fidelity(measure, self._floor, usual)
        if measure(quality) >= self._floor:
            return packed[quality].coded
        return WAVELETS + self._in_wavelets(tile, mask, self._floor)

    def _in_wavelets(self, tile: Analysed, mask: NDArray[np.bool_], floor: float) -> bytes:
        pixels, aim = self._coder.read(tile.cell), floor + _OVERSHOOT
        for _ in range(_WAVELET_TRIES):
            coded = encode_wavelets(pixels, aim)
            copy = decode_wavelets(coded, *tile.cell[2:])
            part = copy[tile.part.y : tile.part.bottom, tile.part.x : tile.part.right]
            if (short := floor - TissueError.of(tile.pixels, part, mask).psnr) <= 0:
                break
            aim += short + _OVERSHOOT
        return coded


def _busiest_spot(pixels: Pixels, mask: NDArray[np.bool_], whole: Box) -> Box:
    """The latents under which the tissue has most fine detail."""
    import cv2

    detail = np.square(cv2.Laplacian(pixels[..., 1], cv2.CV_32F)) + 1
    by_latent = cv2.resize(detail * mask, whole[2:], interpolation=cv2.INTER_AREA)
    width, height = (min(side, _SPOT) for side in whole[2:])
    sums = cv2.blur(by_latent, (width, height), anchor=(0, 0))
    inside = sums[: whole.height - height + 1, : whole.width - width + 1]
    x, y = cv2.minMaxLoc(inside)[3]
    return Box(x, y, width, height)
