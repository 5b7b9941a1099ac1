"""Exact nearest neighbours, and UMAP in a process of its own.

UMAP compiles for up to a minute at its first use, which could be neither cancelled in a thread nor
kept from stalling the window.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_splice.errors import EvaluationError
from napari_splice.files import writing
from napari_splice.progress import Progress

NEIGHBOURS = 15
_PROGRAM = """
import sys, numpy, umap
from collections.abc import Callable
import numpy as np
from numpy.typing import NDArray
given = numpy.load(sys.argv[1])
graph = given["indices"], given["distances"]
layout = umap.UMAP(graph[0].shape[1], metric="cosine", precomputed_knn=graph,
                   force_approximation_algorithm=True, random_state=int(sys.argv[3]))
numpy.save(sys.argv[2], layout.fit_transform(given["vectors"]))
"""
_DISTANCES_AT_ONCE = 10_000_000


def lay_out(units: NDArray[np.float32], seed: int, progress: Progress) -> NDArray[np.float32]:
    """(N, 2) places for N vectors of length one, by their cosine distances."""
    pulse = partial(progress, "Laying out the map (the very first takes a minute)", 0, 0)
    indices, squares = nearest(units, NEIGHBOURS, pulse=pulse)
    with tempfile.TemporaryDirectory() as folder:
        given, made, log = (Path(folder, name) for name in ("given.npz", "made.npy", "log"))
        with writing(given) as written:
            np.savez(written, vectors=units, indices=indices, distances=squares / 2)
        # -P: a file called umap.py in the user's folder is not what is meant.
        command = [sys.executable, "-P", "-c", _PROGRAM, str(given), str(made), str(seed)]
        with log.open("wb") as errors, subprocess.Popen(command, stderr=errors) as process:
            try:
                while process.poll() is None:
                    pulse()
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.1)
            finally:
                process.kill()
        if process.returncode:
            cause = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise EvaluationError(f"UMAP failed ({cause or 'it may have run out of memory'}).")
        return np.load(made)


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
