"""Compressing real biopsies whole, and browsing and searching their copies.

    python benchmarks/whole_slide.py ATLAS time RELEASE    # RELEASE is the src folder of 0.1.0
    python benchmarks/whole_slide.py ATLAS quality ARCHIVE # ARCHIVE holds other cases
    python benchmarks/whole_slide.py ATLAS browsing

ATLAS is the folder that atlas.py wrote. Browsing reads the copies that the others left in the
cache folder.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from measure import print_table

import napari_splice as ns
from napari_splice.compression.measuring import TissueArea, TissueError
from napari_splice.files import cache_folder
from napari_splice.progress import silent
from napari_splice.slide.vaez.container import read_header
from napari_splice.slide.vaez.header import level_grid
from napari_splice.words import in_bytes

BIOPSIES = {
    "Liver needle, Aperio": "BS19_HE",
    "Duodenum, Aperio": "BS27_HE",
    "Biopsy, GT450": "EAS29_HE",
    "Trypsin IHC, Aperio": "metaplasia_trypsin",
}
FOLDER = cache_folder("benchmarks")
CANVAS = 980, 720
SEARCHES = 25


def copy_of(source, by=""):
    return FOLDER / f"{source.stem}{by}.vaez"


def timing(sources, release):
    def processor_seconds(source, by="", **environment):
        before = sum(os.times()[2:4])
        line = [sys.executable, "-m", "napari_splice", "compress", source, "--overwrite", "--out"]
        subprocess.run(
            [*line, copy_of(source, by)],
            env=os.environ | environment,
            check=True,
            capture_output=True,
        )
        return sum(os.times()[2:4]) - before

    yield "Processor seconds", "0.1.0", "Now", "Times as fast"
    for name, source in sources.items():
        then, now = (
            processor_seconds(source, "-0.1.0", PYTHONPATH=release),
            processor_seconds(source),
        )
        yield name, f"{then:.0f}", f"{now:.0f}", f"{then / now:.1f}"


def quality(sources, archive):
    """Every tile with tissue is measured, unlike in the report of `compress`."""
    yield "Slide", "Source", "Copy", "Reported", "All tiles", "Worst tile", "Same top case"
    archive = ns.Archive.open(archive)
    for name, source in sources.items():
        written = ns.compress(source, copy_of(source), overwrite=True)
        with ns.open_slide(source) as original, ns.open_slide(written.path) as copy:
            tissue, grid = TissueArea(original, silent), level_grid(original.size, 1)
            cells = tissue.sample(grid.cells(grid.extent), grid.rows * grid.columns)
            errors = {
                cell: TissueError.of(original.read(*cell), copy.read(*cell), tissue.mask(cell))
                for cell in cells
            }
            filled = [cell for cell, error in errors.items() if error.values > 3 * 512**2 / 4]
            regions = [filled[n * len(filled) // SEARCHES] for n in range(SEARCHES)]
            tops = [
                [archive.search(slide, region=box).matches[0].case.id for box in regions]
                for slide in (original, copy)
            ]
        yield (
            name,
            in_bytes(written.source_size),
            f"{written.size / written.source_size:.0%}",
            f"{written.psnr:.1f} dB",
            f"{TissueError.total(errors.values()).psnr:.1f} dB",
            f"{min(errors[cell].psnr for cell in filled):.1f} dB",
            f"{np.sum(np.equal(*tops))} of {SEARCHES}",
        )


def browsing(sources):
    """Nothing is cached. The views are about the busiest tile."""
    downsamples = 1, 2, 4, 8, 16

    def milliseconds(path, x, y, downsample):
        width, height = (side * downsample for side in CANVAS)
        with ns.open_slide(path) as slide:
            slide.warm_up()
            start = time.perf_counter()
            slide.read(x - width // 2, y - height // 2, width, height, downsample=downsample)
            return 1000 * (time.perf_counter() - start)

    yield "980 × 720 px, in ms", "Levels", *(f"1/{downsample}" for downsample in downsamples)
    for name, source in sources.items():
        with ns.open_slide(source) as slide:
            grid = level_grid(slide.size, 1)
            x, y, *_ = TissueArea(slide, silent).sample(grid.cells(grid.extent), 50)[-1]
        for by in ("-0.1.0", ""):
            if (path := copy_of(source, by)).exists():
                times = [[milliseconds(path, x, y, d) for d in downsamples] for _ in range(3)]
                levels = ", ".join(map(str, read_header(path).downsamples[:4]))
                yield (
                    name + by.replace("-", ", by "),
                    levels,
                    *np.median(times, 0).round().astype(int),
                )


if __name__ == "__main__":
    atlas, what, *arguments = sys.argv[1:]
    slides = {name: Path(atlas, "figures", f"{file}.svs") for name, file in BIOPSIES.items()}
    rows = {"time": timing, "quality": quality, "browsing": browsing}[what](slides, *arguments)
    print_table(next(rows), rows)
