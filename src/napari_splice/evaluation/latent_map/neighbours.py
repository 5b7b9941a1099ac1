"""Exact nearest neighbours, in blocks that bound the memory."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_DISTANCES_AT_ONCE = 10_000_000


def nearest(
    points: NDArray[np.float32],
    count: int,
    groups: NDArray[np.intp] | None = None,
    pulse: Callable[[], None] = lambda: None,
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Each row's `count` nearest rows, nearest first, and their squared distances.

    A row is its own nearest, unless `groups` are given: then its whole group is left out.
    """
    squares = np.square(points).sum(axis=1)
    step = max(1, _DISTANCES_AT_ONCE // len(points))
    indices, distances = [], []
    for start in range(0, len(points), step):
        pulse()
        rows = slice(start, start + step)
        block = -2 * points[rows] @ points.T
        block += squares
        if groups is None:
            np.fill_diagonal(block[:, rows], -np.inf)  # Also ahead of an exact duplicate.
        else:
            block[groups[rows, None] == groups] = np.inf
        best = block.argmin(1)[:, None] if count == 1 else block.argpartition(count - 1)[:, :count]
        found = np.take_along_axis(block, best, 1)
        order = found.argsort(1)
        indices.append(np.take_along_axis(best, order, 1))
        distances.append((np.take_along_axis(found, order, 1) + squares[rows, None]).clip(0))
    return np.concatenate(indices), np.concatenate(distances)
