"""The values of one column by slide, and the paper's majority vote on them."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PAPER_VOTERS = 5
NO_VALUE = -1


@dataclass(frozen=True)
class SlideLabels:
    """Each slide's value and patient, by position. Equal `patients` are one person."""

    values: Sequence[str | None]
    patients: Sequence[Hashable | None]

    @cached_property
    def names(self) -> list[str]:
        return sorted({value for value in self.values if value})

    @cached_property
    def codes(self) -> NDArray[np.intp]:
        """Each value's place among `names`, or `NO_VALUE`."""
        place = {name: code for code, name in enumerate(self.names)}
        return np.array([place.get(value or "", NO_VALUE) for value in self.values], np.intp)

    @cached_property
    def labelled(self) -> NDArray[np.bool_]:
        return self.codes >= 0

    @cached_property
    def groups(self) -> NDArray[np.intp]:
        """The first slide of each slide's patient. A slide whose patient is unknown is its own."""
        first: dict[Hashable, int] = {}
        numbers = (first.setdefault(p, i) if p else i for i, p in enumerate(self.patients))
        return np.fromiter(numbers, np.intp, len(self.patients))

    def one_a_patient(self, slides: NDArray[np.intp]) -> NDArray[np.intp]:
        """Where in `slides` each patient's first labelled slide stands."""
        places = np.flatnonzero(self.labelled[slides])
        return np.sort(places[np.unique(self.groups[slides[places]], return_index=True)[1]])


class Vote(NamedTuple):
    """The label with a majority, if any; the positions that voted; their count by label."""

    winner: str | None
    voters: tuple[int, ...]
    tally: dict[str, int]


def vote(
    labels: Sequence[str | None],
    patients: Sequence[Hashable | None] | None = None,
    n: int = PAPER_VOTERS,
) -> Vote:
    """MV@n over matches given nearest first: a label needs more than `n / 2` votes.

    Unlabelled slides have none. Without `patients` every other slide has one, as in the paper.
    With them, a patient votes once, through their nearest labelled slide, and a slide whose
    patient is unknown votes for itself.
    """
    voters: list[int] = []
    heard: set[Hashable] = set()
    tally: Counter[str] = Counter()
    for position, label in enumerate(labels):
        patient = None if patients is None else patients[position]
        if len(voters) == n:
            break
        if not label or patient in heard:
            continue
        if patient not in (None, ""):
            heard.add(patient)
        voters.append(position)
        tally[label] += 1
    winner = next((label for label, votes in tally.items() if 2 * votes > n), None)
    return Vote(winner, tuple(voters), dict(tally.most_common()))
