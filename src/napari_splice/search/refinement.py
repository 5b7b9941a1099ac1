"""More like this, and not like this. Vectors and signatures are in the archive's space."""

from collections.abc import Sequence

import numpy as np

from napari_splice.embedding.vectors import unit
from napari_splice.search.distances import compare_slides
from napari_splice.search.ranking import Ranked
from napari_splice.search.signature import Signature
from napari_splice.search.whitening import Floats

_RIDGE = 1.0
_UNLIKE = 0.5


def refined_direction(liked: Floats, unliked: Floats) -> Floats:
    """By ridge regression: cosines are to be 1 for the region and liked examples, else 0."""
    rows = unit(np.concatenate([liked, unliked]))
    wanted = np.arange(len(rows)) < len(liked)
    weights = np.linalg.solve(rows @ rows.T + _RIDGE * np.eye(len(rows)), wanted)
    return unit(weights @ rows).astype(np.float32)


def pooled(signatures: Sequence[Signature]) -> Signature:
    """One collage of all their patches, in which each signature weighs the same."""
    return Signature(
        np.concatenate([one.barcodes for one in signatures]),
        np.concatenate([one.vectors for one in signatures]),
        np.concatenate([one.shares / one.shares.sum() for one in signatures]),
        lengths=np.concatenate([one.lengths for one in signatures]),
    )


def moved_from(ranked: Ranked, candidates: Sequence[Signature], unliked: Signature) -> Ranked:
    """Whole slides, each set back by how like the unliked examples it is."""
    likeness = np.maximum(1 - compare_slides(unliked, candidates)[0], 0)
    distances = ranked.distances + _UNLIKE * likeness
    return Ranked.sorted(ranked.slides, np.stack([distances, ranked.gaps]))
