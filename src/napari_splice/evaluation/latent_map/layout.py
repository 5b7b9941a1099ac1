"""UMAP, in a process of its own.

It compiles for up to a minute at its first use, which could be neither cancelled in a thread nor
kept from stalling the window.
"""

import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_splice.errors import EvaluationError
from napari_splice.evaluation.latent_map.neighbours import nearest
from napari_splice.files import writing
from napari_splice.progress import Progress

NEIGHBOURS = 15
_PROGRAM = """
import sys, numpy, umap
given = numpy.load(sys.argv[1])
graph = given["indices"], given["distances"]
layout = umap.UMAP(graph[0].shape[1], metric="cosine", precomputed_knn=graph,
                   force_approximation_algorithm=True, random_state=int(sys.argv[3]))
numpy.save(sys.argv[2], layout.fit_transform(given["vectors"]))
"""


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
