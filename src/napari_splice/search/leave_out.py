"""Searching an archive in the place of one of its own slides, as an evaluation does."""

from typing import NamedTuple

from napari_splice.search.ranking import Ranked, Ranker
from napari_splice.search.signature import Signature
from napari_splice.search.voting import Voting


class LeftOut(NamedTuple):
    ranked: Ranked
    """Each other patient's nearest labelled slide."""
    nearest_value: str | None
    vote: str | None


class LeaveOut:
    def __init__(self, ranker: Ranker, voting: Voting) -> None:
        self._ranker, self._voting = ranker, voting

    def search_without_patient(self, slide: int, query: Signature | None = None) -> LeftOut:
        """The search with a slide, or with `query` in its place, that leaves its patient out."""
        ranker, labels = self._ranker, self._voting.labels
        if query is None:
            (query,) = ranker.projected([slide])
        else:
            query = ranker.whitening.project(query)
        own = labels.groups == labels.groups[slide]
        ranked = ranker.rank(query, "refined", ~own, labels)
        places = labels.one_a_patient(ranked.slides)
        nearest = labels.values[ranked.slides[places[0]]] if len(places) else None
        vote = self._voting.decide(ranked, own).vote
        return LeftOut(ranked.only(places), nearest, vote)
