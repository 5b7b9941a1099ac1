"""Indexing every tile of a slide, mapping it, and Find similar on it, with the encoder loaded.

Usage: python benchmarks/every_tile.py ARCHIVE.splice LARGE_SLIDE BIOPSY [--paper]

The archive, which is copied, is of real slides and lacks these two. `--paper` also times the
paper's pipeline on the large slide.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from measure import print_table, seconds

import napari_splice as ns
from napari_splice.patching import survey


def rows(archive, large, biopsy, paper):
    if {large.name, biopsy.name} & {case.name for case in archive.cases()}:
        raise SystemExit("The archive holds one of these slides already.")
    archive.warm_up()
    with archive.open_slide(biopsy) as slide:
        lattice = survey(slide).lattice
        x, y, side, _ = lattice.boxes[lattice.filled.argmax()]
        result = archive.search(slide, region=ns.Box(x, y, side // 2, side // 2))
        maps = []
        mapping = seconds(lambda: maps.extend(archive.like_tissue(slide, result)))
        yield f"Heat map of a new biopsy, {maps[-1].measured.sum():,} tiles", mapping
    yield "Find similar on the large slide, new", seconds(lambda: archive.search(large))
    yield "Indexing its collage", seconds(lambda: archive.add(large, defer_tiles=True))
    indexing = seconds(lambda: archive.add(large))
    case = archive.cases()[-1]
    mapping = seconds(lambda: maps.extend(archive.like_tissue(case, result)))
    yield f"Indexing its {maps[-1].measured.sum():,} tiles, with the archive's trials", indexing
    yield "Its heat map, indexed", mapping
    if paper:
        import timm
        from archive import papers_way

        network = timm.create_model("densenet121.tv_in1k", pretrained=True, num_classes=0).eval()
        papers_way(biopsy, network, 1)  # Our encoder has run before, too.
        yield "The paper's pipeline, 15 patches", seconds(lambda: papers_way(large, network, 15))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("archive", "large", "biopsy"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--paper", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        copy = ns.Archive.open(shutil.copy(options.archive, folder))
        found = rows(copy, options.large, options.biopsy, options.paper)
        print_table(["", "Seconds"], ((name, f"{time:.2f}") for name, time in found))
