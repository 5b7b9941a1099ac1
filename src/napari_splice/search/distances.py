"""How far a query is from a slide, and the patch pairs behind a match.

Signatures come from `Whitening.project`, so a dot product is a cosine. A *distance* is a cosine
distance, which ranks best. A *gap* is Euclidean, and tells whether a slide is close at all: a
cosine forgets how far from the archive's centre a query lies, and finds a match for any tissue.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.embedding.vectors import unit
from napari_splice.search.index import hamming
from napari_splice.search.signature import Signature

Scale = Literal["barcode", "refined", "region"]


class PatchPair(NamedTuple):
    """Rows of two signatures that match; for a region, also the match's most alike tile."""

    query: int
    match: int
    distance: float
    tile: int | None = None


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
    gaps = _gaps(distances, query.lengths[0], np.concatenate([c.lengths[0] for c in candidates]))
    return _mean_least(np.stack([distances, gaps]), query, candidates)


def region_distances(query: Signature, candidates: Sequence[Signature]) -> NDArray[np.float64]:
    """From a region, as a signature of one patch, to each candidate's most alike patch."""
    return np.array([_region_pairs(query, slide)[0].distance for slide in candidates])


def compare_region(query: Signature, match: Signature) -> tuple[float, float]:
    """The region's distance, and the mean gap from each of its tiles to the slide's nearest."""
    tiles = np.concatenate(match.tiles or [match.vectors])
    lengths = np.concatenate(match.lengths[1:] or match.lengths)
    gaps = _gaps(cosine(query.tiles[0], tiles), query.lengths[1], lengths)
    return _region_pairs(query, match)[0].distance, float(gaps.min(axis=1).mean())


def pair_patches(query: Signature, match: Signature, scale: Scale) -> list[PatchPair]:
    """Each query patch with its nearest in `match`, or a region with each; nearest first."""
    if scale == "region":
        return _region_pairs(query, match)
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


def _region_pairs(query: Signature, match: Signature) -> list[PatchPair]:
    """Each tile of the region picks its nearest in a patch, and the two means are compared.

    So a click is compared with one tile, and a field with about a field.
    """
    region = query.tiles[0]
    whole = unit(region.mean(axis=0))
    pairs = []
    for patch, tiles in enumerate(match.tiles or match.vectors[:, None]):
        picked = tiles[(region @ tiles.T).argmax(axis=1)]
        distance = float(cosine(whole, unit(picked.mean(axis=0))))
        best = int((tiles @ whole).argmax()) if match.tiles else None
        pairs.append(PatchPair(0, patch, distance, best))
    return sorted(pairs, key=lambda pair: pair.distance)
