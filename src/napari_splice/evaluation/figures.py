"""The geometry of the report's drawings. Templates turn it into SVG, where names stay text."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.evaluation.comparison import Comparison
from napari_splice.evaluation.leave_out import RULES
from napari_splice.palette import COLOURS, GREY

_INNER, _OUTER = 180, 196
_LABEL_LETTERS = 24
_LINE = 15


class Shape(NamedTuple):
    path: str
    colour: str
    title: str


class Caption(NamedTuple):
    x: float
    y: float
    text: str


class Chords(NamedTuple):
    """Centred on the origin."""

    arcs: list[Shape]
    hits: list[Shape]
    misses: list[Shape]
    captions: list[Caption]


def chords(names: Sequence[str], confusion: NDArray[np.int64]) -> Chords:
    """A ribbon from each true label to what was voted for it; `names` ends with "no vote"."""
    flows = np.vstack([confusion, np.zeros(len(names), np.int64)])
    arriving = flows - np.diag(flows.diagonal())
    sizes = flows.sum(axis=1) + arriving.sum(axis=0)
    present = np.flatnonzero(sizes).tolist()
    gap = min(0.04, 1 / len(present))
    unit = (math.tau - gap * len(present)) / sizes.sum()
    colours = [COLOURS[i % len(COLOURS)] for i in range(len(names) - 1)] + [GREY]

    figure = Chords([], [], [], [])
    free, start = {}, 0.0
    for i in present:
        end = start + unit * sizes[i]
        outline = f"M{_arc(_OUTER, start, end)}L{_arc(_INNER, end, start)}Z"
        figure.arcs.append(Shape(outline, colours[i], names[i]))
        name = names[i] if len(names[i]) <= _LABEL_LETTERS else names[i][:_LABEL_LETTERS] + "…"
        figure.captions.append(Caption(*_point(_OUTER + 12, (start + end) / 2), name))
        free[i], start = start, end + gap

    def take(label: int, slides: int) -> str:
        free[label] += unit * slides
        return _arc(_INNER - 2, free[label] - unit * slides, free[label])

    def home(arc: str) -> str:
        return arc.partition("A")[0]

    for truth, said in np.argwhere(flows).tolist():
        slides = int(flows[truth, said])
        title = f"{names[truth]} → {names[said]}: {slides}"
        source = take(truth, slides)
        if truth == said:
            figure.hits.append(Shape(f"M{source}Q0 0 {home(source)}Z", colours[truth], title))
        else:
            outline = f"M{source}Q0 0 {take(said, slides)}Q0 0 {home(source)}Z"
            figure.misses.append(Shape(outline, colours[truth], title))
    return figure._replace(captions=_apart(figure.captions))


def _apart(captions: list[Caption]) -> list[Caption]:
    """Move captions from the equator towards the poles until none overlaps its neighbour."""
    placed = []
    for right in (True, False):
        for down in (1, -1):
            least = _LINE / 2
            quarter = [c for c in captions if (c.x >= 0) == right and (c.y >= 0) == (down > 0)]
            for caption in sorted(quarter, key=lambda c: abs(c.y)):
                height = max(abs(caption.y), least)
                placed.append(caption._replace(y=down * height))
                least = height + _LINE
    return placed


def _point(radius: float, angle: float) -> tuple[float, float]:
    """Clockwise from the top."""
    return round(radius * math.sin(angle), 2), round(-radius * math.cos(angle), 2)


def _arc(radius: float, start: float, end: float) -> str:
    (x0, y0), (x1, y1) = _point(radius, start), _point(radius, end)
    flags = f"{abs(end - start) > math.pi:d} {end > start:d}"
    return f"{x0} {y0}A{radius} {radius} 0 {flags} {x1} {y1}"


class Series(NamedTuple):
    title: str
    colour: str
    heights: list[float]
    """For each method, from 0 at the lowest tick to 1 at the highest."""
    values: list[float]


class Curve(NamedTuple):
    ticks: list[float]
    series: list[Series]


def percentile_curve(comparison: Comparison) -> Curve:
    """Macro F1 by method, on an axis of whole tenths."""
    values = {
        title: [trial.evaluation.scores[rule].metrics.f1 for trial in comparison.trials]
        for rule, title in RULES.items()
    }
    low = min(math.floor(10 * min(map(min, values.values()))), 9)
    high = max(math.ceil(10 * max(map(max, values.values()))), low + 1)
    series = [
        Series(title, colour, [(10 * value - low) / (high - low) for value in f1], f1)
        for colour, (title, f1) in zip(COLOURS, values.items(), strict=False)
    ]
    return Curve([tenth / 10 for tenth in range(low, high + 1)], series)
