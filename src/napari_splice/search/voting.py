"""The vote: a value is named only where the archive's own trials show such evidence to be right.

Whoever is left out of a search is left out of the trials too, as a query and as a match.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.search.archive_statistics import NOBODY, Trials
from napari_splice.search.differential import WEIGHED, Candidate, differential, lead
from napari_splice.search.labels import NO_VALUE, SlideLabels
from napari_splice.search.ranking import VOTERS, Ranked

RIGHT = 0.9
_CONFIDENCE = 0.9
FEWEST_SEARCHES = 22
"""The fewest that can show `RIGHT` with that confidence, if every one is right."""
_FEWEST_OF_VALUE = 3
_ALIKE = 0.25
"""The part of a value's trials that count as like evidence: those nearest in strength."""
_MISTAKEN = 0.2
"""The part of another value's patients that may give such evidence, however rare that value is."""
_FEWEST_MISTAKEN_FOR = 4
_CLOSE_QUANTILE = 0.95
_FEWEST_GAPS = 3

Reason = Literal[
    "no values",
    "far",
    "one value",
    "untested",
    "weak",
    "remote",
    "unreliable",
    "unsure",
    "look-alike",
]


class TrackRecord(NamedTuple):
    """How often evidence like a search's was right, in the archive's trials."""

    right: int
    searches: int


class LookAlike(NamedTuple):
    """A value whose patients too often gave evidence this strong for the leading one."""

    value: str
    mistaken: int
    patients: int


@dataclass(frozen=True)
class Decision:
    withheld: Reason | None
    """Why there is no vote."""
    limit: float
    """The largest gap of a close slide; infinite if the archive is too small to tell."""
    differential: list[Candidate] = field(default_factory=list)
    voters: list[int] = field(default_factory=list)
    """The slide of each close patient among the nearest."""
    record: TrackRecord | None = None
    look_alike: LookAlike | None = None

    @property
    def vote(self) -> str | None:
        return None if self.withheld else self.differential[0].value


class _Leads(NamedTuple):
    """One trial for each patient: what was true, what led, and how strongly."""

    truth: NDArray[np.intp]
    value: NDArray[np.intp]
    strength: NDArray[np.float64]
    distance: NDArray[np.float32]
    """To the nearest patient with the leading value."""


class Voting:
    """Decides votes on one column, among the slides that a search's filters have `allowed`."""

    def __init__(
        self, labels: SlideLabels, trials: Trials, allowed: NDArray[np.bool_] | bool = True
    ) -> None:
        self.labels = labels
        codes = np.where(allowed, labels.codes, NO_VALUE)
        span = max(1, len(labels.names))
        self._patients_values = np.divmod(
            np.unique((labels.groups * span + codes)[codes >= 0]), span
        )
        # Indexing with NOBODY gives the last item.
        codes, groups = np.append(codes, NO_VALUE), np.append(labels.groups, NOBODY)

        self._askers, self._found = groups[trials.slides], groups[trials.neighbours]
        usable = (self._found != NOBODY) & (self._found != self._askers[:, None])
        self._gaps = np.where(usable & (self._askers != NOBODY)[:, None], trials.gaps, np.inf)

        # The record has one trial for each patient, and in it each other patient once.
        rows = np.flatnonzero(codes[trials.slides] >= 0)
        self._rows = rows = np.sort(rows[np.unique(self._askers[rows], return_index=True)[1]])
        self._truth = codes[trials.slides[rows]]
        found = np.where(usable, codes[trials.neighbours], NO_VALUE)[rows]
        keys = np.where(found >= 0, self._found[rows] + len(groups) * rows[:, None], NOBODY)
        first = np.zeros(found.shape, bool)
        first.flat[np.unique(keys, return_index=True)[1]] = True
        self._codes, self._distances = np.where(first, found, NO_VALUE), trials.distances[rows]

    def decide(self, ranked: Ranked, left_out: NDArray[np.bool_]) -> Decision:
        """The vote of a search that `left_out` some patients' slides."""
        absent = np.append(left_out, True)  # By patient, as a patient's number is a slide's.
        present = ~absent[self._found] & ~absent[self._askers, None]
        limit = _limit(self._gaps.min(axis=1, where=present, initial=np.inf))
        places = self.labels.one_a_patient(ranked.slides)[:WEIGHED]
        if not len(places):
            return Decision("no values", limit)
        patients, values = self._patients_values
        sizes = np.bincount(values[~absent[patients]], minlength=len(self.labels.names))
        slides, close = ranked.slides[places], ranked.gaps[places] <= limit
        codes = self.labels.codes[slides]
        candidates = differential(codes, close, sizes, self.labels.names)
        decision = Decision(None, limit, candidates, slides[:VOTERS][close[:VOTERS]].tolist())
        if not decision.voters:
            return replace(decision, withheld="far")
        if np.count_nonzero(sizes) < 2:
            return replace(decision, withheld="one value")
        (value,), (strength,) = lead(codes[None], close[None], sizes)
        trials = self._leads(present[self._rows], absent, limit, sizes)
        withheld, record = _track_record(trials, value, strength)
        # Tissue that the archive lacks can be nearest to one value throughout, but seldom near it.
        usual = _limit(trials.distance[(trials.value == value) & (trials.truth == value)])
        if not withheld and ranked.distances[places][codes == value].min() > usual:
            return replace(decision, withheld="remote")
        if not withheld and (look_alike := _look_alike(trials, value, strength, self.labels.names)):
            return replace(decision, withheld="look-alike", record=record, look_alike=look_alike)
        return replace(decision, withheld=withheld, record=record)

    def _leads(
        self,
        present: NDArray[np.bool_],
        absent: NDArray[np.bool_],
        limit: float,
        sizes: NDArray[np.intp],
    ) -> _Leads:
        codes = np.where(present, self._codes, NO_VALUE)
        nearest = np.argsort(codes < 0, axis=1, kind="stable")[:, :WEIGHED]
        close = np.take_along_axis(self._gaps[self._rows], nearest, 1) <= limit
        value, strength = lead(np.take_along_axis(codes, nearest, 1), close, sizes)
        kept = ~absent[self._askers[self._rows]]
        distance = self._distances.min(axis=1, where=codes == value[:, None], initial=np.inf)
        return _Leads(self._truth[kept], value[kept], strength[kept], distance[kept])


def _limit(nearest: NDArray[np.floating]) -> float:
    """The gap or distance within which nearly all of the trials found their nearest."""
    # A copy of the same pixels says nothing of how cases differ.
    nearest = nearest[np.isfinite(nearest) & (nearest > 1e-4)]
    if len(nearest) < _FEWEST_GAPS:
        return np.inf
    # A few trials understate how far an ordinary case may lie.
    return float(np.quantile(nearest, _CLOSE_QUANTILE) * (1 + 1 / len(nearest)))


def _track_record(
    trials: _Leads, value: int, strength: float
) -> tuple[Reason | None, TrackRecord | None]:
    """Like evidence must be right nine times in ten, and with all stronger evidence, surely so."""
    led = trials.value != NO_VALUE
    right, strengths, same = (
        rows[led] for rows in (trials.value == trials.truth, trials.strength, trials.value == value)
    )
    if len(right) < FEWEST_SEARCHES or same.sum() < _FEWEST_OF_VALUE:
        return "untested", None
    if strength <= 1 or strength < strengths[same].min():
        return "weak", None  # The record says nothing of evidence weaker than any in it.

    def record(chosen: NDArray[np.bool_]) -> TrackRecord:
        return TrackRecord(int(right[chosen].sum()), int(chosen.sum()))

    # A value with few trials is judged by all values' like evidence, and its own that is no weaker.
    alike = _around(strength, strengths, same | (same.sum() < FEWEST_SEARCHES))
    own = same & (
        strengths >= min(strengths[alike].min(), np.sort(strengths[same])[-_FEWEST_OF_VALUE])
    )
    for found in (record(alike), record(own)):
        if found.right < RIGHT * found.searches:
            return "unreliable", found
    as_strong = record(strengths >= strengths[alike].min())
    return (None, record(alike)) if _surely_right(as_strong) else ("unsure", as_strong)


def _around(
    strength: float, strengths: NDArray[np.float64], among: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """The trials nearest in strength and their ties: half weaker and half not, while there are."""
    ordered = np.sort(strengths[among])
    count = max(FEWEST_SEARCHES, int(_ALIKE * len(ordered)))
    start = max(0, min(int(np.searchsorted(ordered, strength)) - count // 2, len(ordered) - count))
    chosen = ordered[start : start + count]
    return among & (strengths >= chosen[0]) & (strengths <= chosen[-1])


def _surely_right(record: TrackRecord) -> bool:
    """Whether the one-sided Clopper-Pearson bound reaches `RIGHT`."""
    from scipy.special import bdtrc

    return bool(bdtrc(record.right - 1, record.searches, RIGHT) <= 1 - _CONFIDENCE)


def _look_alike(trials: _Leads, value: int, strength: float, names: list[str]) -> LookAlike | None:
    """A rare value hardly dents a record, even if all its patients are taken for a common one."""
    misled = (trials.value == value) & (trials.truth != value) & (trials.strength >= strength)
    mistaken = np.bincount(trials.truth[misled], minlength=len(names))
    patients = np.bincount(trials.truth, minlength=len(names))
    # The chance that the next such patient is misled, as in conformal prediction.
    chances = (mistaken + 1) / (patients + 1) * (mistaken > 0) * (patients >= _FEWEST_MISTAKEN_FOR)
    worst = int(chances.argmax())
    if chances[worst] <= _MISTAKEN:
        return None
    return LookAlike(names[worst], int(mistaken[worst]), int(patients[worst]))
