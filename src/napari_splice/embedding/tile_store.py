"""A slide's tile vectors, kept in the user's cache so that the next heat map is quick."""

import numpy as np
from numpy.typing import NDArray

from napari_splice.embedding.recipe import Recipe
from napari_splice.slide import Slide
from napari_splice.slide.array_cache import ArrayCache

CACHE = ArrayCache("tile-vectors-1", 1_000_000_000)


class TileStore:
    """`vectors` by cell of a grid over the slide, whose cells are `cell` level-0 pixels wide."""

    def __init__(self, slide: Slide, recipe: Recipe, cell: float) -> None:
        pixels = slide.identity, slide.lossy, slide.mpp
        self._facts = *pixels, cell, recipe.weights, recipe.network, recipe.mpp
        self.vectors: dict[int, NDArray[np.float16]] = {}
        if stored := CACHE.load(self._facts):
            self.vectors = dict(zip(stored["cells"].tolist(), stored["vectors"], strict=True))
        self._saved = len(self.vectors)

    def save(self) -> None:
        if len(self.vectors) > self._saved:
            CACHE.save(self._facts, cells=list(self.vectors), vectors=list(self.vectors.values()))
            CACHE.trim()
