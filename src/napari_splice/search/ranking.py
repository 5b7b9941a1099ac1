"""From a query's distances to its matches and vote: the one path of a search and an evaluation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.search.archive_statistics import ArchiveStatistics
from napari_splice.search.distances import Scale, refined_distances, region_distances
from napari_splice.search.index import SHORTLIST, BarcodeIndex, shortlist
from napari_splice.search.signature import Signature
from napari_splice.search.voting import Vote, vote

REGION_POOL = 1000
VOTERS = 5
_NEAREST_CASES = 10
"""How many matches are asked whether the query is like anything here."""


class Ranked(NamedTuple):
    """Positions of slides, nearest first, and what they were sorted by."""

    slides: list[int]
    distances: list[float]


@dataclass(frozen=True)
class CheckedVote:
    winner: str | None
    """The majority's label, unless there is none or its cases are not close."""
    count: Vote
    """The bare count, whose voters are positions in the ranking."""
    recognised: bool
    """Whether anything is close, with a label or without."""


@dataclass(frozen=True)
class SlideLabels:
    """Who may vote: each slide's label and patient, by position."""

    values: Sequence[str | None]
    patients: Sequence[str | None]

    @property
    def labels(self) -> Sequence[str | None]:
        return self.values

    @cached_property
    def labelled(self) -> NDArray[np.bool_]:
        return np.fromiter(map(bool, self.values), bool, len(self.values))

    @cached_property
    def groups(self) -> NDArray[np.intp]:
        """A number for each slide's patient. A slide whose patient is unknown is its own."""
        first: dict[str, int] = {}
        numbers = (first.setdefault(p, i) if p else i for i, p in enumerate(self.patients))
        return np.fromiter(numbers, np.intp, len(self.patients))


class LeftOut(NamedTuple):
    nearest_value: str | None
    vote: str | None


class Ranker:
    """Ranks an archive's slides on one scale."""

    def __init__(
        self,
        scale: Scale,
        labels: SlideLabels,
        statistics: ArchiveStatistics,
        signature: Callable[[int], Signature],
        cached: int,
        barcodes: BarcodeIndex | None = None,
    ) -> None:
        self.scale = scale
        self.barcodes = barcodes
        self.labels = labels
        self.statistics = statistics
        self.signature = load = lru_cache(cached)(signature)
        self.projected = lru_cache(cached)(lambda slide: statistics.project(load(slide)))

    def scan(
        self,
        query: Signature,
        eligible: NDArray[np.bool_],
        without_tiles: Callable[[int], Signature],
    ) -> NDArray[np.float64]:
        """The barcode distances. For a region, the nearest slides are reordered by their vectors.

        One barcode of a few tiles says too little of which slides hold such tiles.
        """
        assert self.barcodes is not None
        scanned = self.barcodes.distances(query.barcodes)
        if self.scale != "region" or eligible.sum() <= SHORTLIST:
            return scanned
        sifted = scanned + 2  # Beyond any cosine distance.
        for slide in shortlist(scanned, eligible, REGION_POOL).tolist():
            (sifted[slide],) = refined_distances(query, [without_tiles(slide)])
        return sifted

    def search_without_patient(self, slide: int, query: Signature) -> LeftOut:
        """Search with `query` in the place of a slide, whose patient is left out."""
        assert self.barcodes is not None
        query = query._replace(tiles=())
        eligible = self.labels.groups != self.labels.groups[slide]
        ranked = self.rank(
            self.statistics.project(query), self.barcodes.distances(query.barcodes), eligible
        )
        return LeftOut(self.count(ranked, 1).winner, self.vote(query, ranked).winner)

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
        voters = np.arange(len(scanned)) if self.scale == "barcode" else self.labels.groups
        while len(heard := np.unique(voters[slides[self.labels.labelled[slides]]])) < VOTERS:
            more = shortlist(scanned, eligible & self.labels.labelled & ~np.isin(voters, heard))
            if not len(more):
                break
            slides = np.concatenate([slides, more])
        return slides

    def count(self, ranked: Ranked, n: int = VOTERS) -> Vote:
        """The paper's ranking votes by slide, the others by patient."""
        values = [self.labels.values[slide] for slide in ranked.slides]
        if self.scale == "barcode":
            return vote(values, None, n)
        return vote(values, [self.labels.patients[slide] for slide in ranked.slides], n)

    def vote(self, query: Signature, ranked: Ranked, n: int = VOTERS) -> CheckedVote:
        """The vote that a search shows. `query` is not projected."""
        count = self.count(ranked, n)
        recognised = self.recognises(query, ranked.slides)
        if count.winner is None or self.scale == "barcode":
            return CheckedVote(count.winner, count, recognised)
        # Cases of another organ must not outvote the one case that is close.
        backers = [slide for slide in ranked.slides if self.labels.values[slide] == count.winner]
        stands = recognised and (
            backers[:_NEAREST_CASES] == ranked.slides[:_NEAREST_CASES]
            or self.recognises(query, backers)
        )
        return CheckedVote(count.winner if stands else None, count, recognised)

    ballot = vote

    def recognises(self, query: Signature, slides: Sequence[int]) -> bool:
        """Whether the nearest of these slides are close to a query, which is not projected."""
        nearest = [self.signature(slide) for slide in slides[:_NEAREST_CASES]]
        return self.statistics.recognises(query, nearest, region=self.scale == "region")
