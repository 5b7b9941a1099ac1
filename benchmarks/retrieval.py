"""How good the matches are, on real tissue, beside release 0.1.0 and the paper's pipeline.

Usage: python benchmarks/retrieval.py [slides fields stains copies] [--atlas FOLDER] [--design]

FOLDER is what `atlas.py` wrote. `--design` scores its training slides instead of those that are
kept for the figures. Archives are kept in the cache folder, so only the first run is slow.
To spare time, `--tiles-below` keeps larger files to their collage.
"""

import argparse
import csv
import hashlib
import io
import math
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
from atlas import atlas_slides
from lung import tiles_by_diagnosis
from measure import DATA, print_table
from PIL import Image, ImageFilter
from skimage import color

import napari_splice as ns
from napari_splice.archive.rescans import Rescans
from napari_splice.embedding import DEFAULT_ENCODER, make_recipe
from napari_splice.evaluation import evaluate
from napari_splice.files import cache_folder
from napari_splice.patching import PAPER_SETTINGS, survey

FOLDER = cache_folder("benchmarks")
LABELS = {"breakhis": "behaviour", "lung": "diagnosis"}
REGIONS_A_SLIDE, REGION_UM = 10, 256
# Haematoxylin, eosin, the scanner's gamma and its blur.
LABS = ((1.35, 0.7, 1.0, 0), (0.7, 1.4, 0.85, 0), (0.75, 0.7, 1.15, 0.6))


@cache
def pipeline(name, encoder=DEFAULT_ENCODER):
    """Its recipe and its ranking."""
    if name == "ours":
        return make_recipe(encoder), "refined"
    if name == "normalised DINO":
        return make_recipe("dino-s16"), "refined"
    encoder, ranking = {"paper": ("densenet121", "barcode"), "0.1.0": ("dino-s16", "refined")}[name]
    return make_recipe(encoder, PAPER_SETTINGS, colour="as scanned"), ranking


@cache
def archive(name, table, method):
    return indexed(name, table, pipeline(method, OPTIONS.encoder)[0], OPTIONS.tiles_below)


def indexed(name, table, recipe, tiles_below=math.inf):
    """Of the slides in a case table, which names them by their paths or lies beside them."""
    path = FOLDER / f"{name}-{hashlib.sha256(recipe.to_json().encode()).hexdigest()[:8]}.splice"
    found = ns.Archive.open(path) if path.exists() else ns.Archive.create(path, recipe)
    with table.open(encoding="utf-8") as file:
        paths = [table.parent / row["slide"] for row in csv.DictReader(file)]
    found.add(paths, labels=table, mpp=0.5, defer_tiles=True)
    if small := [path for path in paths if path.stat().st_size < tiles_below * 1e6]:
        found.add(sorted(small, key=lambda path: path.stat().st_size), mpp=0.5)
    return found


def atlas_table(folder, use):
    """The H&E slides whose organ is known, with that as their diagnosis."""
    chosen = [s for s in atlas_slides() if (s.use, s.stain) == (use, "HE") and s.organ]
    rows = [(s.path(folder.resolve()), s.organ, s.repository, s.scanner) for s in chosen]
    return write_table(FOLDER / f"{use}.csv", rows)


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("slide", "diagnosis", "patient", "lab"), *rows])
    return path


def search(found, image, mpp=0.5, **options):
    with tempfile.TemporaryDirectory() as folder:
        image.save(path := Path(folder, "query.tif"))
        with ns.open_slide(path, mpp=mpp) as slide:
            return found.search(slide, top=1, **options)


def out_of(flags):
    flags = list(flags)
    return f"{sum(flags)} of {len(flags)}"


@cache
def regions(path):
    """Squares in the middle of well-filled fields, drawn at random."""
    with ns.open_slide(path) as slide:
        lattice, side = survey(slide).lattice, round(REGION_UM / slide.mpp)
    full = np.flatnonzero(lattice.filled >= min(0.6, np.median(lattice.filled)))
    fields = [
        lattice.boxes[n] for n in np.random.default_rng(0).permutation(full)[:REGIONS_A_SLIDE]
    ]
    return [ns.Box(x + (w - side) // 2, y + (h - side) // 2, side, side) for x, y, w, h in fields]


def slides():
    """H&E slides by organ, with patients left out. An organ of one patient is not asked for."""
    use = "training" if OPTIONS.design else "figures"
    table = atlas_table(OPTIONS.atlas, use)
    for method in OPTIONS.methods:
        found, ranking = archive(use, table, method), pipeline(method)[1]
        patients = Counter(organ for organ, _ in {(c.diagnosis, c.patient) for c in found.cases()})
        answers = {"slides": [], "regions": []}
        for case in found.cases():
            with found.open_case(case) as slide:
                for box in [None, *regions(case.path)]:
                    result = found.search(slide, region=box, ranking=ranking, top=1)
                    answer = case, result.matches[0].case, result.vote
                    answers["regions" if box else "slides"].append(answer)
        chance = evaluate(found, ranking=ranking).same_lab.by_chance
        for kind, asked in answers.items():
            findable = [(a, b) for a, b, _ in asked if patients[a.diagnosis] > 1]
            yield (
                f"{method}, {kind}",
                out_of(a.diagnosis == b.diagnosis for a, b in findable),
                f"{np.mean([a.value('lab') == b.value('lab') for a, b, _ in asked]):.0%}",
                f"{chance:.0%}",
                out_of(vote == case.diagnosis for case, _, vote in asked if vote),
            )


def fields():
    """Top-1 macro F1, with patients left out."""
    for method in OPTIONS.methods:
        evaluations = (
            evaluate(archive(name, DATA / name / "cases.csv", method), label, pipeline(method)[1])
            for name, label in LABELS.items()
        )
        yield method, *(f"{found.scores['top1'].metrics.f1:.3f}" for found in evaluations)


def restained(image, haematoxylin, eosin, gamma=1, blur=0):
    density = -np.log((np.asarray(image.convert("RGB")) + 1.0) / 256)
    density = (density @ color.hed_from_rgb * (haematoxylin, eosin, 1)) @ color.rgb_from_hed
    light = (256 * np.exp(-density * gamma) - 1).clip(0, 255).round().astype(np.uint8)
    return Image.fromarray(light).filter(ImageFilter.GaussianBlur(blur))


def stains():
    """Each lung diagnosis is archived in a stain of its own, and asked for in the two others'."""
    rows, queries = [], []
    (folder := FOLDER / "stains").mkdir(parents=True, exist_ok=True)
    for lab, (diagnosis, files) in enumerate(sorted(tiles_by_diagnosis().items())):
        for file in files[:60]:
            restained(Image.open(file), *LABS[lab]).save(folder / f"{file.stem}.png")
            rows.append((f"{file.stem}.png", diagnosis, "", f"lab {lab}"))
        for number, file in enumerate(files[60:100]):
            other = (lab + 1 + number % 2) % len(LABS)
            queries.append((restained(Image.open(file), *LABS[other]), diagnosis, f"lab {other}"))
    table = write_table(folder / "cases.csv", rows)
    for method in OPTIONS.methods:
        found, ranking = archive("stains", table, method), pipeline(method)[1]
        asked = [(search(found, image, ranking=ranking), *truth) for image, *truth in queries]
        yield (
            method,
            out_of(result.matches[0].case.diagnosis == truth for result, truth, _ in asked),
            out_of(result.matches[0].case.value("lab") == lab for result, _, lab in asked),
            out_of(result.vote == truth for result, truth, _ in asked if result.vote),
        )


def turned(image, margin=150):
    larger = np.pad(np.asarray(image), [(margin, margin)] * 2 + [(0, 0)], "reflect")
    box = margin, margin, margin + image.width, margin + image.height
    return Image.fromarray(larger).rotate(20, Image.BICUBIC).crop(box)


def as_jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=40)
    return Image.open(file)


def copies():
    """Changed copies of 20 images of each set, searched for in the whole set."""
    changes = {
        "Turned 90°": lambda image: image.transpose(Image.ROTATE_90),
        "Turned 20°, with mirrored tissue in the corners": turned,
        "Turned 20°, with white corners": lambda image: image.rotate(
            20, Image.BICUBIC, True, fillcolor="white"
        ),
        "Haematoxylin +35%, eosin −30%": lambda image: restained(image, *LABS[0]),
        "Blurred by 0.5 µm": lambda image: image.filter(ImageFilter.GaussianBlur(1)),
        "JPEG of quality 40": as_jpeg,
        "Our codec at 128:1": lambda im: Image.fromarray(
            ns.reconstruct(np.asarray(im), ratio=128).pixels
        ),
    }

    def found_first(name, change):
        found = archive(name, DATA / name / "cases.csv", "ours")
        cases = sorted(found.cases(), key=lambda case: case.name)
        for case in cases[:: len(cases) // 20][:20]:
            # Most copies would otherwise be recognised as rescans, and their original left out.
            with mock.patch.object(Rescans, "of_slide", return_value=[]):
                result = search(found, change(Image.open(case.path)))
            yield result.matches[0].case.id == case.id

    for title, change in changes.items():
        yield title, *(out_of(found_first(name, change)) for name in LABELS)


TABLES = {
    slides: ["Top match", "Organ right", "Same scanner", "By chance", "Votes right"],
    fields: ["Top-1 macro F1", *LABELS],
    stains: ["Top match", "Diagnosis right", "Same stain", "Votes right"],
    copies: ["Original found first", *LABELS],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--atlas", type=Path)
    parser.add_argument("--design", action="store_true")
    parser.add_argument("--tiles-below", type=float, default=math.inf, metavar="MB")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument(
        "--methods", nargs="+", default=["paper", "0.1.0", "normalised DINO", "ours"]
    )
    OPTIONS = parser.parse_args()
    for part, columns in TABLES.items():
        if part.__name__ in (OPTIONS.parts or [part.__name__]) and (
            OPTIONS.atlas or part != slides
        ):
            print_table(columns, part())
