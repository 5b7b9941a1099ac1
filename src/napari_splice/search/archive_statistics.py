"""What is learnt from a whole archive: its space, and what its own slides find in it.

No vote is stored, only who was found, so that any column and any correction is judged at once.
"""

import io
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from napari_splice.progress import Progress, silent
from napari_splice.search.distances import compare_region
from napari_splice.search.index import BarcodeIndex
from napari_splice.search.labels import SlideLabels
from napari_splice.search.ranking import Load, Ranked, Ranker
from napari_splice.search.signature import Signature
from napari_splice.search.whitening import Whitening, fit_whitening

NOBODY = -1
_FORMAT = 3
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

QueryKind = Literal["slide", "region", "click"]
"""Each has trials of its own, as a few tiles are noisier than a collage."""


def kind_of_region(tiles: int) -> QueryKind:
    return "click" if tiles <= 2 else "region"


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
                for kind in get_args(QueryKind)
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
    regions: bool = True,
) -> ArchiveStatistics:
    """Learn the archive's space, then search it with some of its own slides.

    `diagnoses` only sees to it that rare ones are tried, and that diagnosed slides are found.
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
    if regions:
        trials |= _region_trials(ranker, slides[:_REGION_TRIALS], diagnoses, progress)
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
    ranker: Ranker, slides: list[int], diagnoses: SlideLabels, progress: Progress
) -> dict[QueryKind, Trials]:
    """A tile and a larger part of a patch of each slide, among the slides nearest to that patch."""
    random = np.random.default_rng(0)
    queries, listed = [], []
    asked_by: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for trial, slide in enumerate(slides):
        progress(_STAGE, trial, 2 * len(slides))
        (whole,) = ranker.projected([slide], True)
        patch = random.choice(len(whole.shares), p=whole.shares / whole.shares.sum())
        queries.append([_part(whole, patch, tiles) for tiles in (1, 4 if trial % 2 else None)])
        others = diagnoses.groups != diagnoses.groups[slide]
        ranked = ranker.rank(queries[-1][0], "refined", others, diagnoses)
        listed.append(_shortened(ranked, diagnoses, _REGION_NEIGHBOURS).slides)
        for place, match in enumerate(listed[-1].tolist()):
            asked_by[match].append((trial, place))
    # Slide by slide, so that the tiles of each are read once.
    measured = [np.empty((2, 2, len(matches))) for matches in listed]
    for done, (match, askers) in enumerate(asked_by.items()):
        progress(_STAGE, len(asked_by) + done, 2 * len(asked_by))
        (signature,) = ranker.projected([match], True)
        for trial, place in askers:
            measured[trial][..., place] = [compare_region(q, signature) for q in queries[trial]]
    clicks, regions = (
        _trials(slides, [Ranked.sorted(s, m[size]) for s, m in zip(listed, measured, strict=True)])
        for size in (0, 1)
    )
    return {"click": clicks, "region": regions}


def _part(slide: Signature, patch: int, count: int | None) -> Signature:
    """A patch as a region, with `count` tiles from its middle or with all."""
    one = slice(patch, patch + 1)
    length = slide.lengths[0][one]
    tiles, lengths = slide.vectors[one], length
    if slide.tiles:
        tiles, lengths = slide.tiles[patch], slide.lengths[1 + patch]
    start = max(0, len(tiles) - (count or len(tiles))) // 2
    some = slice(start, count and start + count)
    return Signature(
        slide.barcodes[one],
        slide.vectors[one],
        np.ones(1),
        [tiles[some].copy()],
        [length, lengths[some]],
    )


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
    lengths = [patches[some] for patches in slide.lengths[:1]]
    return Signature(
        slide.barcodes[some], slide.vectors[some], slide.shares[some], slide.tiles[some], lengths
    )
