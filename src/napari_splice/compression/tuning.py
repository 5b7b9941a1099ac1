"""Choosing the one quality of a whole slide, from a sample of its tiles."""

from functools import partial

import numpy as np

from napari_splice.compression.tiles import Analysed, TileCoder
from napari_splice.compression.tissue_area import TissueArea
from napari_splice.progress import Progress
from napari_splice.slide.parallel import in_order
from napari_splice.slide.vaez.header import Tuning
from napari_splice.vae.budget import fill_budget
from napari_splice.vae.codec.correction import NO_CORRECTION, solve_correction
from napari_splice.vae.compact import GROWTH, QUALITIES, QUALITY_STEPS

_SAMPLE = 96
_GLANCE = 8
_SLACK = 0.03
_SAMPLING_MARGIN = 0.98
_STAGE = "Choosing the quality"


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
