"""A slide as a pyramidal OME-TIFF, which is how a compressed one gets to other programs."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_splice.errors import OutputError, SettingError, SlideError
from napari_splice.files import remove_leftovers, writing
from napari_splice.location import Place
from napari_splice.progress import Progress, silent
from napari_splice.slide import Box, Slide, open_slide
from napari_splice.slide.outputs import refuse_output
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.readers import vaez
from napari_splice.slide.traversing import cell_by_cell
from napari_splice.slide.vaez.first_format import row_by_row
from napari_splice.slide.vaez.header import STEP, TILE, level_downsamples, level_grid

SUFFIXES = (".ome.tif", ".ome.tiff")


@dataclass(frozen=True)
class Decompressed:
    path: Path
    size: int
    """Bytes."""
    damaged: list[Box]
    """Tiles that could not be read, and are drawn as grey stripes."""


def decompress(
    path: Place,
    out: str | os.PathLike[str],
    *,
    mpp: float | None = None,
    jpeg: int | None = None,
    progress: Progress = silent,
) -> Decompressed:
    """Write a `.vaez` file as OME-TIFF: with exactly its pixels, or as JPEG of that quality."""
    out = Path(out)
    if not out.name.lower().endswith(SUFFIXES):
        raise OutputError(f"{out} must end in {' or '.join(SUFFIXES)}.")
    if jpeg is not None and not 1 <= jpeg <= 100:
        raise SettingError(f"The JPEG quality must be from 1 to 100, not {jpeg}.")
    with open_slide(path, mpp) as slide:
        if slide.format != vaez.FORMAT:
            raise SlideError(f"{slide.name} is no compressed slide, so there is nothing to undo.")
        refuse_output(out, False, slide)
        with writing(out) as written, row_by_row():
            _write(written, slide, jpeg, progress)
        remove_leftovers(out)
        return Decompressed(out, out.stat().st_size, slide.damaged)


def _write(path: Path, slide: Slide, jpeg: int | None, progress: Progress) -> None:
    from tifffile import TiffWriter

    assert slide.lossy is not None
    grids = [level_grid(slide.size, downsample) for downsample in level_downsamples(slide.size)]
    encode, layout = _coding(jpeg)
    facts: dict[str, Any] = {"axes": "YXS", "Description": slide.lossy.describe(slide.size)}
    if slide.mpp:
        facts |= {"PhysicalSizeX": slide.mpp, "PhysicalSizeY": slide.mpp}

    def tile(downsample: int, cell: Box) -> bytes:
        pixels = slide.read(*cell.scaled(downsample), downsample=downsample)
        return encode(
            np.pad(pixels, [(0, TILE - cell.height), (0, TILE - cell.width), (0, 0)], "edge")
        )

    with TiffWriter(path, bigtiff=True, ome=True) as tiff:
        for level, grid in enumerate(grids):
            if slide.mpp:
                layout["resolution"] = (10_000 / slide.mpp / STEP**level,) * 2
                layout["resolutionunit"] = "centimeter"
            stage = "Writing the low-power views" if level else "Decompressing"
            work, cells = partial(tile, STEP**level), grid.cells(grid.extent)
            with closing(cell_by_cell(slide, work, cells, STEP**level, stage, progress)) as tiles:
                tiff.write(
                    tiles,
                    shape=(grid.height, grid.width, 3),
                    dtype=np.uint8,
                    tile=(TILE, TILE),
                    subifds=None if level else len(grids) - 1,
                    subfiletype=int(level > 0),
                    metadata=None if level else facts,
                    **layout,
                )


def _coding(jpeg: int | None) -> tuple[Callable[[Pixels], bytes], dict[str, Any]]:
    """Tiles are coded by the threads that decode them, so the writer is only told how."""
    import imagecodecs
    import simplejpeg

    def deflate(pixels: Pixels) -> bytes:
        return bytes(
            imagecodecs.deflate_encode(imagecodecs.delta_encode(pixels, axis=1).tobytes(), 3)
        )

    if jpeg is None:
        return deflate, {"compression": "zlib", "predictor": True, "photometric": "rgb"}
    layout = {"compression": "jpeg", "photometric": "rgb", "subsampling": (2, 2)}
    return partial(simplejpeg.encode_jpeg, quality=jpeg, colorsubsampling="420"), layout
