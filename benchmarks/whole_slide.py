"""Compressing whole slides: time and memory at ten times the size, and browsing the result."""

import json
import tempfile
from pathlib import Path

import numpy as np
from measure import command, median_seconds, print_table
from slides import biopsy_slide

import napari_splice as ns
from napari_splice.patching import survey
from napari_splice.words import in_bytes

SIZES = (31_600, 25_300), (100_000, 80_000)


def compressing(folder):
    for size in SIZES:
        out = folder / f"{size[0]}.vaez"
        printed, taken, peak = command("compress", biopsy_slide(size), "--out", out, "--json")
        report = json.loads(printed)
        with ns.open_slide(out) as slide:
            tissue = survey(slide).tissue
        megapixels = tissue.mask.sum() * tissue.downsample**2 / 1e6
        yield (
            "{:,} × {:,}".format(*size),
            f"{megapixels:.0f}",
            f"{taken:.0f} s",
            in_bytes(peak),
            in_bytes(report["bytes"]),
            f"{report['tissue_ratio']:.1f}:1",
        )


def browsing(original, copy):
    with ns.open_slide(copy) as slide:
        fields = np.array(survey(slide).lattice.boxes)[:, :2]
    crowded = [(np.abs(fields - corner).max(1) < 4000).sum() for corner in fields]
    x, y = fields[np.argmax(crowded)].tolist()

    def look(path, width=0, height=0, downsample=1):
        with ns.open_slide(path) as slide:
            if width:
                box = x - width * downsample // 2, y - height * downsample // 2
                slide.read(*box, width * downsample, height * downsample, downsample=downsample)

    views = {
        "Open": (),
        "Open, and read the whole slide into 1,000 px": (1000, 800, 100),
        "Open, and read a laptop's canvas (980 × 720) at 20×": (980, 720),
        "the same, 1920 × 1080": (1920, 1080),
        "the same, 980 × 720 at 10×": (980, 720, 2),
    }
    look(copy, 100, 100)  # Loads torch.
    for title, view in views.items():
        jobs = {path: lambda path=path, view=view: look(path, *view) for path in (original, copy)}
        yield title, *(f"{taken * 1e3:,.0f} ms" for taken in median_seconds(jobs, 3).values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["Slide", "Megapixels of tissue", "Time", "Peak memory", "File", "Tissue ratio"],
            compressing(Path(scratch)),
        )
        largest = Path(scratch, f"{SIZES[-1][0]}.vaez")
        print_table(["The larger slide", "Original", ".vaez"], browsing(biopsy_slide(), largest))
