"""Every labelled slide as a query, with its patient left out."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.progress import Progress
from napari_splice.search import VOTERS, BarcodeIndex, Ranker, SlideLabels, shortlist, vote

Rule = Literal["top1", "mv3", "mv5"]
RULES: dict[Rule, str] = {"top1": "Top-1", "mv3": "MV@3", "mv5": "MV@5"}
"""Each rule's title. MV@5 is the vote that a search shows."""


class Answer(NamedTuple):
    """Positions of a query and of its nearest labelled slide, and what each rule said."""

    query: int
    nearest: int
    distance: float
    said: dict[Rule, str | None]


def by_barcode(index: BarcodeIndex, labels: SlideLabels, progress: Progress) -> Iterator[Answer]:
    """The paper's protocol. It needs only the five nearest labelled slides."""
    for query, scanned, eligible in _queries(index, labels, progress):
        nearest = shortlist(scanned, eligible & labels.labelled, VOTERS).tolist()
        values = [labels.values[slide] for slide in nearest]
        said: dict[Rule, str | None] = {
            "top1": values[0],
            "mv3": vote(values, n=3).winner,
            "mv5": vote(values, n=VOTERS).winner,
        }
        yield Answer(query, nearest[0], float(scanned[nearest[0]]), said)


def refined(index: BarcodeIndex, ranker: Ranker, progress: Progress) -> Iterator[Answer]:
    for query, scanned, eligible in _queries(index, ranker.labels, progress):
        ranked = ranker.rank(ranker.projected(query), scanned, eligible)
        first = ranker.count(ranked, 1)
        signature = ranker.signature(query)
        said: dict[Rule, str | None] = {
            "top1": first.winner,
            "mv3": ranker.vote(signature, ranked, 3).winner,
            "mv5": ranker.vote(signature, ranked, VOTERS).winner,
        }
        (position,) = first.voters
        yield Answer(query, ranked.slides[position], ranked.distances[position], said)


def _queries(
    index: BarcodeIndex, labels: SlideLabels, progress: Progress
) -> Iterator[tuple[int, NDArray[np.float32], NDArray[np.bool_]]]:
    for first, block in index.all_distances():
        for query, scanned in enumerate(block, first):
            progress("Searching with each slide", query, len(index))
            if labels.values[query]:
                yield query, scanned, labels.groups != labels.groups[query]
