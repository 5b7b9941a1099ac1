"""What is learnt from a whole archive: its space, and what its own slides find in it.

No vote is stored, only who was found, so that any column and any correction is judged at once.
"""

import io
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.embedding.places import LEVELS
from napari_splice.embedding.vectors import unit
from napari_splice.progress import Progress, silent
from napari_splice.search.index import BarcodeIndex
from napari_splice.search.labels import SlideLabels
from napari_splice.search.place_index import PlaceIndex, PlaceQuery
from napari_splice.search.ranking import Load, Ranked, Ranker
from napari_splice.search.signature import Signature
from napari_splice.search.whitening import Whitening, fit_whitening

NOBODY = -1
_FORMAT = 4
_SAMPLE = 1000
_TILED_SAMPLE = 100
_PATCHES_A_SLIDE = 48
_TRIALS = 1000
_REGION_TRIALS = 300
_FEWEST_TRIALS = 200
"""With fewer patients, their further slides are tried too, to learn what is close."""
_NEIGHBOURS = 64
_REGION_NEIGHBOURS = 40
_MEMORY = 300e6
_STAGE = "Testing the archive on its own cases"

QueryKind = Literal["slide"] | int
"""A whole slide, or a region by its level. Each has its own trials, as small ones are noisier."""
KINDS: tuple[QueryKind, ...] = ("slide", *range(LEVELS))


class Trials(NamedTuple):
    """Searches with the archive's own `slides`, each with its patient left out."""

    slides: NDArray[np.intp]
    neighbours: NDArray[np.intp]
    """(trial, rank), nearest first. `NOBODY` fills a row, and stands for a removed slide."""
    distances: NDArray[np.float32]
    gaps: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class ArchiveStatistics:
    whitening: Whitening
    trials: Mapping[QueryKind, Trials]
    best_by_barcode: NDArray[np.float32]
    counts: tuple[int, int]
    """How many slides the archive had, and how many of them a diagnosis."""

    def to_bytes(self, ids: NDArray[np.int64]) -> bytes:
        """`ids` names the slide at each position for good, in rising order."""
        arrays = {"format": _FORMAT, "counts": self.counts, "barcode": self.best_by_barcode}
        for kind, trials in self._renumbered(ids).trials.items():
            arrays |= {f"{kind} {field}": rows for field, rows in trials._asdict().items()}
        arrays |= self.whitening._asdict()
        np.savez(stream := io.BytesIO(), allow_pickle=False, **arrays)  # type: ignore[arg-type]
        return zlib.compress(stream.getvalue(), 1)  # Which also adds a checksum.

    @classmethod
    def from_bytes(cls, data: bytes, ids: NDArray[np.int64]) -> "ArchiveStatistics":
        """Raises ValueError for bytes that are damaged or of another version: fit new ones."""
        try:
            arrays = dict(np.lib.npyio.NpzFile(io.BytesIO(zlib.decompress(data))))
            if arrays["format"] != _FORMAT:
                raise ValueError("The statistics are of another version.")
            whitening = Whitening(*(arrays[field] for field in Whitening._fields))
            trials = {
                kind: Trials(*(arrays[f"{kind} {field}"] for field in Trials._fields))
                for kind in KINDS
                if f"{kind} slides" in arrays
            }
            stored = cls(whitening, trials, arrays["barcode"], tuple(arrays["counts"].tolist()))
        except zlib.error as error:
            raise ValueError("The statistics are damaged, or of the first version.") from error
        largest = max(rows.max(initial=0) for t in trials.values() for rows in (*t[:2], ids))
        positions = np.full(largest + 1, NOBODY)
        positions[ids] = np.arange(len(ids))
        return stored._renumbered(positions)

    def _renumbered(self, numbers: NDArray[np.int64]) -> "ArchiveStatistics":
        numbers = np.append(numbers, NOBODY)
        trials = {
            kind: one._replace(slides=numbers[one.slides], neighbours=numbers[one.neighbours])
            for kind, one in self.trials.items()
        }
        return replace(self, trials=trials)


def fit_statistics(
    barcodes: BarcodeIndex,
    load: Load,
    diagnoses: SlideLabels,
    progress: Progress = silent,
    *,
    places: Mapping[int, PlaceIndex] | None = None,
) -> ArchiveStatistics:
    """Learn the archive's space, then search it with some of its own slides.

    `diagnoses` only sees to it that rare ones are tried, and that diagnosed slides are found.
    Regions are tried at the levels for which `places` are given.
    """
    progress(_STAGE, 0, 0)
    shuffled = np.random.default_rng(0).permutation(len(barcodes)).tolist()
    sample = load(shuffled[:_TILED_SAMPLE], True) + load(shuffled[_TILED_SAMPLE:_SAMPLE], False)
    whitening = fit_whitening(list(map(_trimmed, sample)))
    del sample
    ranker = Ranker(barcodes, whitening, load, _MEMORY)
    # From the other end: the slides that the space was fitted on lie nearer than new ones do.
    slides = _trial_slides(shuffled[::-1], diagnoses)
    found, by_barcode = [], []
    for done, slide in enumerate(slides):
        progress(_STAGE, done, len(slides))
        query = _trimmed(*ranker.projected([slide]))
        others = diagnoses.groups != diagnoses.groups[slide]
        found.append(_shortened(ranker.rank(query, "refined", others, diagnoses), diagnoses))
        if done < _FEWEST_TRIALS:
            by_barcode.append(barcodes.distances(query.barcodes)[others].min(initial=np.inf))
    trials: dict[QueryKind, Trials] = {"slide": _trials(slides, found)}
    for level, index in (places or {}).items():
        trials[level] = _region_trials(
            index, whitening, slides[:_REGION_TRIALS], diagnoses, progress
        )
    counts = len(barcodes), int(diagnoses.labelled.sum())
    return ArchiveStatistics(whitening, trials, np.array(by_barcode, np.float32), counts)


def _trial_slides(shuffled: list[int], diagnoses: SlideLabels) -> list[int]:
    """A slide of each patient, taking the diagnoses in turn, so that the rare ones are all in."""
    groups, codes = diagnoses.groups.tolist(), diagnoses.codes.tolist()
    first: dict[int, int] = {}
    for slide in sorted(shuffled, key=lambda slide: codes[slide] < 0):
        first.setdefault(groups[slide], slide)
    seen: Counter[int] = Counter()
    turn = {}
    for slide in first.values():
        turn[slide] = seen[codes[slide]]
        seen[codes[slide]] += 1
    chosen = sorted(turn, key=turn.__getitem__)[:_TRIALS]
    return chosen + [s for s in shuffled if s not in turn][: max(0, _FEWEST_TRIALS - len(chosen))]


def _region_trials(
    index: PlaceIndex,
    space: Whitening,
    slides: list[int],
    diagnoses: SlideLabels,
    progress: Progress,
) -> Trials:
    """With one place of each slide, drawn at random."""
    random, (starts, sizes) = np.random.default_rng(0), (index.groups.starts, index.groups.sizes)
    queries = []
    for slide in slides:
        own = sizes[starts[slide] : starts[slide + 1]]
        group = starts[slide] + random.choice(len(own), 1, p=own / own.sum())
        vector = space.apply(random.choice(index.read(group)))
        queries.append(
            PlaceQuery(vector, unit(vector), diagnoses.groups != diagnoses.groups[slide])
        )
    found = index.search(space, queries, diagnoses, lambda _, *done: progress(_STAGE, *done))
    return _trials(slides, [_shortened(f.ranked, diagnoses, _REGION_NEIGHBOURS) for f in found])


def _shortened(ranked: Ranked, diagnoses: SlideLabels, nearest: int = _NEIGHBOURS) -> Ranked:
    """The nearest slides, and any beyond them that are among the nearest diagnosed patients'."""
    kept = np.arange(len(ranked.slides)) < nearest
    kept[diagnoses.one_a_patient(ranked.slides)[: nearest // 2]] = True
    return ranked.only(kept)


def _trials(slides: list[int], found: list[Ranked]) -> Trials:
    shape = len(slides), max(1, *(len(ranked.slides) for ranked in found))
    arrays = np.full(shape, NOBODY), *np.full((2, *shape), np.inf, np.float32)
    for row, ranked in enumerate(found):
        for array, values in zip(arrays, ranked, strict=True):
            array[row, : len(values)] = values
    return Trials(np.array(slides), *arrays)


def _trimmed(slide: Signature) -> Signature:
    """Bounds the work on an archive that keeps whole lattices."""
    some = slice(None, None, 1 + (len(slide.vectors) - 1) // _PATCHES_A_SLIDE)
    barcodes, vectors, shares, tiles, lengths = slide
    return Signature(barcodes[some], vectors[some], shares[some], tiles[some], lengths[some])
