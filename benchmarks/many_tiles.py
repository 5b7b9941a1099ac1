"""A click among millions of tiles, beside faiss at the same recall.

Usage: python benchmarks/many_tiles.py REAL.splice MILLIONS [--faiss] [--no-recall] [--keep]

The large archive is made from a real one's codes. Each of its slides takes groups of tiles from
one real slide. Their centres are moved together by a mixture of the differences between real
slides, and each by a mixture of the differences within that slide. A group's members keep their
real differences from the centre, or get the opposite ones. Queries are tiles of a real slide that
is not used. The archive takes 145 MB for a million tiles, and is deleted unless `--keep` is given.

Recall is against an exact scan of those codes. faiss gets eight bits a number, as rounding them to
four a second time keeps it under 80%, and reads ever more lists until it has our recall.
"""

import argparse
import time
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
from measure import print_table, seconds

import napari_splice as ns
from napari_splice.archive.store.cases import write_labels
from napari_splice.archive.store.collages import PackedCollage, find_collage, write_collage
from napari_splice.archive.store.database import state
from napari_splice.archive.store.inputs import insert_case
from napari_splice.archive.store.places import (
    CodedPlaces,
    PackedLevel,
    PackedPlaces,
    cells_of,
    write_places,
)
from napari_splice.embedding import unpack_tiles
from napari_splice.embedding.places import PlaceGrid, Places
from napari_splice.embedding.vectors import PART_BYTES, pack_rows, unit
from napari_splice.files import cache_folder
from napari_splice.search import PlaceQuery, archive_statistics

TILES_A_SLIDE, QUERIES, LISTS = 10_000, 20, 1024


def real_slides(real):
    """Each tiled case with its groups' sizes and centres, and its rows of codes."""
    with real._database.reading() as connection:
        for case in real.cases():
            if coded := CodedPlaces.find(connection, find_collage(connection, case.id), 0):
                centres = unpack_tiles(coded.centres, np.zeros(256))
                yield case, coded.sizes.astype(int), centres, coded.rows()


def mixtures(differences, count, random):
    """With half the spread of the differences themselves."""
    weights = random.standard_normal((count, len(differences)), np.float32)
    return weights @ differences / (2 * len(differences) ** 0.5)


def varied(sizes, centres, rows, between, random):
    groups = random.integers(len(sizes), size=round(TILES_A_SLIDE / sizes.mean()))
    moved = centres[groups] + mixtures(between, 1, random)
    moved += mixtures(centres - centres.mean(axis=0), len(groups), random)
    firsts, counts = (sizes.cumsum() - sizes)[groups], sizes[groups]
    codes = rows[(firsts - counts.cumsum() + counts).repeat(counts) + np.arange(counts.sum()), 4:]
    opposite = np.where(np.arange(codes.shape[1]) % PART_BYTES < 2, 0, 255).astype(np.uint8)
    codes[(random.random(len(groups)) < 0.5).repeat(counts)] ^= opposite
    cells = np.stack(np.divmod(np.arange(len(codes)), 100), axis=1)
    return PackedLevel.of_codes(cells, codes, counts, pack_rows(moved))


def generate(path, real, sources, slides):
    random, archive = np.random.default_rng(0), ns.Archive.create(path, real.recipe)
    means = np.stack([centres.mean(axis=0) for _, _, centres, _ in sources])
    collages = [PackedCollage.of(real.patches(case)[:4]) for case, *_ in sources]
    # Only clicks are timed, so the wider levels have one place.
    wider = [PackedLevel.of(Places(np.zeros((1, 2), int), means[:1]))] * 3
    for first in range(0, slides, 100):
        with archive._database.writing() as connection:
            for n in range(first + 1, min(slides, first + 100) + 1):
                source = n % len(sources)
                insert_case(connection, f"{n:032x}", Path(f"/slides/{n}.svs"), 0.5)
                write_collage(connection, n, state(connection, "recipe"), collages[source])
                tiles = varied(*sources[source][1:], means - means.mean(axis=0), random)
                grid = PlaceGrid(256, 25_600, 51_200)
                write_places(connection, n, PackedPlaces(grid, [tiles, *wider]))
                write_labels(connection, {n: {"diagnosis": f"D{source}", "patient": f"P{n}"}})
    with mock.patch.multiple(archive_statistics, _TRIALS=30, _FEWEST_TRIALS=30, _REGION_TRIALS=10):
        archive.remove([])  # Stores the statistics, as every change does.


def blocks(index, space):
    """Every tile of the archive, in order, less the centre of its space."""
    for first in range(0, len(index.groups.sizes), 32):
        block = index.read(np.arange(first, min(first + 32, len(index.groups.sizes))))
        block -= space.centre
        yield block


def new_faiss(index, space):
    import faiss

    groups = np.random.default_rng(0).choice(len(index.groups.sizes), 40 * LISTS, replace=False)
    sample = unit(
        space.apply(
            np.concatenate([index.read(g)[::32] for g in np.array_split(np.sort(groups), 100)])
        )
    )
    peer = faiss.index_factory(256, f"IVF{LISTS},SQ8", faiss.METRIC_INNER_PRODUCT)
    peer.train(sample)
    return peer


def lookups(view, queries, with_faiss):
    """The ten best tiles alone: rows of a name, a recall and the median seconds."""
    space, index, labels = view.statistics(0).whitening, view.places(0), view.labels("diagnosis")
    queries, everyone = unit(space.apply(queries)), np.ones(len(view), bool)
    peer = new_faiss(index, space) if with_faiss else None
    best, rows, start = np.full((QUERIES, 10), -2.0), np.zeros((QUERIES, 10), int), 0
    damped = space.damp(queries)
    for block in blocks(index, space):
        cosines = damped @ block.T / space.lengths(block)
        for q in np.flatnonzero(cosines.max(axis=1) > best.min(axis=1)):
            joined = np.r_[best[q], cosines[q]]
            kept = np.argpartition(-joined, 10)[:10]
            best[q], rows[q] = joined[kept], np.r_[rows[q], start : start + len(block)][kept]
        start += len(block)
        if peer:
            peer.add(unit(space.damp(block)))
    firsts = index.groups.sizes.cumsum(dtype=int) - index.groups.sizes

    def ours(query):
        (found,) = index.search(space, [PlaceQuery(query, query, everyone)], labels)
        groups, members, _ = index.nearest(space, query, found, 10)
        return firsts[groups] + members

    def measured(find):
        times, right = [], 0
        for query, truth in zip(queries, rows, strict=True):
            start = time.perf_counter()
            right += np.isin(find(query), truth).sum()
            times.append(time.perf_counter() - start)
        return right / rows.size, np.median(times)

    wanted, taken = measured(ours)
    yield f"Ours, ten best of {start:,}", f"{wanted:.1%}", f"{taken:.3f}", ""
    for probes in 2 ** np.arange(4, LISTS.bit_length()) if peer else ():
        peer.nprobe = int(probes)
        recall, taken = measured(lambda query: peer.search(query[None], 10)[1][0])
        name, held = f"faiss IVF{LISTS},SQ8, {probes} lists", start * (peer.code_size + 8)
        yield name, f"{recall:.1%}", f"{taken:.3f}", f"{held / 1e6:.0f}"
        if recall >= wanted:
            break


def main(options):
    real = ns.Archive.open(options.real)
    (case, *_, rows), *sources = real_slides(real)
    path = cache_folder("benchmarks") / f"tiles-{options.millions}.splice"
    if not path.exists():
        generate(path, real, sources, round(options.millions * 1e6 / TILES_A_SLIDE))
    archive, process = ns.Archive.open(path), psutil.Process()
    with real.open_case(case) as slide:
        cells = np.random.default_rng(0).choice(cells_of(rows), QUERIES, replace=False)
        clicks = [ns.Box(*box) for box in PlaceGrid.of(slide).boxes(cells, 0).tolist()]
        real.search(slide, region=clicks[0])  # Loads the encoder and the compiled loops.
        before, results = process.memory_info().rss, []
        first, *others = (
            seconds(lambda box=box: results.append(archive.search(slide, region=box)))
            for box in clicks
        )
        added = f"{(process.memory_info().rss - before) / 1e6:.0f}"
    yield "A whole search, the first", "", f"{first:.2f}", ""
    yield "A whole search, to the vote", "", f"{np.median(others):.3f}", added
    if not options.no_recall:
        with archive._snapshots.current() as view:
            queries = np.stack([result.patches[0].vector for result in results])
            yield from lookups(view, queries, options.faiss)
    if not options.keep:
        path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path)
    parser.add_argument("millions", type=int)
    parser.add_argument("--faiss", action="store_true")
    parser.add_argument("--no-recall", action="store_true")
    parser.add_argument("--keep", action="store_true")
    print_table(["", "Recall", "Seconds", "Memory added, MB"], main(parser.parse_args()))
