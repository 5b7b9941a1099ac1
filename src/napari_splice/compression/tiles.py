"""Coding the tiles of a slide's level, at one quality that is chosen from a sample of them."""

from functools import partial
from typing import NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from napari_splice.compression.measuring import TissueArea
from napari_splice.progress import Progress
from napari_splice.slide import Box, Grid, Slide
from napari_splice.slide.vaez.glass import encode_glass
from napari_splice.slide.vaez.header import CODED, GLASS, STEP, VAE_LEVELS, Tuning
from napari_splice.threads import in_order
from napari_splice.vae import Pixels
from napari_splice.vae.budget import fill_budget
from napari_splice.vae.codec.correction import NO_CORRECTION, normal_equations, solve_correction
from napari_splice.vae.codec.pieces import PieceCodec, Window
from napari_splice.vae.codec.prior import Latents
from napari_splice.vae.compact import GROWTH, HALO, QUALITIES, QUALITY_STEPS, STRIDE

_JPEG_QUALITY = 85
_SAMPLE = 96
_GLANCE = 8
_SLACK = 0.03
_SAMPLING_MARGIN = 0.98
_STAGE = "Choosing the quality"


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

    def code(self, cell: Box, quality: int) -> bytes:
        return self.finish(self.prepare(cell), quality)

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


def tune(coder: TileCoder, tissue: TissueArea, ratio: float, progress: Progress) -> Tuning:
    """The tuning at which level 0's tiles with tissue take that tissue's raw bytes / `ratio`."""
    areas = tissue.pixels(coder.cells)
    chosen = _sample(coder, tissue, _SAMPLE)
    margin = _SAMPLING_MARGIN if len(chosen) < np.count_nonzero(areas) else 1
    tiles = list(in_order(coder.prepare, [coder.cells[i] for i in chosen], _STAGE, progress))

    def fit(step: int, start: int) -> int:
        def encode(quality: int) -> bytes:
            finish = partial(coder.finish, quality=quality)
            return b"".join(in_order(finish, tiles[step // 2 :: step], _STAGE, progress))

        budget = 3 * areas[chosen[step // 2 :: step]].sum() / ratio * margin
        return fill_budget(encode, budget, QUALITIES, start=start, growth=GROWTH, slack=_SLACK)[0]

    # A few tiles bring the search near, so that it seldom codes the whole sample twice.
    step, quality = -(-len(tiles) // _GLANCE), QUALITY_STEPS // 2
    if step > 1:
        quality = fit(step, quality)
    return _corrected(coder, tiles[step // 2 :: step], fit(1, quality), progress)


def tune_reduced(coder: TileCoder, tissue: TissueArea, quality: int, progress: Progress) -> Tuning:
    """The tuning of a reduced level that has the quality of level 0."""
    cells = [coder.cells[index] for index in _sample(coder, tissue, _GLANCE)]
    return _corrected(
        coder, list(in_order(coder.prepare, cells, _STAGE, progress)), quality, progress
    )


def _sample(coder: TileCoder, tissue: TissueArea, count: int) -> list[int]:
    """Tiles with tissue, evenly from the plainest to the busiest."""
    boxes = [cell.scaled(coder.downsample) for cell in coder.cells]
    order = np.argsort(tissue.detail(boxes), kind="stable")
    order = order[tissue.pixels(boxes)[order] > 0]
    count = min(count, len(order))
    return order[((np.arange(count) + 0.5) * len(order) / max(count, 1)).astype(int)].tolist()


def _corrected(
    coder: TileCoder, tiles: list[bytes | Analysed], quality: int, progress: Progress
) -> Tuning:
    """One correction for the level: a tile's own would show as seams."""
    analysed = [tile for tile in tiles if isinstance(tile, Analysed)]
    equations = list(
        in_order(partial(coder.equations, quality=quality), analysed, _STAGE, progress)
    )
    return Tuning(quality, solve_correction(np.sum(equations, 0)) if equations else NO_CORRECTION)
