"""Sorting a slide's places into small groups of like ones, which a search reads or skips whole."""

import numpy as np
from numpy.typing import NDArray

from napari_splice.embedding.vectors import unit

GROUP_SIZE = 32
_BRANCHES = 48
_ROUNDS = 6


def like_groups(vectors: NDArray[np.float32], size: int = GROUP_SIZE) -> list[NDArray[np.intp]]:
    """The rows of each group, `size` on average: k-means on directions, in nested steps."""
    return _split(unit(vectors - vectors.mean(axis=0)), np.arange(len(vectors)), size)


def _split(
    directions: NDArray[np.float32], rows: NDArray[np.intp], size: int
) -> list[NDArray[np.intp]]:
    if len(rows) <= 2 * size:
        return [rows]
    count, points = min(_BRANCHES, round(len(rows) / size)), directions[rows]
    centres = points[np.random.default_rng(0).permutation(len(rows))[:count]]
    for _ in range(_ROUNDS):
        nearest = (points @ centres.T).argmax(axis=1)
        members = nearest == np.arange(count)[:, None]
        centres = unit(members.astype(np.float32) @ points)
    parts = [rows[chosen] for chosen in members if chosen.any()]
    if len(parts) == 1:  # They are all the same.
        return np.array_split(rows, len(rows) // size)
    return [group for part in parts for group in _split(directions, part, size)]
