"""What an archive hands back: cases, matches and reports."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from napari_splice.batch import Failure
    from napari_splice.embedding import Patch
    from napari_splice.slide import Box

Ranking = Literal["refined", "barcode"]
STANDARD_COLUMNS = ("diagnosis", "patient", "site", "lab")


@dataclass(frozen=True, slots=True)
class Case:
    """One indexed slide and its row of the case table. A value that is not known is None."""

    id: int
    name: str
    location: str
    mpp: float
    diagnosis: str | None = None
    patient: str | None = None
    site: str | None = None
    lab: str | None = None
    extra: dict[str, str] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        """Where the file was last seen. `Archive.open_case` checks that it is still there."""
        return Path(self.location)

    def value(self, column: str) -> str | None:
        """The value in one of `Archive.columns()`."""
        return getattr(self, column) if column in STANDARD_COLUMNS else self.extra.get(column)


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


@dataclass(frozen=True)
class SearchResult:
    matches: list[Match]
    vote: str | None
    verdict: str
    """A sentence: the tally, or why there is no vote."""
    notes: list[str]
    """Sentences on what was searched and what was left out."""
    complete: bool
    patient: str | None
    """Whose slides were left out."""
    patches: list[Patch]
    """The query's own patches."""
    voters: list[Match] = field(default_factory=list)
    """The matches that voted, including any that rank below those shown."""

    @property
    def further_voters(self) -> list[Match]:
        """The voters that are not among `matches`."""
        shown = {match.case.id for match in self.matches}
        return [match for match in self.voters if match.case.id not in shown]


@dataclass
class IndexReport:
    added: list[Path] = field(default_factory=list)
    """Slides that were embedded: new ones, and those with a new mask or calibration."""
    unchanged: list[Path] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Sentences on what needs a look, such as rows of the case table that were not used."""


@dataclass(frozen=True)
class LabelReport:
    labelled: int
    """How many slides the table gave values for."""
    problems: list[str]


@dataclass(frozen=True)
class RelinkReport:
    relinked: list[Case]
    missing: list[Case]
    """Cases whose file is still not where the archive last saw it."""
