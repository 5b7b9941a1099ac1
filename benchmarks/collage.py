"""Tissue, lattice and SPLICE for a 100,000 × 80,000 px slide, and the percentile slider.

Usage: python benchmarks/collage.py [SLIDE]
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import openslide
from measure import median_seconds, print_table
from slides import large_slide

from napari_splice.patching import CollageSettings, select, survey
from napari_splice.slide import open_slide

OVERVIEW_MPP = 16


def read_overview(path, mpp, *, resize):
    with openslide.OpenSlide(path) as slide:
        downsample = OVERVIEW_MPP / mpp
        if resize:
            return np.asarray(
                slide.get_thumbnail([round(s / downsample) for s in slide.dimensions])
            )
        level = slide.get_best_level_for_downsample(1.01 * downsample)
        return slide.read_region((0, 0), level, slide.level_dimensions[level]).convert("RGB")


def make_collage(path, mpp):
    with open_slide(path, mpp) as slide:
        return select(survey(slide).lattice)


def whole_slide(path):
    rows = []
    # As a 20× scan, 0.625× lies between two levels of the file; as a 40× scan, it is one of them.
    for mpp in (0.5, 0.25):
        fields = len(make_collage(path, mpp).lattice.boxes)
        seconds = median_seconds(
            {
                "level": partial(read_overview, path, mpp, resize=False),
                "overview": partial(read_overview, path, mpp, resize=True),
                "ours": partial(make_collage, path, mpp),
            },
            rounds=3,
        )
        times = (f"{1000 * value:,.0f} ms" for value in seconds.values())
        rows.append([mpp, f"{fields:,}", *times, f"{seconds['ours'] / seconds['overview']:.2f}"])
    baselines = ["OpenSlide, nearest level only", "OpenSlide, 0.625× overview"]
    print_table(["µm/px", "Fields", *baselines, "Tissue, lattice and SPLICE", "Ratio"], rows)


def with_fields(lattice, count):
    """The slide's descriptors, drawn again and jittered so that no two are the same."""
    rng = np.random.default_rng(0)
    drawn = rng.integers(len(lattice.cells), size=count)
    colours = lattice.descriptors["tissue"][drawn]
    colours += rng.normal(0, 0.002, colours.shape)
    cells, filled = lattice.cells[drawn], lattice.filled[drawn]
    return replace(lattice, cells=cells, descriptors={"tissue": colours}, filled=filled)


def slider(lattice):
    percentiles = (5, 10, 30, 50, 95)
    rows = []
    for count in (10_000, 100_000):
        fields = with_fields(lattice, count)
        jobs = {str(k): partial(select, fields, CollageSettings(percentile=k)) for k in percentiles}
        rows.append([f"{count:,}", *(f"{1000 * s:.1f} ms" for s in median_seconds(jobs).values())])
    print_table(["SPLICE and shares, fields", *(f"Percentile {k}" for k in percentiles)], rows)


def main():
    path = sys.argv[1] if sys.argv[1:] else large_slide()
    whole_slide(path)
    slider(make_collage(path, 0.5).lattice)


if __name__ == "__main__":
    main()
