"""Every labelled slide as a query, with its patient left out."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from napari_splice.progress import Progress
from napari_splice.search import PAPER_VOTERS, BarcodeIndex, LeaveOut, SlideLabels, shortlist, vote

Rule = Literal["top1", "mv3", "mv5", "vote"]
RULES: dict[Rule, str] = {"top1": "Top-1", "mv3": "MV@3", "mv5": "MV@5"}
"""The title of each of the paper's rules."""
REFINED_RULES: dict[Rule, str] = RULES | {"vote": "Vote"}
"""With the vote that a search shows."""
_STAGE = "Searching with each slide"


class Answer(NamedTuple):
    """Positions of a query and of its nearest labelled slide, and what each rule said."""

    query: int
    nearest: int
    distance: float
    said: dict[Rule, str | None]


def by_barcode(index: BarcodeIndex, labels: SlideLabels, progress: Progress) -> Iterator[Answer]:
    """The paper's protocol. It needs only the five nearest labelled slides."""
    for first, block in index.all_distances():
        for query, scanned in enumerate(block, first):
            progress(_STAGE, query, len(index))
            if labels.values[query]:
                eligible = labels.labelled & (labels.groups != labels.groups[query])
                nearest = shortlist(scanned, eligible, PAPER_VOTERS).tolist()
                said = _majorities(nearest, labels)
                yield Answer(query, nearest[0], float(scanned[nearest[0]]), said)


def refined(searcher: LeaveOut, labels: SlideLabels, progress: Progress) -> Iterator[Answer]:
    for query in np.flatnonzero(labels.labelled).tolist():
        progress(_STAGE, query, len(labels.values))
        found = searcher.search_without_patient(query)
        nearest = found.ranked.slides[:PAPER_VOTERS].tolist()
        said = _majorities(nearest, labels)
        said["vote"] = found.vote
        yield Answer(query, nearest[0], float(found.ranked.distances[0]), said)


def _majorities(nearest: list[int], labels: SlideLabels) -> dict[Rule, str | None]:
    values = [labels.values[slide] for slide in nearest]
    return {"top1": values[0], "mv3": vote(values, n=3).winner, "mv5": vote(values).winner}
