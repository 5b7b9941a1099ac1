"""From a query to the nearest slides: the one path of a search, its record and an evaluation."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from napari_splice.search.distances import Scale, compare_slides
from napari_splice.search.index import SHORTLIST, BarcodeIndex, shortlist
from napari_splice.search.labels import SlideLabels
from napari_splice.search.signature import Signature
from napari_splice.search.whitening import Whitening

VOTERS = 10
"""How many of the nearest patients may vote."""

Load = Callable[[Sequence[int], bool], list[Signature]]
"""The stored signatures of the slides at some positions, with their tiles or without."""


class Ranked(NamedTuple):
    """Positions of slides, nearest first, what they were sorted by, and their gaps."""

    slides: NDArray[np.intp]
    distances: NDArray[np.float64]
    gaps: NDArray[np.float64]

    @classmethod
    def sorted(cls, slides: NDArray[np.intp], measured: NDArray[np.float64]) -> "Ranked":
        """`measured` has a row of distances and one of gaps."""
        order = np.argsort(measured[0], kind="stable")
        return cls(slides[order], *measured[:, order])

    def only(self, places: NDArray[np.intp] | NDArray[np.bool_]) -> "Ranked":
        return Ranked(self.slides[places], self.distances[places], self.gaps[places])


class Ranker:
    """Ranks an archive's slides, and keeps up to `memory` bytes of them. For one thread."""

    def __init__(
        self, barcodes: BarcodeIndex, whitening: Whitening, load: Load, memory: float = 100e6
    ) -> None:
        self.barcodes, self.whitening, self._load = barcodes, whitening, load
        self._kept: LRUCache[int, Signature] = LRUCache(memory, _size)

    def projected(self, slides: Sequence[int]) -> list[Signature]:
        found = {slide: self._kept[slide] for slide in slides if slide in self._kept}
        if missing := [slide for slide in slides if slide not in found]:
            for slide, stored in zip(missing, self._load(missing, False), strict=True):
                found[slide] = signature = self.whitening.project(stored)
                if _size(signature) <= self._kept.maxsize:
                    self._kept[slide] = signature
        return [found[slide] for slide in slides]

    def rank(
        self,
        query: Signature,
        scale: Scale,
        eligible: NDArray[np.bool_],
        labels: SlideLabels,
        size: int = SHORTLIST,
    ) -> Ranked:
        """Order the shortlist that the barcodes give. `query` is projected."""
        scanned = self.barcodes.distances(query.barcodes)
        slides = shortlist(scanned, eligible, size)
        if len(slides) == size:
            slides = with_voters(slides, scanned, eligible, labels)
        measured = compare_slides(query, self.projected(slides.tolist()))
        if scale == "barcode":
            measured[0] = scanned[slides]
        return Ranked.sorted(slides, measured)


def with_voters(
    slides: NDArray[np.intp],
    scanned: NDArray[np.float64],
    eligible: NDArray[np.bool_],
    labels: SlideLabels,
) -> NDArray[np.intp]:
    """Lengthen a shortlist that unlabelled slides, or a few patients' slides, have filled."""
    while len(heard := np.unique(labels.groups[slides[labels.labelled[slides]]])) < VOTERS:
        more = shortlist(scanned, eligible & labels.labelled & ~np.isin(labels.groups, heard))
        if not len(more):
            break
        slides = np.concatenate([slides, more])
    return slides


def _size(signature: Signature) -> int:
    return 1000 + signature.vectors.nbytes
