"""What a search asks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from napari_splice.archive.spelling import tidy
from napari_splice.embedding.regions import Region, frozen_region
from napari_splice.errors import SettingError
from napari_splice.slide import Box

MAX_TOP = 1000
MAX_EXAMPLES = 100

Ranking = Literal["refined", "barcode"]


@dataclass(frozen=True)
class Example:
    """Tissue that a search should find more of, or less of."""

    region: Region | None = None
    """On the searched slide, a box or polygons. In a case, a box, or None for all of it."""
    case_id: int | None = None
    """The archive's case that it lies in, whose file is not needed. None is the searched slide."""

    def __post_init__(self) -> None:
        if self.region is not None:
            object.__setattr__(self, "region", frozen_region(self.region))
        if self.case_id is None and self.region is None:
            raise SettingError("An example needs a region of the slide, or a case.")
        if self.case_id is not None and not isinstance(self.region, Box | None):
            raise SettingError("An example in a case of the archive is a box, or the whole case.")


@dataclass(frozen=True)
class Query:
    """Every option of a search.

    The slide itself is always left out, and so is its patient, unless `where` chooses a patient.
    """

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
    like: Sequence[Example] = ()
    """More of what is looked for. A search with examples has no vote."""
    unlike: Sequence[Example] = ()
    """What is not looked for. The cases that these lie in are not shown."""
    one_a_patient: bool = False
    """Whether only each patient's best slide is shown."""

    def __post_init__(self) -> None:
        if self.ranking not in get_args(Ranking):
            raise SettingError(f"The ranking must be refined or barcode, not {self.ranking!r}.")
        if not 1 <= self.top <= MAX_TOP:
            raise SettingError(f"A search shows from 1 to {MAX_TOP} matches, not {self.top}.")
        if self.region is not None:
            object.__setattr__(self, "region", frozen_region(self.region))
        object.__setattr__(self, "patient", tidy(self.patient or "") or None)
        object.__setattr__(self, "where", dict(self.where or {}))
        object.__setattr__(self, "like", tuple(self.like))
        object.__setattr__(self, "unlike", tuple(self.unlike))
        if len(self.examples) > MAX_EXAMPLES:
            raise SettingError(f"A search takes at most {MAX_EXAMPLES} examples.")
        if self.examples and self.ranking == "barcode":
            raise SettingError("The paper's ranking takes no examples. Use the refined ranking.")

    @property
    def examples(self) -> tuple[Example, ...]:
        return (*self.like, *self.unlike)
