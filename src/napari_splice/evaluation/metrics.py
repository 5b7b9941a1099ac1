"""Accuracy and macro precision, recall and F1, with bootstrap intervals over patients."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

NO_VOTE = -1
"""The prediction of a vote without a majority. It is wrong, and counts against no label."""
RESAMPLES = 1000
_DRAWS_AT_ONCE = 1_000_000

Codes = NDArray[np.intp]


class Metrics(NamedTuple):
    """Fractions. The last three are means over the labels that occur."""

    accuracy: float
    precision: float
    recall: float
    f1: float


class LabelMetrics(NamedTuple):
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Scores:
    metrics: Metrics
    low: Metrics
    high: Metrics
    """With `low`, the 95% interval."""
    no_vote: float
    by_label: list[LabelMetrics]


def score(truth: Codes, predicted: Codes, patients: Codes, labels: int) -> Scores:
    """Labels are numbered from 0. Resampling is by patient, whose slides are not independent."""
    from scipy import sparse

    _, patients = np.unique(patients, return_inverse=True)
    count = int(patients.max()) + 1
    voted, right = predicted != NO_VOTE, predicted == truth
    # For each patient, three counts a label: slides that have it, were given it, and both.
    columns = np.concatenate([truth, labels + predicted[voted], 2 * labels + truth[right]])
    rows = np.concatenate([patients, patients[voted], patients[right]])
    tallies = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (count, 3 * labels))

    random = np.random.default_rng(0)
    resampled = []
    step = max(1, _DRAWS_AT_ONCE // count)
    for start in range(0, RESAMPLES, step):
        draws = random.integers(count, size=(min(step, RESAMPLES - start), count))
        draws += count * np.arange(len(draws))[:, None]
        weights = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        resampled.append(_metrics(weights @ tallies)[0])
    low, high = np.percentile(np.concatenate(resampled), (2.5, 97.5), axis=0)
    # If all are right or all wrong, so is every resample: take the binomial bound on patients.
    bound = 0.025 ** (1 / count)
    low[low == 1], high[high == 0] = bound, 1 - bound
    overall, by_label = _metrics(tallies.sum(axis=0)[None])
    return Scores(
        Metrics(*overall[0].tolist()),
        Metrics(*low.tolist()),
        Metrics(*high.tolist()),
        float(1 - voted.mean()),
        [LabelMetrics(*row) for row in by_label[0].tolist()],
    )


def _metrics(tallies: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """From (samples, 3 × labels) counts, (samples, 4) metrics and (samples, labels, 3)."""
    have, given, both = np.split(tallies, 3, axis=1)
    shares = (both / np.maximum(given, 1), both / np.maximum(have, 1))
    by_label = np.stack([*shares, 2 * both / np.maximum(have + given, 1)], axis=2)
    macro = by_label.sum(axis=1) / (have > 0).sum(axis=1, keepdims=True)
    return np.column_stack([both.sum(axis=1) / have.sum(axis=1), macro]), by_label
