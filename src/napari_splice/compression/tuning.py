"""Choosing a level's quality and colour correction, on a sample of its tiles."""

from functools import cache, partial

import numpy as np

from napari_splice.compression.goal import Goal
from napari_splice.compression.measuring import TissueArea, TissueError
from napari_splice.compression.tiles import Analysed, Prepared, TileCoder
from napari_splice.progress import Progress
from napari_splice.slide import Box
from napari_splice.slide.vaez.header import Tuning
from napari_splice.threads import in_order
from napari_splice.vae.budget import fill_budget, least_quality, reach_fidelity
from napari_splice.vae.codec.correction import (
    NO_CORRECTION,
    Decoded,
    corrected,
    normal_equations,
    solve_correction,
)
from napari_splice.vae.compact import GROWTH, QUALITIES, QUALITY_STEPS

# Tiles differ far more in their bytes than in their PSNR.
_FOR_A_RATIO = 96
_FOR_A_FIDELITY = 12, 48
_FOR_A_CORRECTION = 3
_GLANCE = 8
_SLACK = 0.03
# What a sample may be off by.
_SPARE_BYTES = 0.98
_SPARE_DB = 0.5
_TILE_ALLOWANCE = 2  # dB below the slide's fidelity.
_STAGE = "Choosing the quality"


def tune(
    coder: TileCoder, tissue: TissueArea, goal: Goal, progress: Progress
) -> tuple[Tuning, float | None]:
    """The tuning of level 0, and the PSNR below which none of its tiles may fall."""
    if goal.ratio is not None:
        return _for_ratio(coder, tissue, goal.ratio, progress), None
    assert goal.fidelity is not None
    tuning, reached = _for_fidelity(coder, tissue, goal.fidelity, progress)
    # If the VAE leaves the slide short, every tile has to keep the fidelity by itself.
    return tuning, goal.fidelity - (_TILE_ALLOWANCE if reached else 0)


def tune_reduced(coder: TileCoder, tissue: TissueArea, quality: int, progress: Progress) -> Tuning:
    """The tuning of a reduced level that has the quality of level 0."""
    cells = tissue.sample(coder.cells, _FOR_A_CORRECTION, coder.downsample)
    return _corrected(
        _decoded(coder, _prepared(coder, cells, progress), quality, progress), quality
    )


def _for_ratio(coder: TileCoder, tissue: TissueArea, ratio: float, progress: Progress) -> Tuning:
    """The tiles with tissue take that tissue's raw bytes / `ratio`."""
    cells = tissue.sample(coder.cells, _FOR_A_RATIO)
    margin = _SPARE_BYTES if len(cells) == _FOR_A_RATIO else 1
    tiles, areas = _prepared(coder, cells, progress), tissue.pixels(cells)

    def fit(step: int, start: int) -> int:
        def encode(quality: int) -> bytes:
            finish = partial(coder.finish, quality=quality)
            return b"".join(in_order(finish, tiles[step // 2 :: step], _STAGE, progress))

        budget = 3 * areas[step // 2 :: step].sum() / ratio * margin
        return fill_budget(encode, budget, QUALITIES, start=start, growth=GROWTH, slack=_SLACK)[0]

    # A few tiles bring the search near, so that it seldom codes the whole sample twice.
    step, quality = -(-len(tiles) // _GLANCE), QUALITY_STEPS // 2
    if step > 1:
        quality = fit(step, quality)
    quality = fit(1, quality)
    return _corrected(_decoded(coder, tiles[step // 2 :: step], quality, progress), quality)


def _for_fidelity(
    coder: TileCoder, tissue: TissueArea, fidelity: float, progress: Progress
) -> tuple[Tuning, bool]:
    count = np.clip(np.count_nonzero(tissue.pixels(coder.cells)) // 25, *_FOR_A_FIDELITY)
    tiles = _prepared(coder, tissue.sample(coder.cells, int(count)), progress)
    tunings = {}

    @cache
    def measure(quality: int) -> float:
        pairs = _decoded(coder, tiles, quality, progress)
        tuning = tunings[quality] = _corrected(pairs, quality)
        return TissueError.total(
            TissueError.of(tile.pixels, corrected(copy, tuning.correction), tile.tissue(tissue))
            for tile, copy in pairs
        ).psnr

    aim = fidelity + _SPARE_DB
    least = least_quality(fidelity, (tile.pixels for tile in tiles if isinstance(tile, Analysed)))
    quality = reach_fidelity(measure, aim, least)
    return tunings[quality], measure(quality) >= aim


def _prepared(coder: TileCoder, cells: list[Box], progress: Progress) -> list[Prepared]:
    return list(in_order(coder.sample, cells, _STAGE, progress))


def _decoded(
    coder: TileCoder, tiles: list[Prepared], quality: int, progress: Progress
) -> list[tuple[Analysed, Decoded]]:
    analysed = [tile for tile in tiles if isinstance(tile, Analysed)]
    copies = in_order(partial(coder.decoded, quality=quality), analysed, _STAGE, progress)
    return list(zip(analysed, copies, strict=True))


def _corrected(pairs: list[tuple[Analysed, Decoded]], quality: int) -> Tuning:
    """One correction for the level: a tile's own would show as seams."""
    some = pairs[:: 1 + len(pairs) // (_GLANCE + 1)]
    equations = [normal_equations(copy, tile.pixels) for tile, copy in some]
    return Tuning(quality, solve_correction(np.sum(equations, 0)) if equations else NO_CORRECTION)
