"""What is usual in one archive: how its vectors vary, and how near a nearest case lies."""

import io
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from napari_splice.search.distances import Scale, refined_distances, region_distances
from napari_splice.search.index import BarcodeIndex, shortlist
from napari_splice.search.signature import Signature
from napari_splice.search.whitening import Floats, Whitening, fit_whitening

TILED_SAMPLE = 100
_SAMPLE = 1000
_FORMAT = 1
_TRIALS = 200
_TRIAL_PATCHES = 2000
_PATCHES_A_SLIDE = 48
_NEAREST_CASES = 10
_FEWEST_TRIALS = 3
_PERCENTILES = (25, 50, 75, 95)
# A gap is close up to the larger of these multiples of the median and of the 95th percentile.
# Tiles get less room: they are noisier, which brings other organs relatively nearer.
_LIMITS = {"patch gap": (1.4, 1.1), "tile gap": (1.2, 1.0)}
_SLIDES_A_PATIENT = 20
_WORDS = (
    "closer than most best matches",
    "as close as a usual best match",
    "as close as a usual best match",
    "farther than most best matches",
    "far",
)


def sample_slides(count: int) -> NDArray[np.intp]:
    """Which of `count` slides to fit the statistics on, in a fixed, shuffled order."""
    return np.random.default_rng(0).permutation(count)[:_SAMPLE]


@dataclass(frozen=True, eq=False)
class ArchiveStatistics:
    whitening: Whitening
    usual: Mapping[str, NDArray[np.float64]]
    """Percentiles of what the archive's own slides find among other patients: the best distance
    on each scale, and a "patch gap" or "tile gap" to the nearest of its kind. Few slides, none."""

    def project(self, signature: Signature) -> Signature:
        return self.whitening.project(signature)

    def closeness(self, distance: float, scale: Scale, recognised: bool = True) -> str:
        """A distance in words. To a query that is not `recognised`, every match is far."""
        if not recognised:
            return _WORDS[-1]
        if scale not in self.usual:
            return "too few cases to say how close"
        return _WORDS[np.searchsorted(self.usual[scale], distance)]

    def recognises(
        self, query: Signature, matches: Sequence[Signature], region: bool = False
    ) -> bool:
        """Whether half of the query's tissue has its like among its ten or so nearest matches.

        Signatures are not projected. The gap is Euclidean, because a cosine forgets how far from
        the archive's centre a query lies, and finds a usual best match for any tissue at all.
        """
        if not matches:
            return False
        tiled = [match for match in matches if len(match.tiles)]
        if region and tiled and "tile gap" in self.usual:
            kind, shares = "tile gap", None
            gaps = _gaps(self.whitening, query.tiles[0], [t for m in tiled for t in m.tiles])
        elif "patch gap" in self.usual:
            kind, shares = "patch gap", query.shares
            gaps = _gaps(self.whitening, query.vectors, [match.vectors for match in matches])
        else:
            return True
        _, median, _, high = self.usual[kind]
        limit = np.multiply(_LIMITS[kind], (median, high)).max()
        return bool(np.average(gaps <= limit, weights=shares) >= 0.5)

    def to_bytes(self) -> bytes:
        stream = io.BytesIO()
        arrays = {"format": np.array(_FORMAT), **self.whitening._asdict(), **self.usual}
        np.savez(stream, allow_pickle=False, **arrays)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "ArchiveStatistics":
        """Raises ValueError for bytes that are damaged or of another version: fit a new one."""
        try:
            arrays = dict(np.lib.npyio.NpzFile(io.BytesIO(data)))
            if arrays.pop("format") != _FORMAT:
                raise ValueError("The statistics are of another version.")
            return cls(Whitening(*map(arrays.pop, Whitening._fields)), arrays)
        except (BadZipFile, KeyError) as error:
            raise ValueError("The statistics are damaged.") from error


def fit_statistics(
    sample: Sequence[Signature], patients: Sequence[Hashable | None]
) -> ArchiveStatistics:
    """Learn the archive's space, then search it with some of its own slides."""
    sample = [_trimmed(slide) for slide in sample]
    space = ArchiveStatistics(fit_whitening(sample), {})
    found: dict[str, list[NDArray[np.floating]]] = {}
    for kind, values in _trials(space, sample, patients):
        # A copy of the same pixels says nothing of how cases differ.
        if (values := np.atleast_1d(values)).max() > 1e-5:
            found.setdefault(kind, []).append(values)
    usual = {
        kind: np.percentile(np.concatenate(values), _PERCENTILES)
        # A few trials understate how far an ordinary case may lie.
        * (1 + ("gap" in kind) / len(values))
        for kind, values in found.items()
        if len(values) >= _FEWEST_TRIALS
    }
    return ArchiveStatistics(space.whitening, usual)


def _trials(
    space: ArchiveStatistics, sample: Sequence[Signature], patients: Sequence[Hashable | None]
) -> Iterator[tuple[str, NDArray[np.floating]]]:
    offsets = np.cumsum([0] + [len(slide.vectors) for slide in sample])
    index = BarcodeIndex(np.concatenate([slide.barcodes for slide in sample]), offsets)
    tiled = np.array([len(slide.tiles) > 0 for slide in sample])
    projected = cache(lambda slide: space.project(sample[slide]))
    for trial in np.flatnonzero(offsets[:-1] < _TRIAL_PATCHES)[:_TRIALS]:
        query, patient = sample[trial], patients[trial]
        scanned = index.distances(query.barcodes)
        others = np.array([not patient or other != patient for other in patients])
        others[trial] = False
        if not patient:
            # The nearest few may be this patient's other slides, and would set the bar too high.
            others[shortlist(scanned, others, min(_SLIDES_A_PATIENT, len(sample) // 10))] = False
        if not len(listed := shortlist(scanned, others)):
            continue
        yield "barcode", scanned[listed[0]]
        distances = refined_distances(projected(trial), [projected(slide) for slide in listed])
        yield "refined", distances.min()
        nearest = [sample[slide].vectors for slide in listed[distances.argsort()[:_NEAREST_CASES]]]
        yield "patch gap", _gaps(space.whitening, query.vectors, nearest)

        if not tiled[trial]:
            continue
        patch = trial % len(query.vectors)
        scanned = index.distances(query.barcodes[patch, None])
        if len(listed := shortlist(scanned, others & tiled, _NEAREST_CASES)):
            # Clicks and whole fields in turn.
            region = projected(trial).tiles[patch][: 1 if trial % 2 else None]
            matches = [projected(slide) for slide in listed]
            yield "region", region_distances(query._replace(tiles=[region]), matches).min()
            nearest = [tiles for slide in listed for tiles in sample[slide].tiles]
            yield "tile gap", _gaps(space.whitening, query.tiles[patch], nearest)


def _gaps(
    whitening: Whitening, query: NDArray[np.floating], others: Sequence[NDArray[np.floating]]
) -> Floats:
    """From each row of `query`, the whitened Euclidean distance to the nearest other row."""
    rows, columns = whitening.apply(query), whitening.apply(np.concatenate(others))
    nearest = (np.square(columns).sum(axis=1) - 2 * rows @ columns.T).argmin(axis=1)
    return np.linalg.norm(rows - columns[nearest], axis=1)


def _trimmed(slide: Signature) -> Signature:
    """Bounds the work on an archive that keeps whole lattices."""
    step = 1 + (len(slide.vectors) - 1) // _PATCHES_A_SLIDE
    return Signature(
        slide.barcodes[::step], slide.vectors[::step], slide.shares[::step], slide.tiles[::step]
    )
