"""Region search on real slides: photographs found, recall, bytes, and what marking results gains.

Usage: python benchmarks/regions.py ATLAS [photographs recall marking] [--design] [--tiles-below MB]

ATLAS and the options are as for `retrieval.py`, whose archive this shares.
"""

import argparse
import hashlib
import math
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import print_table
from PIL import Image
from retrieval import FOLDER, LABS, atlas_table, indexed, out_of, regions, restained

import napari_splice as ns
from napari_splice.archive.store.collages import find_collage
from napari_splice.archive.store.places import CodedPlaces, cells_of
from napari_splice.embedding import make_recipe
from napari_splice.embedding.places import PlaceGrid, embed_views, joined
from napari_splice.embedding.vectors import unit
from napari_splice.progress import silent
from napari_splice.search import PlaceQuery

PHOTOGRAPHS, SIZES = 3, ((1024, 768), (700, 460))
QUERIES, ROUNDS = 100, 2


def tiled(archive):
    """Each case that has every tile indexed, with those tiles' cells and boxes."""
    found = []
    with archive._database.reading() as connection:
        for case in archive.cases():
            if coded := CodedPlaces.find(connection, find_collage(connection, case.id), 0):
                cells = cells_of(coded.rows())
                found.append((case, cells, coded.grid.boxes(cells, 0)))
    return found


def photograph(slide, middle, size, random):
    """At 0.5 µm/px, turned by any angle, and in another lab's stain."""
    reach = math.hypot(*size) / 4 / slide.mpp
    box = *np.round(middle - reach).astype(int).tolist(), round(2 * reach), round(2 * reach)
    image = Image.fromarray(slide.read(*box, mpp=0.5)).rotate(random.uniform(0, 360), Image.BICUBIC)
    left, top = (np.subtract(image.size, size) // 2).tolist()
    image = image.crop((left, top, left + size[0], top + size[1]))
    return restained(image, *LABS[random.integers(len(LABS))])


def photographs(archive):
    """Of a random point of tissue. Its place is found if the first hit overlaps the photograph
    about its middle: the two centres are no farther apart than half of the photograph's width."""
    random, answers = np.random.default_rng(0), {size: [] for size in SIZES}
    with tempfile.TemporaryDirectory() as folder:
        for case, _, boxes in tiled(archive):
            with archive.open_case(case) as slide:
                for size in SIZES * PHOTOGRAPHS:
                    x, y, side, _ = random.choice(boxes)
                    middle = (x, y) + random.random(2) * side
                    path = Path(folder, f"{random.integers(1 << 60)}.tif")
                    photograph(slide, middle, size, random).save(path)
                    answers[size].append(found_at(archive, path, case, middle, size))
    for size, rows in answers.items():
        yield "{} × {} px".format(*size), *map(out_of, zip(*rows, strict=True))


def found_at(archive, path, case, middle, size):
    with ns.open_slide(path, mpp=0.5) as picture:
        try:
            best = archive.search(picture, region=ns.Box(0, 0, *size), top=1).matches[0]
        except ns.SpliceError:
            return False, False
    x, y, width, height = best.pairs[0].match_box
    apart = math.dist(middle, (x + width / 2, y + height / 2)) * case.mpp
    return best.case == case, best.case == case and apart <= size[0] / 4


def unrounded(archive, case, cells):
    """The boxes of a case's indexed tiles, and the encoder's own vectors, which are kept."""
    key = hashlib.sha256(cells.tobytes()).hexdigest()[:8]
    if not (path := FOLDER / f"{archive.path.stem}-{case.path.stem}-{key}.npz").exists():
        with archive.open_case(case) as slide:
            recipe = replace(archive.recipe, lower_powers=())
            cells, vectors = joined(list(embed_views(slide, cells, recipe, "", silent)))[0]
            np.savez(path, boxes=PlaceGrid.of(slide).boxes(cells, 0), vectors=vectors)
    with np.load(path) as kept:
        return kept["boxes"], kept["vectors"]


def recall(archive):
    """Against the encoder's own vectors, with the query's patient left out."""
    cases, exact, places = tiled(archive), [], []
    for case, cells, _ in cases:
        boxes, vectors = unrounded(archive, case, cells)
        exact.append(vectors)
        places += [(case.id, *box) for box in boxes.tolist()]
    owners, random = np.array([place[0] for place in places]), np.random.default_rng(0)
    recalls = []
    with archive._snapshots.current() as view:
        space, labels, ids = (
            view.statistics().whitening,
            view.labels("diagnosis"),
            view.catalogue.case_ids,
        )
        index, stored = view.places(0), view.stored_places(0)
        vectors = unit(space.apply(np.concatenate(exact)))
        # RaBitQ's codes: the signs after a random rotation, and a factor that unbiases them.
        turn = np.linalg.qr(random.normal(size=(vectors.shape[1],) * 2))[0].astype(np.float32)
        bits = np.sign(vectors @ turn) / np.abs(vectors @ turn).sum(axis=1, keepdims=True)
        for row in random.integers(len(places), size=QUERIES):
            query, patient = vectors[row], labels.groups[ids == owners[row]]
            eligible = stored.complete & (labels.groups != patient)
            barred = np.where(np.isin(owners, ids[eligible]), 0, 9)
            truth, by_bits = (
                {places[n] for n in np.argsort(barred - cosines)[:10]}
                for cosines in (vectors @ query, bits @ (query @ turn))
            )
            (found,) = index.search(space, [PlaceQuery(query, query, eligible)], labels)
            groups, members, _ = index.nearest(space, query, found, 10)
            ours = {
                (ids[index.groups.slides[g[0]]], *stored.boxes(view.connection, g, m)[0])
                for g, m in zip(groups[:, None], members[:, None], strict=True)
            }
            recalls.append((len(truth & ours), len(truth & by_bits)))
    with closing(sqlite3.connect(archive.path)) as connection:
        (size,) = connection.execute(
            "SELECT sum(pgsize) FROM dbstat WHERE name = 'tile_codes'"
        ).fetchone()
        (coded,) = connection.execute("SELECT sum(length(codes)) / 140 FROM tile_codes").fetchone()
    shares = (f"{share:.0%}" for share in np.mean(recalls, axis=0) / 10)
    yield f"{len(places):,} of {len(cases)} slides", *shares, size // coded, size // len(places)


def marking(archive):
    """Each round, the top ten are liked if of the query's organ and unliked if not."""
    cases = archive.cases()
    organs, misses = Counter(case.diagnosis for case in cases), []
    for case in cases:
        wanted = organs[case.diagnosis] - sum(c.patient == case.patient for c in cases)
        with archive.open_case(case) as slide:
            for box in regions(case.path)[:1] if wanted else ():
                like, unlike, row = {}, [], []
                for _ in range(ROUNDS + 1):
                    found = archive.search(slide, region=box, like=like.values(), unlike=unlike)
                    for match in found.matches:
                        if match.case.diagnosis == case.diagnosis:
                            like.setdefault(match.case.id, match.example)
                        else:
                            unlike.append(match.example)
                    right = sum(m.case.diagnosis == case.diagnosis for m in found.matches)
                    row.append(min(10, wanted) - right)
                misses.append(row)
    yield len(misses), *(f"{mean:.2f}" for mean in np.mean(misses, axis=0))


TABLES = {
    photographs: ["Photograph at 20×", "Its slide first", "Its place first"],
    recall: ["Tiles", "Recall of ten", "By one-bit codes", "Bytes a place", "All levels', a tile"],
    marking: ["Regions", "Slides of the organ that the top ten miss", "One round", "Two rounds"],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("atlas", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--design", action="store_true")
    parser.add_argument("--tiles-below", type=float, default=math.inf, metavar="MB")
    options = parser.parse_args()
    use = "training" if options.design else "figures"
    archive = indexed(use, atlas_table(options.atlas, use), make_recipe(), options.tiles_below)
    for part, columns in TABLES.items():
        if part.__name__ in (options.parts or [part.__name__]):
            print_table(columns, part(archive))
