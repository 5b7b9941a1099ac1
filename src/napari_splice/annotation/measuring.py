"""Lengths and areas, from a shape in pixels and the slide's µm/px at the time of asking."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
import shapely
from scipy.spatial.distance import pdist
from scipy.special import ellipe

from napari_splice.annotation.annotation import Annotation, Kind
from napari_splice.words import counted

_MOST_HULL_VERTICES = 2000
_MOST_UNITED = 20_000  # Vertices. Uniting more takes too long to follow a selection.


class Measurement(NamedTuple):
    """In µm and µm², or in pixels if `unit` says so. None where it does not apply.

    `area` leaves holes out, and `perimeter` includes their rims. `diameter` is the greatest
    distance between two points of an outline. `points` counts a set of points.
    """

    unit: Literal["µm", "px"]
    length: float | None = None
    area: float | None = None
    perimeter: float | None = None
    diameter: float | None = None
    points: int | None = None

    def figures(self) -> dict[str, str]:
        """Each figure in words, the main one first: {"Length": "240 µm"}."""
        lengths = {
            "Length": self.length,
            "Perimeter": self.perimeter,
            "Greatest diameter": self.diameter,
        }
        figures = {} if self.area is None else {"Area": area_in_words(self.area, self.unit)}
        figures |= {k: length_in_words(v, self.unit) for k, v in lengths.items() if v is not None}
        if self.points is not None and self.points > 1:
            figures["Count"] = counted(self.points, "point")
        return figures

    def in_full(self) -> str:
        """Such as "Area 1.20 mm², perimeter 4.51 mm, greatest diameter 1.62 mm"."""
        text = ", ".join(f"{name.lower()} {figure}" for name, figure in self.figures().items())
        return text[:1].upper() + text[1:]

    def __str__(self) -> str:
        return next(iter(self.figures().values()), "")


def measure(annotation: Annotation, mpp: float | None) -> Measurement:
    """Measure at `mpp` µm a pixel, as a rule `slide.mpp`; in pixels if that is None."""
    geometry, step = annotation.geometry, mpp or 1.0
    unit: Literal["µm", "px"] = "µm" if mpp else "px"
    if annotation.kind == "point":
        return Measurement(unit, points=int(shapely.get_num_geometries(geometry)))
    if annotation.kind != "outline":
        return Measurement(unit, length=geometry.length * step)
    if annotation.is_ellipse:
        short, long = sorted(np.ptp(np.reshape(geometry.bounds, (2, 2)), axis=0).tolist())
        area, diameter = math.pi * short * long / 4, long
        perimeter = 2 * long * float(ellipe(1 - (short / long) ** 2))
    else:
        area, perimeter, diameter = geometry.area, geometry.length, _diameter(geometry)
    return Measurement(unit, None, area * step**2, perimeter * step, diameter * step)


def summary(annotations: Sequence[Annotation], mpp: float | None) -> str:
    """All figures of one annotation, or the totals of several. Overlaps count once."""
    if len(annotations) == 1:
        return measure(annotations[0], mpp).in_full()
    totals = []
    for kind in get_args(Kind):
        if shapes := [each.geometry for each in annotations if each.kind == kind]:
            count = shapely.get_num_geometries(shapes).sum() if kind == "point" else len(shapes)
            total = counted(int(count), kind)
            if kind == "outline" and shapely.get_num_coordinates(shapes).sum() <= _MOST_UNITED:
                total += f" of {measure(Annotation(shapely.union_all(shapes)), mpp)} in all"
            elif kind == "ruler":
                lines = shapely.multilinestrings(shapely.get_parts(shapes))
                total += f" of {measure(Annotation(lines), mpp)} in all"
            totals.append(total)
    return ", ".join(totals)


def length_in_words(length: float, unit: str) -> str:
    if unit == "µm" and round(length) >= 1000:
        return f"{_three_figures(length / 1e3)} mm"
    return f"{_three_figures(length)} {unit}"


def area_in_words(area: float, unit: str) -> str:
    if unit == "µm" and round(area) >= 100_000:
        return f"{_three_figures(area / 1e6)} mm²"
    return f"{_three_figures(area)} {unit}²"


def _three_figures(value: float) -> str:
    """At least three, and never an exponent."""
    magnitude = math.floor(math.log10(float(f"{value:.3g}") or 1))
    return f"{value:,.{min(max(0, 2 - magnitude), 3)}f}"


def _diameter(geometry: shapely.Geometry) -> float:
    hull = geometry.convex_hull
    if shapely.get_num_coordinates(hull) > _MOST_HULL_VERTICES:
        hull = hull.simplify(hull.length * 1e-6)  # Comparing every pair would take gigabytes.
    return float(pdist(shapely.get_coordinates(hull)).max())
