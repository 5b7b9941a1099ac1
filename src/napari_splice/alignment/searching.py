"""Choosing among the guesses, and deciding whether the choice is sure.

The thresholds lie above what unrelated slides reach: see benchmarks/alignment.py.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from napari_splice.alignment.guessing import guesses
from napari_splice.alignment.matching import Pair, Squares
from napari_splice.alignment.section import Section
from napari_splice.alignment.transform import Alignment
from napari_splice.progress import Progress
from napari_splice.threads import for_each

_STAGE = "Aligning"
_SMALLEST_PIXELS = 12
"""The side of the least tissue that can be placed."""
_SCALE_STEP = 1.16
_SCALES = [_SCALE_STEP**power for power in range(-5, 6) if power]
"""From a half to twice, as between scans at 20× and 40×."""


@dataclass(frozen=True)
class Candidate:
    alignment: Alignment
    correlation: float
    squares: Squares

    @property
    def rank(self) -> tuple[int, float]:
        return self.squares.convincing * self.squares.agreeing, self.correlation


def search(a: Section, b: Section, scale: float | None, progress: Progress) -> Alignment:
    """The best placement. `scale` is what the calibrations imply, if there are any."""
    if not (_is_placeable(a) and _is_placeable(b)):
        return replace(Alignment.of(scale or 1), reliable=False)
    rounds, best = list(_rounds(a, b, scale)), None
    for done, scales in enumerate(rounds):
        progress(_STAGE, done, len(rounds))
        winner, *others = _candidates(a, b, _best_guesses(a, b, scales))
        if winner.squares.convincing or _stands_out(winner, others):
            return _polished(a, b, winner)
        # Unless another scale is sure, the calibrations are believed.
        if best is None or (scale is None and winner.correlation > 1.2 * best.correlation):
            best = winner
    assert best
    return replace(best.alignment, reliable=False)


def search_piece(piece: Section, b: Section, whole: Alignment) -> Alignment:
    """The placement of one piece of a section, or `whole` if the piece is not recognised."""
    if not (_is_placeable(piece) and _is_placeable(b)):
        return whole
    # Where the whole puts it comes first, so that the other slide stays on the same level.
    winner = _candidates(piece, b, [whole])[0]
    if not winner.squares.convincing:
        winner = _candidates(piece, b, _best_guesses(piece, b, [whole.scale]))[0]
    if not winner.squares.convincing:
        return whole
    return replace(_polished(piece, b, winner), reliable=True)


def better_fitting(a: Section, b: Section, plain: Alignment, mirrored: Alignment) -> Alignment:
    """Which of two placements the tissue bears out, unchanged; `plain` if it cannot tell."""
    if not (_is_placeable(a) and _is_placeable(b)):
        return plain
    one, other = (_candidates(a, b, [start])[0] for start in (plain, mirrored))
    if one.squares.convincing or other.squares.convincing:
        return mirrored if other.rank > one.rank else plain
    return mirrored if other.correlation > 1.2 * one.correlation + 0.02 else plain


def _is_placeable(section: Section) -> bool:
    return section.size >= _SMALLEST_PIXELS * section.step


def _best_guesses(a: Section, b: Section, scales: Sequence[float]) -> list[Alignment]:
    by_scale: dict[float, list[tuple[float, Alignment]]] = {scale: [] for scale in scales}
    for_each(lambda scale: by_scale[scale].extend(guesses(a, b, scale)), scales)
    found = chain.from_iterable(by_scale.values())
    return [guess for _, guess in sorted(found, key=lambda scored: -scored[0])[:8]]


def _candidates(a: Section, b: Section, starts: Sequence[Alignment]) -> list[Candidate]:
    """The most promising of the placements, each moved to where it fits best; the best first."""
    settled = [(0.0, start) for start in starts]
    for size in (44, 100):
        pairs = _pairs(a, b, [start for _, start in settled], size, width=4)
        settled = [pair.settled(start) for pair, (_, start) in zip(pairs, settled, strict=True)]
        settled = sorted(settled, key=lambda scored: -scored[0])[:5]
    pairs = _pairs(a, b, [start for _, start in settled], 120, width=3)
    found = [
        Candidate(start, correlation, pair.squares(start))
        for pair, (correlation, start) in zip(pairs, settled, strict=True)
    ]
    return sorted(found, key=lambda candidate: candidate.rank, reverse=True)


def _pairs(
    a: Section, b: Section, placements: Sequence[Alignment], size: int, width: float
) -> list[Pair]:
    """A pair for each placement; those of about the same scale share one."""
    first = placements[0].scale
    steps = [round(np.log(each.scale / first) / np.log(1.3)) for each in placements]
    made = {step: Pair(a, b, first * 1.3**step, size, width) for step in set(steps)}
    return [made[step] for step in steps]


def _rounds(a: Section, b: Section, scale: float | None) -> Iterator[list[float]]:
    """The scales to try, the likeliest first. A stated µm/px may be wrong too."""
    likely, by_area = scale or 1, b.size / a.size
    yield [likely]
    if abs(np.log(by_area / likely)) > np.log(_SCALE_STEP) / 2:
        yield [by_area]
    if scale is not None:
        yield [scale / 2, scale * 2]  # Some scanners say 20× of a scan at 40×.
        return
    yield _SCALES
    if not 0.5 < (by_length := b.length / a.length) < 2:
        yield [by_length * _SCALE_STEP**power for power in (-1, 0, 1)]


def _stands_out(winner: Candidate, others: Sequence[Candidate]) -> bool:
    """Whether the outlines fit this way far better than turned or mirrored any other way.

    Levels far apart, and stains that mark different cells, share little else.
    """
    back = winner.alignment.inverse()
    differences = [(other, other.alignment.then(back)) for other in others]
    rivals = [other for other, by in differences if by.mirrored or abs(by.degrees) > 15]
    rival = max((other.correlation for other in rivals), default=1)
    return winner.correlation >= max(rival + 0.08, 1.8 * rival)


def _polished(a: Section, b: Section, winner: Candidate) -> Alignment:
    """At a higher power, where the sections are close enough to share their detail."""
    fit, squares = winner.alignment, winner.squares
    if squares.agreeing < 0.7 * squares.count:
        return fit
    return Pair(a, b, fit.scale, 220, width=4).settled(fit)[1]
