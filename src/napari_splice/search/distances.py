"""How far a query is from a slide, and the patch pairs behind a match.

Signatures come from `Whitening.project`, so a dot product is a cosine. A *distance* is a cosine
distance, which ranks best. A *gap* is Euclidean, and tells whether a slide is close at all: a
cosine forgets how far from the archive's centre a query lies, and finds a match for any tissue.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.search.index import hamming
from napari_splice.search.signature import Signature

Scale = Literal["barcode", "refined"]


class PatchPair(NamedTuple):
    """Rows of two signatures that match."""

    query: int
    match: int
    distance: float


def refined_distances(query: Signature, candidates: Sequence[Signature]) -> NDArray[np.float64]:
    """To each candidate: each query patch's least cosine distance, weighted by its share."""
    if not candidates:
        return np.empty(0)
    return _mean_least(_patch_distances(query, candidates), query, candidates)


def compare_slides(query: Signature, candidates: Sequence[Signature]) -> NDArray[np.float64]:
    """A row of `refined_distances`, and one of gaps that are found and averaged likewise."""
    if not candidates:
        return np.empty((2, 0))
    distances = _patch_distances(query, candidates)
    gaps = _gaps(distances, query.lengths, np.concatenate([c.lengths for c in candidates]))
    return _mean_least(np.stack([distances, gaps]), query, candidates)


def pair_patches(query: Signature, match: Signature, scale: Scale) -> list[PatchPair]:
    """Each query patch with its nearest in `match`, nearest first."""
    distances = (
        hamming(query.barcodes, match.barcodes)
        if scale == "barcode"
        else cosine(query.vectors, match.vectors)
    )
    pairs = [PatchPair(i, int(row.argmin()), float(row.min())) for i, row in enumerate(distances)]
    return sorted(pairs, key=lambda pair: pair.distance)


def cosine(query: NDArray[np.floating], other: NDArray[np.floating]) -> NDArray[np.floating]:
    """The (query, other) cosine distances between unit vectors."""
    return np.maximum(1 - query @ other.T, 0)


def _patch_distances(query: Signature, candidates: Sequence[Signature]) -> NDArray[np.floating]:
    return cosine(query.vectors, np.concatenate([slide.vectors for slide in candidates]))


def _mean_least(
    by_patch: NDArray[np.floating], query: Signature, candidates: Sequence[Signature]
) -> NDArray[np.float64]:
    starts = np.cumsum([0] + [len(slide.vectors) for slide in candidates[:-1]])
    least = np.minimum.reduceat(by_patch, starts, axis=-1)
    return np.average(least, axis=-2, weights=query.shares).astype(np.float64)


def _gaps(
    distances: NDArray[np.floating], rows: NDArray[np.floating], columns: NDArray[np.floating]
) -> NDArray[np.floating]:
    """By the law of cosines, from the cosine distances and the vectors' lengths."""
    distances = np.where(distances < 1e-5, 0, distances)  # The root would magnify rounding.
    return np.sqrt(np.square(rows[:, None] - columns) + 2 * rows[:, None] * columns * distances)
