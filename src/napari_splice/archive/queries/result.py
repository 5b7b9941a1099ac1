"""What a search hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_splice.archive.case import Case
from napari_splice.archive.pictures import Overview
from napari_splice.archive.queries.query import Example
from napari_splice.embedding import Patch
from napari_splice.embedding.encoders.base import Floats
from napari_splice.embedding.tiles import in_image
from napari_splice.embedding.vectors import unit
from napari_splice.search import Candidate, TrackRecord, Whitening
from napari_splice.slide import Box


@dataclass(frozen=True)
class Pair:
    """A patch of the query and the most alike place of a match, each boxed in its own slide."""

    query_box: Box
    match_box: Box
    query_thumbnail: NDArray[np.uint8]
    match_thumbnail: NDArray[np.uint8]
    distance: float
    patch_box: Box
    """What `match_thumbnail` shows. It holds `match_box`: a collage patch, or the whole slide."""

    @property
    def stored_picture(self) -> NDArray[np.uint8]:
        """The part of `match_thumbnail` that shows `match_box`, which may be few pixels."""
        inside = self.match_box.intersection(self.patch_box) or self.patch_box
        x, y, width, height = in_image(inside, self.patch_box, self.match_thumbnail.shape)
        return self.match_thumbnail[y : y + height, x : x + width]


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
    mark: int | None = None
    """`closeness` from 0, which is far, to 3. None if there are too few cases to say."""
    example: Example | None = None
    """This match, for the `like` or `unlike` of a further query."""
    overview: Overview | None = None
    """None if the case was indexed by release 0.1.0."""


class Sought(NamedTuple):
    """What a search looked for, with its examples: rows of `directions` in the archive's space."""

    space: Whitening
    directions: Floats
    level: int

    def likeness(self, vectors: Floats) -> Floats:
        return (unit(self.space.apply(vectors)) @ self.directions.T).max(axis=1)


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
    scale_um: int | None = None
    """The side of the places that a region was compared with. None if collages were compared."""
    sought: Sought | None = None
    """For `Archive.like_tissue`."""
    recipe_id: int = 0

    @property
    def further_voters(self) -> list[Match]:
        """The voters that are not among `matches`."""
        shown = {match.case.id for match in self.matches}
        return [match for match in self.voters if match.case.id not in shown]
