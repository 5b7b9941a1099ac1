"""How often the vote is given and right, for known tissue, for other organs, and for a rare class.

Usage: python benchmarks/votes.py [known other rare]
    [--encoder NAME] [--colour HOW] [--atlas FOLDER] [--no-lung] [--no-breakhis]

The shipped encoder has seen the other organs' images and the atlas's training slides.
Lung is for evaluation only: design with --no-lung. `--atlas` is a folder of the atlas's slides, as
REPOSITORY_SLIDE.svs, from which a further set of tiles is cut, labelled by their slide.
"""

import argparse
import csv
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measure import DATA, print_table
from PIL import Image

from napari_splice import Box, open_slide
from napari_splice.cache import DiskCache
from napari_splice.embedding import (
    DEFAULT_ENCODER,
    embed_collage,
    embed_region,
    make_recipe,
)
from napari_splice.embedding.places import (
    LEVELS,
    PlaceGrid,
    embed_views,
    joined,
    places_of,
    tissue_tiles,
)
from napari_splice.embedding.vectors import unit
from napari_splice.errors import NoTissueError
from napari_splice.files import cache_folder
from napari_splice.patching import select, survey
from napari_splice.progress import silent
from napari_splice.search import (
    BarcodeIndex,
    PlaceIndex,
    PlaceQuery,
    Ranker,
    Signature,
    SlideLabels,
    Voting,
    fit_statistics,
)

VECTORS = DiskCache("benchmark-votes-2", 1_000_000_000)
MPP = 0.5
TILE, FIELD = (224, 224), (700, 460)
FOLDS, DRAWS = 5, 10
OTHER_ORGANS = {
    "brca-m2c": ("breast", 0.5),
    "bcss": ("breast", 0.25),
    "brecahad": ("breast", 0.25),
    "kidney-pas-aidpath": ("kidney", 0.5),
    "oral-ocdc": ("mouth", 0.5),
    "oral-rahman": ("mouth", 0.2),
    "camelyon": ("lymph node", 1),
    "crc-val-he-7k": ("colon", 0.5),
    "nct-crc-100k": ("colon", 0.5),
    "prostate-rings": ("prostate", 0.5),
}


class Item(NamedTuple):
    value: str
    patient: str | None
    signature: Signature
    places: list[np.ndarray]
    """By level."""
    region: np.ndarray
    """The vector of the whole image as a region."""
    level: int


def cut(folder, sources, size, count):
    """Pieces of one size and scale, so that neither tells an organ. Sources: path, µm/px, value."""
    if (folder / "cases.csv").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    random, rows = np.random.default_rng(0), [("slide", "diagnosis")]
    for path, mpp, value in sources:
        with open_slide(path, fallback_mpp=mpp) as slide:
            extent = np.round(np.multiply(size, MPP / slide.mpp)).astype(int)
            if (room := slide.size - extent).min() < 0:
                continue
            found = 0
            for corner in random.integers(room + 1, size=(20 * count, 2)).tolist():
                image = slide.read(*corner, *extent.tolist(), mpp=MPP)
                if found < count and (image.mean(axis=2) < 215).mean() > 0.6:
                    rows.append((f"{len(rows)}.png", value))
                    Image.fromarray(image).save(folder / rows[-1][0])
                    if (found := found + 1) == count:
                        break
    with (folder / "cases.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


@cache
def items(name, column="diagnosis"):
    folder = (
        DATA / name
        if name in ("lung", "breakhis")
        else cache_folder("benchmarks") / f"votes-{name}"
    )
    if name.startswith("organs"):
        sources = [
            (path, mpp, organ)
            for source, (organ, mpp) in OTHER_ORGANS.items()
            for path in sorted(p for p in (DATA / "training" / source).rglob("*.*g"))[:30]
        ]
        cut(folder, sources, TILE if name == "organs-tiles" else FIELD, 1)
    elif name == "atlas":
        slides = sorted(OPTIONS.atlas.glob("*_HE.svs"))
        cut(folder, [(s, MPP, s.stem) for s in slides[:: max(1, len(slides) // 16)][:16]], TILE, 60)
    with (folder / "cases.csv").open(newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["slide"])
    signatures = embedded([folder / row["slide"] for row in rows])
    return [
        Item(row[column], row.get("patient"), *signature)
        for row, signature in zip(rows, signatures, strict=True)
        if signature
    ]


def embedded(paths):
    """What indexing and a region search make of each image; None for one without tissue."""
    recipe = make_recipe(OPTIONS.encoder, colour=OPTIONS.colour)
    for path in paths:
        key = path.parent.name, path.name, recipe.to_json()
        if not (kept := VECTORS.load(key)):
            try:
                with open_slide(path, mpp=MPP) as slide:
                    found = survey(slide, recipe.collage)
                    patches = list(
                        embed_collage(slide, select(found.lattice, recipe.collage), recipe)
                    )
                    cells = tissue_tiles(PlaceGrid.of(slide), found.tissue)
                    views = joined(list(embed_views(slide, cells, recipe, "", silent)))
                    region = embed_region(slide, Box(0, 0, *slide.size), recipe)
            except NoTissueError:
                yield None
                continue
            barcodes, vectors, shares, tiles, _ = Signature.of(patches)
            kept = {"barcodes": barcodes, "vectors": vectors, "shares": shares}
            kept |= {f"tiles {patch}": rows for patch, rows in enumerate(tiles)}
            kept |= {f"places {n}": places_of(views, n).vectors for n in range(LEVELS)}
            kept |= {"region": region.vector, "level": region.level}
            VECTORS.save(key, **kept)
        tiles = [kept[f"tiles {patch}"] for patch in range(len(kept["shares"]))]
        signature = Signature(kept["barcodes"], kept["vectors"], kept["shares"], tiles)
        places = [kept[f"places {level}"] for level in range(LEVELS)]
        yield signature, places, kept["region"], int(kept["level"])


def votes(known, queries, *, region=False):
    """What an archive of `known` says of each query, by the steps of `Archive.search`."""
    signatures = [item.signature for item in known]
    offsets = np.cumsum([0] + [len(one.barcodes) for one in signatures])
    index = BarcodeIndex(np.concatenate([one.barcodes for one in signatures]), offsets)
    labels = SlideLabels([item.value for item in known], [item.patient for item in known])

    def load(slides, tiles):
        return [signatures[s] if tiles else signatures[s]._replace(tiles=()) for s in slides]

    levels = {item.level for item in queries} if region else ()
    places = {n: PlaceIndex.of([item.places[n] for item in known]) for n in levels}
    statistics = fit_statistics(index, load, labels, places=places)
    ranker, everyone = Ranker(index, statistics.whitening, load), np.ones(len(known), bool)
    votings = {kind: Voting(labels, trials) for kind, trials in statistics.trials.items()}
    for item in queries:
        space, kind = statistics.whitening, item.level if region else "slide"
        if region:
            asked = PlaceQuery(space.apply(item.region), unit(space.apply(item.region)), everyone)
            ranked = places[kind].search(space, [asked], labels)[0].ranked
        else:
            ranked = ranker.rank(space.project(item.signature), "refined", everyone, labels)
        decision = votings[kind].decide(ranked, ~everyone)
        yield item.value, decision


def share(part, whole):
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "none given"


def unnamed(found):
    return [item._replace(patient=None) for item in found]


def sets():
    if OPTIONS.breakhis:
        yield "BreakHis, benign or malignant", items("breakhis", "behaviour")
        yield "BreakHis, eight diagnoses", items("breakhis")
        yield "BreakHis, eight diagnoses, patients unnamed", unnamed(items("breakhis"))
    if OPTIONS.atlas:
        yield "Atlas tiles, by slide", items("atlas")
    if OPTIONS.lung:
        yield "Lung", items("lung")


def known_tissue():
    """Each fifth of the patients against an archive that was made without them."""
    for name, found in sets():
        people = SlideLabels([], [item.patient for item in found]).groups
        people = np.unique(people, return_inverse=True)[1]
        fold = np.random.default_rng(0).permutation(people.max() + 1)[people] % FOLDS
        for region in (False, True):
            said = [
                answer
                for k in range(FOLDS)
                for answer in votes(
                    [item for item, f in zip(found, fold, strict=True) if f != k],
                    [item for item, f in zip(found, fold, strict=True) if f == k],
                    region=region,
                )
            ]
            given = [truth == decision.vote for truth, decision in said if decision.vote]
            first = sum(truth == decision.differential[0].value for truth, decision in said)
            withheld = Counter(decision.withheld for _, decision in said if decision.withheld)
            yield (
                name,
                "region" if region else "slide",
                f"{first / len(said):.1%}",
                share(len(given), len(said)),
                share(sum(given), len(given)),
                ", ".join(f"{reason} {count}" for reason, count in withheld.most_common()),
            )


def other_organs():
    trials = []
    if OPTIONS.breakhis:
        fields = [item for item in items("organs-fields") if item.value != "breast"]
        breast = items("breakhis", "behaviour")
        trials.append(("BreakHis", "fields of other organs", [(breast, fields)]))
        trials.append(("BreakHis, patients unnamed", "the same", [(unnamed(breast), fields)]))
    if OPTIONS.atlas:
        names = sorted({item.value for item in items("atlas")})
        quarters = [
            [[i for i in items("atlas") if (i.value in names[k::4]) == inside] for inside in (1, 0)]
            for k in range(4)
        ]
        trials.append(("Atlas tiles of four slides", "tiles of the other slides", quarters))
    if OPTIONS.lung:
        trials.append(("Lung", "tiles of other organs", [(items("lung"), items("organs-tiles"))]))
    if OPTIONS.lung and OPTIONS.breakhis:
        trials.append(("Lung", "BreakHis", [(items("lung"), items("breakhis"))]))
    for name, queries, pairs in trials:
        cells = []
        for region in (False, True):
            said = [d.vote for pair in pairs for _, d in votes(*pair, region=region)]
            cells.append(share(sum(map(bool, said)), len(said)))
        yield name, queries, *cells


def rare_class():
    """Five cases of one class among those of the others, searched with 40 more. Several draws."""
    trials = []
    if OPTIONS.atlas:
        names = sorted({item.value for item in items("atlas")})
        for rare in names:
            found = [
                i if i.value == rare else i._replace(value=f"half {names.index(i.value) % 2}")
                for i in items("atlas")
            ]
            trials.append(("Atlas tiles, each slide in turn", found, rare))
    if OPTIONS.lung:
        for rare in sorted({item.value for item in items("lung")}):
            trials += [(f"Lung, {rare}", items("lung"), rare)] * DRAWS
    random, rows = np.random.default_rng(0), {}
    for name, found, rare in trials:
        found = [found[i] for i in random.permutation(len(found))]
        few, many = ([i for i in found if (i.value == rare) == is_rare] for is_rare in (1, 0))
        said = [decision for _, decision in votes(few[:5] + many[:492], few[5:45])]
        wrong = np.mean([d.vote not in (None, rare) for d in said])
        listed = np.mean([rare in [c.value for c in d.differential] for d in said])
        rows.setdefault(name, []).append((wrong, np.mean([d.vote == rare for d in said]), listed))
    for name, draws in rows.items():
        wrong, right, listed = np.mean(draws, axis=0)
        yield name, f"{wrong:.1%}", f"{max(draws)[0]:.1%}", f"{right:.1%}", f"{listed:.1%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--atlas", type=Path)
    parser.add_argument("--no-lung", dest="lung", action="store_false")
    parser.add_argument("--no-breakhis", dest="breakhis", action="store_false")
    parser.add_argument("--colour", choices=["normalised", "as scanned"], default="normalised")
    parser.add_argument("tables", nargs="*", default=["known", "other", "rare"])
    OPTIONS = parser.parse_args()
    tables = {
        "known": (
            known_tissue,
            ["Set", "Query", "First of the differential right", "Votes", "Right", "Withheld"],
        ),
        "other": (other_organs, ["Archive", "Queries", "Votes, as slides", "As regions"]),
        "rare": (
            rare_class,
            ["Five among 497", "Wrong votes", "Worst draw", "Right votes", "In the differential"],
        ),
    }
    for rows, columns in map(tables.__getitem__, OPTIONS.tables):
        print_table(columns, rows())
