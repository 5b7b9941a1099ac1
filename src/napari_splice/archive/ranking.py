"""From a query's distances to its matches and vote: the one path of a search and an evaluation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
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


@dataclass(frozen=True)
class Ballot:
    winner: str | None
    """The majority's label, unless there is none or its cases are not close."""
    count: Vote
    """The bare count, whose voters are positions in the ranking."""
    recognised: bool
    """Whether anything is close, with a label or without."""


@dataclass(frozen=True)
class Panel:
    """Who may vote: each slide's label and patient, by position."""

    labels: Sequence[str | None]
    patients: Sequence[str | None]

    @cached_property
    def labelled(self) -> NDArray[np.bool_]:
        return np.fromiter(map(bool, self.labels), bool, len(self.labels))

    @cached_property
    def groups(self) -> NDArray[np.intp]:
        """A number for each slide's patient. A slide whose patient is unknown is its own."""
        first: dict[str, int] = {}
        numbers = (first.setdefault(p, i) if p else i for i, p in enumerate(self.patients))
        return np.fromiter(numbers, np.intp, len(self.patients))


class Ranker:
    """Ranks a panel's slides on one scale."""

    def __init__(
        self,
        scale: Scale,
        panel: Panel,
        yardstick: Yardstick,
        signature: Callable[[int], Signature],
        cached: int,
    ) -> None:
        self.scale = scale
        self.panel = panel
        self.yardstick = yardstick
        self.signature = load = lru_cache(cached)(signature)
        self.projected = lru_cache(cached)(lambda slide: yardstick.project(load(slide)))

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
        elif self.scale == "refined":
            distances = refined_distances(query, list(map(self.projected, slides.tolist())))
        else:  # One at a time: a slide's tiles take megabytes.
            each = (region_distances(query, [self.projected(slide)]) for slide in slides.tolist())
            distances = np.concatenate([np.empty(0), *each])
        order = np.argsort(distances, kind="stable")
        return Ranked(slides[order].tolist(), distances[order].tolist())

    def _with_voters(
        self, slides: NDArray[np.intp], scanned: NDArray[np.floating], eligible: NDArray[np.bool_]
    ) -> NDArray[np.intp]:
        """Lengthen a shortlist that unlabelled slides, or a few patients' slides, have filled."""
        voices = np.arange(len(scanned)) if self.scale == "barcode" else self.panel.groups
        while len(heard := np.unique(voices[slides[self.panel.labelled[slides]]])) < VOTERS:
            more = shortlist(scanned, eligible & self.panel.labelled & ~np.isin(voices, heard))
            if not len(more):
                break
            slides = np.concatenate([slides, more])
        return slides

    def count(self, ranked: Ranked, n: int = VOTERS) -> Vote:
        """The paper's ranking votes by slide, the others by patient."""
        labels = [self.panel.labels[slide] for slide in ranked.slides]
        if self.scale == "barcode":
            return vote(labels, None, n)
        return vote(labels, [self.panel.patients[slide] for slide in ranked.slides], n)

    def ballot(self, query: Signature, ranked: Ranked, n: int = VOTERS) -> Ballot:
        """The vote that a search shows. `query` is not projected."""
        count = self.count(ranked, n)
        recognised = self.recognises(query, ranked.slides)
        if count.winner is None or self.scale == "barcode":
            return Ballot(count.winner, count, recognised)
        # Cases of another organ must not outvote the one case that is close.
        backers = [slide for slide in ranked.slides if self.panel.labels[slide] == count.winner]
        stands = recognised and (
            backers[:_WITNESSES] == ranked.slides[:_WITNESSES] or self.recognises(query, backers)
        )
        return Ballot(count.winner if stands else None, count, recognised)

    def recognises(self, query: Signature, slides: Sequence[int]) -> bool:
        """Whether the nearest of these slides are close to a query, which is not projected."""
        witnesses = [self.signature(slide) for slide in slides[:_WITNESSES]]
        return self.yardstick.recognises(query, witnesses, region=self.scale == "region")
