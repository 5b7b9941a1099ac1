"""Streaming a slide into a `.vaez` file."""

import math
import os
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from napari_splice.compression.measuring import TileFidelity, TissueArea, check
from napari_splice.compression.region import DEFAULT_RATIO, require_ratio
from napari_splice.compression.tiles import TileCoder, tune, tune_reduced
from napari_splice.errors import ModelError, OutputError, SlideError
from napari_splice.files import refuse_existing, remove_leftovers, writing
from napari_splice.neural import read_weights
from napari_splice.progress import Progress, silent
from napari_splice.slide import Box, Slide, open_slide
from napari_splice.slide.source import Lossy
from napari_splice.slide.vaez.container import creating
from napari_splice.slide.vaez.header import SUFFIX, VAE_LEVELS, Header, level_grids
from napari_splice.threads import in_order
from napari_splice.vae.catalogue import model_header, read_model
from napari_splice.vae.codec.pieces import PieceCodec
from napari_splice.words import counted, in_bytes


@dataclass(frozen=True)
class Compressed:
    """Ratios are raw 8-bit RGB bytes over bytes written."""

    path: Path
    size: int
    """The bytes of the whole file, with its reduced levels and its model."""
    ratio: float
    tissue_ratio: float
    """Of the tissue alone, against the level-0 tiles that hold it."""
    asked_ratio: float
    source_size: int
    psnr: float
    """On the tissue, as read back from the file."""
    worst: list[TileFidelity]
    damaged: list[Box]
    """What could not be read in the source, and is marked in the file."""
    tissue_found: bool

    @property
    def summary(self) -> str:
        share = self.size / self.source_size
        against = f"{share:.0%} of" if share < 1 else "no less than"
        return (
            f"{self.path.name} takes {in_bytes(self.size)}: {self.ratio:,.0f}:1 against raw "
            f"pixels, and {against} its source's {in_bytes(self.source_size)}. "
            f"Tissue is at {self.tissue_ratio:.0f}:1 and {self.psnr:.1f} dB."
        )

    @property
    def remarks(self) -> list[str]:
        name, tiles = self.path.name, counted(len(self.damaged), "tile")
        larger, missed = self.size >= self.source_size, self.tissue_ratio < 0.9 * self.asked_ratio
        remarks = {
            f"{name} is no smaller than its source: keep the source.": larger,
            f"The tissue of {name} does not reach {self.asked_ratio:g}:1.": missed,
            f"{tiles} of the source of {name} could not be read, and are marked.": self.damaged,
            f"No tissue was found for {name}, so the whole slide counts.": not self.tissue_found,
        }
        return [remark for remark, due in remarks.items() if due]


def compress(
    slide: Slide | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    ratio: float = DEFAULT_RATIO,
    model: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Compressed:
    """Write a slide, open or by its path, as one `.vaez` file with its tissue at `ratio`.

    `overwrite` replaces an earlier compression of this slide, never another file.
    """
    require_ratio(ratio)
    weights = compact_weights(model)
    if isinstance(slide, Slide):
        return write_compressed(slide, Path(out), ratio, weights, overwrite, progress)
    with open_slide(slide) as opened:
        return write_compressed(opened, Path(out), ratio, weights, overwrite, progress)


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
    slide: Slide, out: Path, ratio: float, weights: bytes, overwrite: bool, progress: Progress
) -> Compressed:
    refuse_compressing(slide, out, overwrite)
    progress("Loading the model", 0, 0)
    model = read_weights(weights, "The model")
    codec, digest = PieceCodec(model), model.header.digest
    grids = level_grids(slide.size)
    coders = [TileCoder(slide, codec, level, grid) for level, grid in enumerate(grids)]
    with writing(out, overwrite=overwrite) as unfinished:
        with creating(unfinished) as writer:
            writer.write_weights(weights)
            tissue = TissueArea(slide, progress)
            tunings = [tune(coders[0], tissue, ratio, progress)]
            quality = tunings[0].quality
            tunings += [tune_reduced(c, tissue, quality, progress) for c in coders[1:VAE_LEVELS]]
            lengths = []
            for level, (coder, grid) in enumerate(zip(coders, grids, strict=True)):
                stage = "Compressing the low-power views" if level else "Compressing"
                tiles = in_order(partial(coder.code, quality=quality), coder.cells, stage, progress)
                with closing(tiles):
                    lengths.append(writer.write_level(level, grid, tiles))
            mpp, objective = slide.calibration.to_keep()
            facts = slide.size, mpp, objective, slide.bounds, slide.identity, ratio, digest
            writer.write_header(Header(*facts, tunings, sorted(slide.damaged)))
        areas = tissue.pixels(coders[0].cells)
        cells = [cell for cell, area in zip(coders[0].cells, areas, strict=True) if area]
        psnr, worst = check(unfinished, slide, tissue, cells, progress)
        size = unfinished.stat().st_size
        refuse_compressing(slide, out, overwrite)  # It may have appeared meanwhile.
    remove_leftovers(out)
    return Compressed(
        out,
        size,
        3 * math.prod(slide.size) / size,
        float(3 * areas.sum() / lengths[0][areas > 0].sum()),
        ratio,
        slide.file_bytes,
        psnr,
        worst,
        slide.damaged,
        tissue.found,
    )
