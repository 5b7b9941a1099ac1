"""Streaming a slide into a `.vaez` file."""

import math
import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_splice.compression.goal import Goal
from napari_splice.compression.measuring import TileFidelity, TissueArea, check
from napari_splice.compression.tiles import TileCoder, WatchedCoder
from napari_splice.compression.tuning import tune, tune_reduced
from napari_splice.errors import ModelError, OutputError, SlideError
from napari_splice.files import refuse_existing, remove_leftovers, writing
from napari_splice.neural import read_weights
from napari_splice.progress import Progress, silent
from napari_splice.slide import Box, Slide, open_slide
from napari_splice.slide.source import Lossy
from napari_splice.slide.traversing import cell_by_cell
from napari_splice.slide.vaez.container import Writer, creating
from napari_splice.slide.vaez.header import COARSEST_VAE_LEVEL, SUFFIX, Header, level_downsamples
from napari_splice.slide.vaez.model import coarsened, pack_decoder
from napari_splice.vae.catalogue import model_header, read_model
from napari_splice.vae.codec.pieces import PieceCodec
from napari_splice.words import counted, in_bytes

_MOST_OF_SOURCE = 1 / 3
# With the levels for quick browsing: the VAE's bytes over level 0's, and the JPEG levels' ratio.
_QUICK_GROWTH = 1.55
_QUICK_JPEG_RATIO = 250


@dataclass(frozen=True)
class Compressed:
    """Ratios are raw 8-bit RGB bytes over bytes written."""

    path: Path
    size: int
    """The bytes of the whole file, with its reduced levels and its model."""
    ratio: float
    tissue_ratio: float
    """Of the tissue alone, against the level-0 tiles that hold it."""
    asked_ratio: float | None
    source_size: int | None
    """None if its server does not tell."""
    psnr: float
    """On the tissue of a sample of the tiles, as read back from the file."""
    worst: list[TileFidelity]
    damaged: list[Box]
    """What could not be read in the source, and is marked in the file."""
    tissue_found: bool
    asked_fidelity: float | None = None

    @property
    def summary(self) -> str:
        kept = f"Tissue keeps {self.psnr:.1f} dB, at {self.tissue_ratio:.0f}:1 against raw pixels."
        if self.source_size is None:
            return f"{self.path.name} takes {in_bytes(self.size)}. {kept}"
        share = self.size / self.source_size
        saving = f"saves {math.floor(100 * (1 - share))}%" if share < 1 else "saves nothing"
        return (
            f"{self.path.name} {saving}: it takes {in_bytes(self.size)}, and the original "
            f"{in_bytes(self.source_size)}. {kept}"
        )

    @property
    def remarks(self) -> list[str]:
        name, tiles = self.path.name, counted(len(self.damaged), "tile")
        ratio, fidelity = self.asked_ratio or 0, self.asked_fidelity or 0
        larger = self.size >= (self.source_size or math.inf)
        remarks = {
            f"{name} is no smaller than its source: keep the source.": larger,
            f"The tissue of {name} does not reach {ratio:g}:1.": self.tissue_ratio < 0.9 * ratio,
            f"The tissue of {name} does not keep {fidelity:g} dB.": round(self.psnr, 1) < fidelity,
            f"{tiles} of the source of {name} could not be read, and are marked.": self.damaged,
            f"No tissue was found for {name}, so the whole slide counts.": not self.tissue_found,
        }
        return [remark for remark, due in remarks.items() if due]


def compress(
    slide: Slide | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    ratio: float | None = None,
    fidelity: float | None = None,
    smallest: bool = False,
    model: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Compressed:
    """Write a slide, open or by its path, as one `.vaez` file.

    Its tissue keeps a PSNR of `fidelity`, by default 30 dB, unless a `ratio` is given instead.
    `smallest` leaves out the levels that only speed browsing, as a ratio does.
    `overwrite` replaces an earlier compression of this slide, never another file.
    """
    goal, weights = Goal.of(ratio, fidelity, smallest), compact_weights(model)
    if isinstance(slide, Slide):
        return write_compressed(slide, Path(out), goal, weights, overwrite, progress)
    with open_slide(slide) as opened:
        return write_compressed(opened, Path(out), goal, weights, overwrite, progress)


def compact_weights(model: str | Path | None) -> bytes:
    if model_header(model).kind != "compact":
        raise ModelError(
            f"{model} is the paper's VAE, which is for regions only. Choose a compact model."
        )
    return read_model(model)


def refuse_compressing(slide: Slide, out: Path, overwrite: bool) -> None:
    if slide.lossy:
        raise SlideError(
            f"{slide.name} is compressed already, and would lose detail twice. Use its original."
        )
    if not slide.brightfield:
        raise SlideError(
            f"{slide.name} is a fluorescence image, whose channels a compressed slide cannot hold."
        )
    if out.suffix.lower() != SUFFIX:
        raise OutputError(f"{out} must end in {SUFFIX}.")
    if out.exists() and not ((copy := copy_at(out)) and copy.source == slide.identity):
        raise OutputError(
            f"{out} is damaged, or is no copy of {slide.name}. It may be all that is left of "
            "another slide, so it is never replaced. Move it away, or choose another name."
        )
    refuse_existing(out, overwrite)


def copy_at(path: Path) -> Lossy | None:
    """How the compressed slide at `path` was made, if there is one."""
    try:
        with open_slide(path) as slide:
            return slide.lossy
    except SlideError:
        return None


def write_compressed(
    slide: Slide, out: Path, goal: Goal, weights: bytes, overwrite: bool, progress: Progress
) -> Compressed:
    refuse_compressing(slide, out, overwrite)
    progress("Loading the model", 0, 0)
    model = coarsened(read_weights(weights, "The model"))
    codec, decoder = PieceCodec(model), pack_decoder(model)
    tissue, finest = TissueArea(slide, progress), TileCoder(slide, codec, 1)
    areas = tissue.pixels(finest.cells)
    with writing(out, overwrite=overwrite) as unfinished:
        with creating(unfinished) as writer:
            writer.write_weights(decoder)
            tuning, floor = tune(finest, tissue, goal, progress)
            tunings, watched = [tuning], WatchedCoder(finest, tissue, tuning, floor)
            lengths = _write_level(writer, finest, watched.code, progress)
            tissue_ratio = float(3 * areas.sum() / lengths[areas > 0].sum())
            if_quick = len(decoder) + lengths.sum() * _QUICK_GROWTH
            if_quick += 3 * areas.sum() / _QUICK_JPEG_RATIO
            quick = not goal.smallest and if_quick <= (slide.file_bytes or 0) * _MOST_OF_SOURCE
            downsamples, quality = level_downsamples(slide.size, quick=quick), tuning.quality
            for downsample in downsamples[1:]:
                coder = TileCoder(slide, codec, downsample)
                if downsample <= COARSEST_VAE_LEVEL:
                    tunings.append(tune_reduced(coder, tissue, quality, progress))
                _write_level(writer, coder, partial(coder.code, quality=quality), progress)
            header = Header(
                slide.size,
                *slide.calibration.to_keep(),
                slide.bounds,
                slide.identity,
                goal.ratio or max(1, round(tissue_ratio)),
                model.header.digest,
                tunings,
                sorted(slide.damaged),
                goal.fidelity,
                downsamples,
                slide.to_stored.tolist(),
            )
            writer.finish(header)
        psnr, worst = check(unfinished, slide, tissue, finest.cells, watched.at_spot, progress)
        size = unfinished.stat().st_size
        refuse_compressing(slide, out, overwrite)  # It may have appeared meanwhile.
    remove_leftovers(out)
    return Compressed(
        out,
        size,
        3 * math.prod(slide.size) / size,
        tissue_ratio,
        goal.ratio,
        slide.file_bytes,
        psnr,
        worst,
        slide.damaged,
        tissue.found,
        goal.fidelity,
    )


def _write_level(
    writer: Writer, coder: TileCoder, code: Callable[[Box], bytes], progress: Progress
) -> NDArray[np.uint32]:
    stage = "Compressing" if coder.downsample == 1 else "Compressing the low-power views"
    tiles = cell_by_cell(coder.slide, code, coder.cells, coder.downsample, stage, progress)
    with closing(tiles):
        return writer.write_level(coder.grid, tiles)
