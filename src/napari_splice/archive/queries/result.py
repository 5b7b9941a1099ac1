"""What a search hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_splice.archive.case import Case
from napari_splice.embedding import Patch
from napari_splice.search import Candidate, TrackRecord
from napari_splice.slide import Box


@dataclass(frozen=True)
class Pair:
    """A patch of the query and the most alike patch of a match, each boxed in its own slide."""

    query_box: Box
    match_box: Box
    query_thumbnail: NDArray[np.uint8]
    match_thumbnail: NDArray[np.uint8]
    distance: float
    patch_box: Box
    """What `match_thumbnail` shows. For a small region, `match_box` is a tile inside it."""


@dataclass(frozen=True)
class Match:
    case: Case
    distance: float
    """What the ranking sorted by."""
    closeness: str
    """The distance in words, against what is usual in this archive."""
    votes: bool
    pairs: list[Pair]
    """Nearest first."""
    far: bool = False
    """Farther than this archive's own cases usually lie from each other. It never votes."""


@dataclass(frozen=True)
class SearchResult:
    matches: list[Match]
    vote: str | None
    """The first of the differential, if it has earned that."""
    verdict: str
    """In words: the vote and its record, or why there is none."""
    notes: list[str]
    """Sentences on what was searched and what was left out."""
    complete: bool
    patient: str | None
    """Whose slides were left out."""
    patches: list[Patch]
    """The query's own patches."""
    voters: list[Match] = field(default_factory=list)
    """The matches that voted, including any that rank below those shown."""
    column: str = "diagnosis"
    """What was voted on."""
    differential: list[Candidate] = field(default_factory=list)
    """The strongest few values, with a vote or without. Empty until the result is complete."""
    record: TrackRecord | None = None
    """How often such evidence was right on the archive's own cases, if that can be told."""
    collage_region: Sequence[ArrayLike] = ()
    """The polygons of a drawn collage region, if only those stood for a whole slide."""

    @property
    def further_voters(self) -> list[Match]:
        """The voters that are not among `matches`."""
        shown = {match.case.id for match in self.matches}
        return [match for match in self.voters if match.case.id not in shown]
