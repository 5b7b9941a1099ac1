"""What a search asks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from numpy.typing import ArrayLike

from napari_splice.archive.spelling import tidy
from napari_splice.errors import SettingError
from napari_splice.slide import Box

MAX_TOP = 1000

Ranking = Literal["refined", "barcode"]
Region = Box | Sequence[ArrayLike]


@dataclass(frozen=True)
class Query:
    """Every option of a search. The slide itself and its own patient are always left out."""

    region: Region | None = None
    """A box, or polygons as (n, 2) arrays of x, y, in level-0 pixels. None is the whole slide."""
    patient: str | None = None
    """A further patient whose slides are left out."""
    where: Mapping[str, str] = field(default_factory=dict)
    """Keeps the cases that have the given value in each given column."""
    top: int = 10
    """How many matches to show. It does not change the vote."""
    ranking: Ranking = "refined"
    column: str = "diagnosis"
    """The column of the case table that is voted on."""

    def __post_init__(self) -> None:
        if self.ranking not in get_args(Ranking):
            raise SettingError(f"The ranking must be refined or barcode, not {self.ranking!r}.")
        if not 1 <= self.top <= MAX_TOP:
            raise SettingError(f"A search shows from 1 to {MAX_TOP} matches, not {self.top}.")
        object.__setattr__(self, "patient", tidy(self.patient or "") or None)
        object.__setattr__(self, "where", dict(self.where or {}))
