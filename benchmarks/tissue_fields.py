"""How many fields are glass or pen, and how much tissue is kept, on slides that guided nothing.

    python benchmarks/tissue_fields.py ATLAS                # the figures
    python benchmarks/tissue_fields.py ATLAS --draw FOLDER  # a new sample, and pictures to label

ATLAS is the folder that atlas.py wrote. tissue_fields.csv is a random sample of all the fields of
its figures slides, denser where mistakes are likely; `weight` is how many fields each stands for.
They are model-labelled at 4 µm/px, shuffled and without the detector's answer: at least a quarter
`tissue`, an `edge` with less, `glass` with at most dirt or stray cells, or `pen`.
"""

import argparse
import csv
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from atlas import atlas_slides
from measure import print_table

from napari_splice.patching import survey
from napari_splice.patching.lattice import tissue_cells
from napari_splice.patching.tissue.detection import detect
from napari_splice.slide import Slide, open_slide

LABELS = Path(__file__).with_suffix(".csv")
SAMPLE = {"kept, stained": 100, "kept, pale": 170, "kept, palest": 200}
SAMPLE |= {"dropped, with detail": 250, "dropped, faint": 80, "dropped, blank": 40}


def overview(slide: Slide) -> tuple[np.ndarray, int]:
    size = round(512 / slide.mpp)
    return slide.read(0, 0, *slide.size, downsample=size / 32), size


def by_rules(slide: Slide) -> np.ndarray:
    rgb, size = overview(slide)
    return tissue_cells(detect(rgb, slide.mpp * size / 32, size / 32), slide.size, size)


METHODS = {"Overview alone": by_rules, "With the closer look": lambda s: survey(s).lattice.cells}


def figures_slides(atlas: Path) -> dict[str, Path]:
    paths = (slide.path(atlas) for slide in atlas_slides() if slide.use == "figures")
    return {path.stem: path for path in paths}


def strata(slide: Slide) -> np.ndarray:
    """For each field that is at least a quarter of one wide and high, its key in SAMPLE."""
    rgb, _ = overview(slide)
    rows, columns = ((side + 24) // 32 for side in rgb.shape[:2])
    green = np.pad(rgb[..., 1], (0, 32), "edge")[: rows * 32, : columns * 32]
    detail = cv2.absdiff(green, cv2.blur(green, (3, 3))) >= 2
    stained = detail & (green < 0.89 * np.percentile(green, 98))
    detail, stained = (
        m.reshape(rows, 32, columns, 32).mean(axis=(1, 3)) for m in (detail, stained)
    )
    kept = np.zeros((rows + 1, columns + 1), bool)
    for method in METHODS.values():
        kept[tuple(method(slide).T)] = True
    kept = kept[:rows, :columns]
    tests = [kept & (stained > 0.2), kept & (stained > 0.05), kept, detail > 0.17, detail > 0.07]
    return np.select(tests, list(SAMPLE)[:-1], list(SAMPLE)[-1])


def draw(atlas: Path, folder: Path) -> None:
    paths, fields = figures_slides(atlas), defaultdict(list)
    for name, path in paths.items():
        with open_slide(path) as slide:
            for place, stratum in np.ndenumerate(strata(slide)):
                fields[stratum].append((name, *place))
    rng, sample = np.random.default_rng(0), []
    for stratum, count in SAMPLE.items():
        chosen = rng.permutation(len(fields[stratum]))[:count]
        weight = round(len(fields[stratum]) / len(chosen), 2)
        sample += [(*fields[stratum][index], weight, "") for index in chosen]
    sample = [sample[index] for index in rng.permutation(len(sample))]
    pictures = np.zeros((len(sample) + -len(sample) % 70, 132, 132, 3), np.uint8)
    for name, path in paths.items():
        with open_slide(path) as slide:
            size = round(512 / slide.mpp)
            for index, (other, row, column, *_) in enumerate(sample):
                if other == name:
                    rgb = slide.read(column * size, row * size, size, size, downsample=size / 128)
                    light = (rgb / max(215, np.percentile(rgb[..., 1], 97))).clip(0, 1)
                    pictures[index, :128, :128] = 245 * light[..., ::-1] ** 2.6  # Shows fat.
    for number, sheet in enumerate(pictures.reshape(-1, 7, 10, 132, 132, 3)):
        cv2.imwrite(str(folder / f"{number}.png"), np.vstack([np.hstack(row) for row in sheet]))
    with (folder / LABELS.name).open("w", encoding="utf-8", newline="") as file:
        header = "slide", "row", "column", "weight", "label"
        csv.writer(file, lineterminator="\n").writerows([header, *sample])


def score(atlas: Path) -> None:
    with LABELS.open(encoding="utf-8") as file:
        sample = list(csv.DictReader(file))
    weights = np.array([float(field["weight"]) for field in sample])
    labels = np.array([field["label"] for field in sample])
    tissue, bare = labels == "tissue", np.isin(labels, ("glass", "pen"))
    resamples = np.random.default_rng(0).poisson(1, (2000, len(sample))) * weights

    def share(part: np.ndarray, whole: np.ndarray) -> str:
        low, high = np.percentile(resamples @ (part & whole) / (resamples @ whole), (2.5, 97.5))
        return f"{weights @ (part & whole) / (weights @ whole):.2%} ({low:.2%} to {high:.2%})"

    rows = []
    for method_name, method in METHODS.items():
        cells, seconds = set(), []
        for name, path in figures_slides(atlas).items():
            with open_slide(path) as slide:
                start = time.perf_counter()
                cells |= {(name, *cell) for cell in method(slide).tolist()}
                seconds.append(time.perf_counter() - start)
        kept = np.array([(f["slide"], int(f["row"]), int(f["column"])) in cells for f in sample])
        shares = share(bare, kept), share(kept, tissue)
        rows.append((method_name, len(cells), *shares, f"{np.median(seconds):.2f}"))
    print(f"{len(sample)} labelled fields, {(labels == 'pen').sum()} of pen; 95% intervals.")
    print_table(("Method", "Fields", "Glass or pen", "Tissue kept", "Median seconds"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("atlas", type=Path)
    parser.add_argument("--draw", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    if options.draw:
        draw(options.atlas, options.draw)
    else:
        score(options.atlas)
