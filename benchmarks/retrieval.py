"""How good the matches are, on real tissue. The first run indexes two sets with three encoders.

Usage: python benchmarks/retrieval.py [accuracy assembled copies strangers precision]
"""

import sys
import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
from measure import DATA, print_table
from PIL import Image
from skimage import color, data
from sklearn.metrics import f1_score

from napari_splice import open_slide
from napari_splice.archive import Archive
from napari_splice.embedding import make_recipe, patches
from napari_splice.embedding.encoders.weights import locate
from napari_splice.evaluation import evaluate
from napari_splice.files import cache_folder
from napari_splice.patching.descriptors import describe
from napari_splice.patching.selection import shares, splice
from napari_splice.search import (
    BarcodeIndex,
    Signature,
    fit_yardstick,
    refined_distances,
    shortlist,
)
from napari_splice.slide import Box

LABELS = {"breakhis": "behaviour", "lung": "diagnosis"}
PAPER, DEFAULT = "densenet121", "dino-s16"


@cache
def archive(name, encoder=DEFAULT):
    path = cache_folder("benchmarks") / f"{name}-{encoder}.splice"
    found = Archive.open(path) if path.exists() else Archive.create(path, make_recipe(encoder))
    found.add([DATA / name], labels=DATA / name / "cases.csv", mpp=0.5)
    return found


@cache
def signatures(name, encoder=DEFAULT):
    """The cases in the order of their names, and their signatures."""
    cases, _, _, signature = archive(name, encoder).snapshot()
    order = sorted(range(len(cases)), key=lambda i: cases[i].name)
    return [cases[i] for i in order], [signature(i) for i in order]


def index_of(slides):
    offsets = np.cumsum([0] + [len(slide.barcodes) for slide in slides])
    return BarcodeIndex(np.concatenate([slide.barcodes for slide in slides]), offsets)


def search(image, name, mpp=0.5, **options):
    with tempfile.TemporaryDirectory() as folder:
        image.save(path := Path(folder, "query.tif"))
        with open_slide(path, mpp=mpp) as slide, Archive.open(archive(name).path) as opened:
            return opened.search(slide, **options)


def print_errors(title, rows):
    baseline = 1 - np.mean(next(iter(rows.values())))
    print_table(
        [title, *LABELS, "Errors cut"],
        [
            (name, *(f"{f1:.3f}" for f1 in scores), f"{1 - (1 - np.mean(scores)) / baseline:.0%}")
            for name, scores in rows.items()
        ],
    )


def accuracy():
    rows = {
        f"{encoder}, {ranking}": [
            evaluate(archive(name, encoder), label, ranking).scores["top1"].metrics.f1
            for name, label in LABELS.items()
        ]
        for encoder in (PAPER, DEFAULT, "vae")
        for ranking in ("barcode", "refined")
    }
    print_errors("Top-1 macro F1, patients left out", rows)


def deal(name, rng):
    """Slides as (label, images). No image or patient is in two."""
    cases, _ = signatures(name)
    piles = {}
    for image in rng.permutation(len(cases)):
        piles.setdefault(cases[image].patient or cases[image].diagnosis, []).append(image)
    if name == "breakhis":
        return [(cases[pile[0]].value("behaviour"), pile[:10]) for pile in piles.values()]
    # Like a resection, a tumour's slide holds normal lung too.
    normal = piles.pop("normal")
    slides = [
        (label, rng.permutation([pile.pop() for _ in range(7)] + [normal.pop() for _ in range(3)]))
        for label, pile in piles.items()
        for _ in range(20)
    ]
    return slides + [("normal", normal[start : start + 10]) for start in range(0, 120, 10)]


def assembled_distances(name, collages):
    for encoder in (PAPER, DEFAULT):
        fields = signatures(name, encoder)[1]
        slides = [
            Signature(*(np.vstack([fields[i][part] for i in images]) for part in (0, 1)), weights)
            for images, weights in collages
        ]
        yield f"{encoder}, barcode", np.vstack([b for _, b in index_of(slides).all_distances()])
    yardstick = fit_yardstick(slides, range(len(slides)))
    slides = list(map(yardstick.project, slides))
    even = [slide._replace(shares=np.ones(len(slide.shares))) for slide in slides]
    for method, queries in (("refined, equal weights", even), ("refined", slides)):
        yield f"{DEFAULT}, {method}", np.array([refined_distances(q, slides) for q in queries])


def assembled():
    """Each image stands in for a field; SPLICE picks the collage, and gives the shares."""
    scores = {}
    for name in LABELS:
        small = [Image.open(case.path).resize((32, 32), Image.BOX) for case in signatures(name)[0]]
        colours = describe(list(map(np.asarray, small)))["histogram"]
        for seed in range(10):
            labels, images = zip(*deal(name, np.random.default_rng(seed)), strict=True)
            collages = []
            for fields in map(np.array, images):
                references = splice(colours[fields]).references
                collages.append((fields[references], shares(colours[fields], references)))
            for method, distances in assembled_distances(name, collages):
                np.fill_diagonal(distances, np.inf)
                f1 = f1_score(labels, np.take(labels, distances.argmin(axis=1)), average="macro")
                scores.setdefault(method, {}).setdefault(name, []).append(f1)
    rows = {method: np.mean(list(sets.values()), axis=1) for method, sets in scores.items()}
    print_errors("Assembled slides, top-1 macro F1, ten deals", rows)


def restained(image):
    density = -np.log((np.asarray(image) + 1.0) / 256)
    density = (density @ color.hed_from_rgb * (1.15, 0.85, 1)) @ color.rgb_from_hed
    return Image.fromarray((256 * np.exp(-density) - 1).clip(0, 255).round().astype(np.uint8))


def copies():
    changes = {
        "Turned 90°": (lambda image: image.transpose(Image.ROTATE_90), 0.5),
        "Turned 20°": (lambda image: image.rotate(20, Image.BICUBIC, True, fillcolor="white"), 0.5),
        "Mirrored": (lambda image: image.transpose(Image.FLIP_LEFT_RIGHT), 0.5),
        "Haematoxylin +15%, eosin −15%": (restained, 0.5),
        "Enlarged to 40×": (lambda image: image.resize(np.multiply(image.size, 2).tolist()), 0.25),
    }
    originals = {"breakhis": signatures("breakhis")[0][7::14], "lung": signatures("lung")[0][::37]}

    def found(change, mpp, name):
        first = [search(change(Image.open(c.path)), name, mpp, top=1) for c in originals[name]]
        hits = [r.matches[0].case.id == c.id for r, c in zip(first, originals[name], strict=True)]
        return f"{sum(hits)} of {len(hits)}"

    print_table(
        ["Original found first", *LABELS],
        ((title, *(found(*how, name) for name in LABELS)) for title, how in changes.items()),
    )


def recognised(queries, slides, yardstick):
    index, projected = index_of(slides), list(map(yardstick.project, slides))
    for query in queries:
        listed = shortlist(index.distances(query.barcodes))
        distances = refined_distances(yardstick.project(query), [projected[i] for i in listed])
        yield yardstick.recognises(query, [slides[i] for i in listed[distances.argsort()[:10]]])


def newcomers(name, *, patients_known=True):
    """Each fifth of the patients against an archive, and a yardstick, made without them."""
    cases, slides = signatures(name)
    people = np.unique([case.patient or case.name for case in cases], return_inverse=True)[1]
    for fold in range(5):
        kept = np.random.default_rng(0).permutation(np.flatnonzero(people % 5 != fold))
        others = [slides[i] for i in kept]
        yardstick = fit_yardstick(
            others, [cases[i].patient if patients_known else None for i in kept]
        )
        yield from recognised(
            [slides[i] for i in np.flatnonzero(people % 5 == fold)], others, yardstick
        )


def strangers():
    def stored(queries, name):
        yardstick = archive(name).snapshot().yardstick
        return recognised(signatures(queries)[1], signatures(name)[1], yardstick)

    def searched(images, **options):
        for image in images:
            result = search(image, "breakhis", **options)
            yield "nothing in this archive is close" not in result.verdict

    with open_slide(DATA / "slides" / "OS-2-ndpi.ome.tif") as slide:
        ihc = [slide.read(0, y, 1500, 1000, mpp=0.5) for y in (0, 1000)]
    ihc = [Image.fromarray(image) for image in [*ihc, data.immunohistochemistry()]]
    lung = [Image.open(case.path) for case in signatures("lung")[0][::37]]
    click = {"region": Box(200, 200, 1, 1)}
    own_clicks = (archive("breakhis").search(c, **click) for c in signatures("breakhis")[0][::7])
    rows = {
        "breakhis: new breakhis patients": newcomers("breakhis"),
        "breakhis without patient numbers: the same": newcomers("breakhis", patients_known=False),
        "breakhis: clicks on other patients": ("is close" not in r.verdict for r in own_clicks),
        "lung: new lung tiles": newcomers("lung"),
        "breakhis: lung": stored("lung", "breakhis"),
        "breakhis: clicks on lung": searched(lung, **click),
        "breakhis: IHC": searched(ihc),
        "breakhis: clicks on IHC": searched(ihc, **click),
        "lung: breakhis": stored("breakhis", "lung"),
    }
    print_table(
        ["Archive: queries", "Have something close"],
        ((title, f"{sum(said := list(row))} of {len(said)}") for title, row in rows.items()),
    )


def precision():
    from napari_splice.embedding.encoders.torch_models import torch_encoder

    recipe = archive("breakhis").recipe
    exact = torch_encoder(recipe.network, locate(recipe), "cpu")
    same = []
    for case in signatures("breakhis")[0][::24]:
        quick = search(Image.open(case.path), "breakhis", patient=case.patient)
        with mock.patch.object(patches, "load_encoder", return_value=exact):
            true = search(Image.open(case.path), "breakhis", patient=case.patient)
        first, second = ([match.case.id for match in r.matches] for r in (quick, true))
        same.append(
            (first[0] == second[0], len({*first} & {*second}) / 10, quick.vote == true.vote)
        )
    print_table(
        ["int8 archive, float32 queries", "Same first match", "Same top ten", "Same vote"],
        [(len(same), *(f"{share:.0%}" for share in np.mean(same, axis=0)))],
    )


if __name__ == "__main__":
    for part in (accuracy, assembled, copies, strangers, precision):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
