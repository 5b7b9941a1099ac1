"""What the nearest patients say, allowing for how common each value is in the archive.

The patient of rank r weighs 1/r, divided by the number of patients with their value. Only ranks
are used, so nothing here depends on an encoder's scale.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.search.labels import NO_VALUE
from napari_splice.search.ranking import VOTERS

WEIGHED = 30
"""How many of the nearest patients can count against the leading value."""
_ADDED_PATIENTS = 5
"""Added to each value's count, or a single stray case would outweigh any common diagnosis."""
_CANDIDATES = 5


class Candidate(NamedTuple):
    """One entry of a differential."""

    value: str
    share: float
    """Its part of the voters' weight. It is no probability."""
    patients: int
    """How many of the voters have it. If nothing is close, 0, and far cases gave the share."""
    in_archive: int
    """How many of the patients that were searched have it."""


def differential(
    codes: NDArray[np.intp], close: NDArray[np.bool_], sizes: NDArray[np.intp], names: list[str]
) -> list[Candidate]:
    """The strongest values among patients given nearest first. `sizes` counts each's patients."""
    codes, close = codes[:VOTERS], close[:VOTERS]
    weights = _weights(codes, sizes) * (close if close.any() else 1)
    candidates = [
        Candidate(
            names[code],
            round(float(weights[codes == code].sum() / weights.sum()), 6),
            int(close[codes == code].sum()),
            int(sizes[code]),
        )
        for code in dict.fromkeys(codes[weights > 0].tolist())
    ]
    return sorted(candidates, key=lambda candidate: -candidate.share)[:_CANDIDATES]


def lead(
    codes: NDArray[np.intp], close: NDArray[np.bool_], sizes: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """For each row of patients, the leading value and the strength of the evidence for it.

    That is the weight of its close voters over that of all patients with another value, so a far
    case can only cast doubt. A row without a close voter gives `NO_VALUE`.
    """
    codes, close = codes[:, :WEIGHED], close[:, :VOTERS]
    weights, voters = _weights(codes, sizes), codes[:, :VOTERS]
    agree = voters[:, :, None] == voters[:, None, :]
    backing = np.einsum("qvw,qw->qv", agree, weights[:, :VOTERS] * close)
    support = backing.max(axis=1)
    value = np.where(support > 0, voters[np.arange(len(codes)), backing.argmax(axis=1)], NO_VALUE)
    against = (weights * (codes != value[:, None])).sum(axis=1)
    # As if the next patient disagreed. Rounded, so that equal evidence is equal in any row.
    against += 1 / (WEIGHED + 1) / (sizes[value] + _ADDED_PATIENTS)
    return value, np.round(support / against, 9)


def _weights(codes: NDArray[np.intp], sizes: NDArray[np.intp]) -> NDArray[np.float64]:
    return (codes >= 0) / np.arange(1, codes.shape[-1] + 1) / (sizes[codes] + _ADDED_PATIENTS)
