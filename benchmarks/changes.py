"""How often a codec changes the top match or the organ of a real tile, at equal bytes.

    python benchmarks/changes.py ATLAS [MODEL...]

ATLAS is the folder that atlas.py wrote. The judge is `dino-s16`, which the VAE's loss does not use.
A top match is the nearest original tile of another patient. The organ is a logistic regression's,
fitted on other patients' originals. Vectors are kept in the cache folder.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
from atlas import atlas_slides
from measure import print_table
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

import napari_splice as ns
from napari_splice.cache import DiskCache
from napari_splice.compression import RATIOS
from napari_splice.embedding import load_encoder, make_recipe
from napari_splice.evaluation.survival.copies import VAE, Treatment, treat
from napari_splice.training.sampling import sample_patches
from napari_splice.vae import model_header

CACHE = DiskCache("changes-1", 10**9)
TILE, REGIONS_A_SLIDE = 224, 2


def regions(folder):
    """Squares of four tiles, each with its slide."""
    for entry in atlas_slides():
        if entry.use == "figures":
            with ns.open_slide(entry.path(folder)) as slide:
                found = sample_patches(slide, 2 * TILE, 0.85, np.random.default_rng(0))
                yield from ((entry, rgb) for rgb in itertools.islice(found, REGIONS_A_SLIDE))


def vectors(squares, treatment, model=None):
    """Each tile's unit vector, and the ratio that the codec came to."""
    key = treatment, model_header(model).digest if treatment.codec == VAE else "", len(squares)
    if (kept := CACHE.load(key)) is None:
        copies, sizes = zip(*(treat(rgb, treatment, model) for rgb in squares), strict=True)
        tiles = [t for rgb in copies for half in np.vsplit(rgb, 2) for t in np.hsplit(half, 2)]
        rows = load_encoder(make_recipe("dino-s16")).encode_tiles(tiles)
        kept = {"rows": rows, "ratio": squares[0].size / np.mean(sizes)}
        CACHE.save(key, **kept)
    return kept["rows"] / np.linalg.norm(kept["rows"], axis=1, keepdims=True), kept["ratio"]


def main(folder, models):
    entries, squares = zip(*regions(folder), strict=True)
    patients, organs = np.repeat([(e.repository, e.organ) for e in entries], 4, axis=0).T
    originals = vectors(squares, Treatment())[0]
    classifiers = [
        (held, LogisticRegression(C=100, max_iter=500).fit(originals[seen], organs[seen]))
        for seen, held in GroupKFold(10).split(originals, groups=patients)
    ]

    def answers(rows):
        matches = np.where(patients[:, None] == patients, -1, rows @ originals.T).argmax(1)
        labels = np.empty_like(organs)
        for held, classifier in classifiers:
            labels[held] = classifier.predict(rows[held])
        return matches, labels

    before = answers(originals)
    print(f"{len(organs)} tiles; {np.mean(before[1] == organs):.0%} get the right organ.\n")

    def cell(treatment, model=None):
        rows, reached = vectors(squares, treatment, model)
        changed = [np.sum(now != then) for now, then in zip(answers(rows), before, strict=True)]
        return "{}; {} ({:.0f}:1)".format(*changed, reached)

    print_table(
        ["Top matches; labels changed (ratio reached)", "JPEG 2000", "AVIF", *models],
        (
            [
                f"{ratio}:1",
                *(cell(Treatment(peer, ratio)) for peer in ("jpeg2000", "avif")),
                *(cell(Treatment(VAE, ratio), model) for model in models),
            ]
            for ratio in RATIOS[1:]
        ),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["shipped"])
