"""From a query's distances to its matches and vote: the one path of a search and an evaluation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.search import (
    SHORTLIST,
    Scale,
    Signature,
    Vote,
    Yardstick,
    refined_distances,
    region_distances,
    shortlist,
    vote,
)

VOTERS = 5
_WITNESSES = 10
"""How many matches are asked whether the query is like anything here."""


class Ranked(NamedTuple):
    """Positions of slides, nearest first, and what they were sorted by."""

    slides: list[int]
    distances: list[float]


class Ballot(NamedTuple):
    winner: str | None
    """The majority's label, unless there is none or its cases are not close."""
    count: Vote
    """The bare count, whose voters are positions in the ranking."""


@dataclass(frozen=True)
class Ranker:
    """Ranks the slides of one collection on one scale. Labels and patients go by position."""

    scale: Scale
    labels: Sequence[str | None]
    patients: Sequence[str | None]
    yardstick: Callable[[], Yardstick]
    signature: Callable[[int], Signature]
    projected: Callable[[int], Signature]

    @cached_property
    def labelled(self) -> NDArray[np.bool_]:
        return np.fromiter(map(bool, self.labels), bool, len(self.labels))

    @cached_property
    def groups(self) -> NDArray[np.intp]:
        """A number for each slide's patient. A slide whose patient is unknown is its own."""
        first: dict[str, int] = {}
        numbers = (first.setdefault(p, i) if p else i for i, p in enumerate(self.patients))
        return np.fromiter(numbers, np.intp, len(self.patients))

    def rank(
        self,
        query: Signature,
        scanned: NDArray[np.floating],
        eligible: NDArray[np.bool_],
        size: int = SHORTLIST,
    ) -> Ranked:
        """Order the shortlist that the barcode distances give. `query` is projected."""
        slides = shortlist(scanned, eligible, size)
        if len(slides) == size:
            slides = self._with_voters(slides, scanned, eligible)
        if self.scale == "barcode":
            distances = scanned[slides]
        else:
            measure = region_distances if self.scale == "region" else refined_distances
            distances = measure(query, [self.projected(slide) for slide in slides.tolist()])
        order = np.argsort(distances, kind="stable")
        return Ranked(slides[order].tolist(), distances[order].tolist())

    def _with_voters(
        self, slides: NDArray[np.intp], scanned: NDArray[np.floating], eligible: NDArray[np.bool_]
    ) -> NDArray[np.intp]:
        """Lengthen a shortlist that unlabelled slides, or a few patients' slides, have filled."""
        voices = np.arange(len(scanned)) if self.scale == "barcode" else self.groups
        while len(heard := np.unique(voices[slides[self.labelled[slides]]])) < VOTERS:
            more = shortlist(scanned, eligible & self.labelled & ~np.isin(voices, heard))
            if not len(more):
                break
            slides = np.concatenate([slides, more])
        return slides

    def count(self, ranked: Ranked, n: int = VOTERS) -> Vote:
        """The paper's ranking votes by slide, the others by patient."""
        labels = [self.labels[slide] for slide in ranked.slides]
        if self.scale == "barcode":
            return vote(labels, None, n)
        return vote(labels, [self.patients[slide] for slide in ranked.slides], n)

    def ballot(self, query: Signature, ranked: Ranked, n: int = VOTERS) -> Ballot:
        """The vote that a search shows. `query` is not projected."""
        count = self.count(ranked, n)
        if count.winner is None or self.scale == "barcode":
            return Ballot(count.winner, count)
        # Cases of another organ must not outvote the one case that is close.
        backers = [slide for slide in ranked.slides if self.labels[slide] == count.winner]
        return Ballot(count.winner if self.recognises(query, backers) else None, count)

    def recognises(self, query: Signature, slides: Sequence[int]) -> bool:
        """Whether the nearest of these slides are close to a query, which is not projected."""
        witnesses = [self.signature(slide) for slide in slides[:_WITNESSES]]
        return self.yardstick().recognises(query, witnesses, region=self.scale == "region")
