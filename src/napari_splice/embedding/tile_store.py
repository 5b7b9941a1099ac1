"""A slide's tile vectors, kept in the user's cache so that the next heat map is quick."""

import hashlib
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from napari_splice.embedding.recipe import Recipe
from napari_splice.errors import OutputError
from napari_splice.files import cache_folder, writing
from napari_splice.slide import Slide

CAPACITY = 1_000_000_000
_FOLDER = "tile-vectors-1"  # The number is the format's version.


class TileStore:
    """`vectors` by cell of a grid over the slide, whose cells are `cell` level-0 pixels wide."""

    def __init__(self, slide: Slide, recipe: Recipe, cell: float) -> None:
        pixels = slide.identity, slide.lossy, slide.mpp
        facts = *pixels, cell, recipe.weights, recipe.network, recipe.mpp
        name = hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
        self._file = cache_folder(_FOLDER) / f"{name}.npz"
        self.vectors: dict[int, NDArray[np.float16]] = {}
        # A file that is missing or damaged costs only time.
        with suppress(Exception), self._file.open("rb") as stream, np.load(stream) as stored:
            self.vectors = dict(zip(stored["cells"].tolist(), stored["vectors"], strict=True))
        self._saved = len(self.vectors)

    def save(self) -> None:
        """Past `CAPACITY` bytes, the slides that were written longest ago lose theirs."""
        if len(self.vectors) == self._saved:
            return
        with suppress(OutputError, OSError):
            with writing(self._file, overwrite=True) as partial:
                np.savez(partial, cells=list(self.vectors), vectors=list(self.vectors.values()))
            used = 0
            for file in sorted(self._file.parent.iterdir(), key=lambda f: -f.stat().st_mtime):
                used += file.stat().st_size
                if used > CAPACITY:
                    file.unlink()
