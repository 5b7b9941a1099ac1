"""The majority vote of the nearest cases."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple


class Vote(NamedTuple):
    """The label with a majority, if any; the positions that voted; their count by label."""

    winner: str | None
    voters: tuple[int, ...]
    tally: dict[str, int]


def vote(
    labels: Sequence[str | None], patients: Sequence[Hashable | None] | None = None, n: int = 5
) -> Vote:
    """MV@n over matches given nearest first: a label needs more than `n / 2` voices.

    Unlabelled slides have none. Without `patients` every other slide has one, as in the paper.
    With them, a patient speaks once, through their nearest labelled slide, and a slide whose
    patient is unknown speaks for itself.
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
    winner = next((label for label, voices in tally.items() if 2 * voices > n), None)
    return Vote(winner, tuple(voters), dict(tally.most_common()))
