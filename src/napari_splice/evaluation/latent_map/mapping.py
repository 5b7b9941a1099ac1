"""A latent map, and how well it separates the values of a column."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive import Archive
from napari_splice.batch import Failure
from napari_splice.embedding import make_recipe
from napari_splice.embedding.vectors import unit
from napari_splice.errors import EvaluationError, SettingError
from napari_splice.evaluation.latent_map.layout import NEIGHBOURS, lay_out, nearest
from napari_splice.evaluation.latent_map.points import (
    DEFAULT_POINTS,
    MOST_POINTS,
    Describer,
    Features,
    Source,
    archive_tiles,
    slide_tiles,
)
from napari_splice.palette import COLOURS, GREY
from napari_splice.progress import Progress, silent
from napari_splice.search import SlideLabels
from napari_splice.slide import Box, Slide

SLIDE = "slide"
"""The column that every map has, beside those of the case table."""
FEWEST_POINTS = NEIGHBOURS + 1


class Group(NamedTuple):
    """Points of one colour."""

    name: str
    colour: str
    points: NDArray[np.intp]


class Separation(NamedTuple):
    """How often a tile's nearest has its value: among the vectors, on the map, and by guessing."""

    vectors: float
    places: float
    commonest: float
    neighbour: str
    column: str

    def __str__(self) -> str:
        return (
            f"The nearest {self.neighbour} has the same {self.column} for {self.vectors:.0%} of "
            f"patches ({self.places:.0%} on this flat map; the commonest has {self.commonest:.0%})."
        )


@dataclass(frozen=True, eq=False)
class LatentMap:
    """Point i is the tile `boxes[i]`, in level-0 pixels, of `sources[owners[i]]`."""

    places: NDArray[np.float32]
    vectors: NDArray[np.float32]
    owners: NDArray[np.intp]
    boxes: list[Box]
    sources: list[Source]
    columns: list[str]
    """What it can be coloured by."""
    failed: list[Failure]
    _separations: dict[str, Separation | None] = field(default_factory=dict, init=False)

    def values(self, column: str) -> list[str | None]:
        """Each source's value."""
        if column == SLIDE:
            uses = Counter(source.name for source in self.sources)
            return [
                f"{s.name} (case {s.case.id})" if s.case and uses[s.name] > 1 else s.name
                for s in self.sources
            ]
        return [source.case.value(column) if source.case else None for source in self.sources]

    def groups(self, column: str) -> list[Group]:
        """The commonest values in colours of their own, then the rest, then those without one.

        Beside an archive, the given slide comes first and is never lumped with others.
        """
        values, tiles = self.values(column), np.bincount(self.owners)
        apart = [i for i, s in enumerate(self.sources) if s.current and len(self.sources) > 1]
        sizes: Counter[str] = Counter()
        for owner, value in enumerate(values):
            if value and owner not in apart:
                sizes[value] += tiles[owner]
        named = [value for value, _ in sizes.most_common(len(COLOURS) - 1)]
        titles = [
            self.sources[0].name,
            *named,
            f"{len(sizes) - len(named):,} others",
            f"No {column}",
        ]
        colours = [COLOURS[-1], *COLOURS[: len(named)], GREY, "#c9cdd2"]
        codes = np.array(
            [1 + named.index(v) if v in named else len(named) + (1 if v else 2) for v in values]
        )
        codes[apart] = 0
        members = (np.flatnonzero(codes[self.owners] == code) for code in range(len(titles)))
        return [group for group in map(Group, titles, colours, members) if len(group.points)]

    def separation(self, column: str, progress: Progress = silent) -> Separation | None:
        """Nearest-neighbour accuracy, or None if there is nothing to tell apart."""
        if column not in self._separations:
            self._separations[column] = self._measure_separation(column, progress)
        return self._separations[column]

    def _measure_separation(self, column: str, progress: Progress) -> Separation | None:
        values = np.array([value or "" for value in self.values(column)])[self.owners]
        known = np.flatnonzero(values != "")
        groups, neighbour = np.arange(len(values)), "other patch"
        if column != SLIDE:
            patients = [None] * len(self.sources) if column == "patient" else self.values("patient")
            groups = SlideLabels(patients, patients).groups[self.owners]
            neighbour = f"patch of another {'patient' if any(patients) else 'slide'}"
        _, truth, counts = np.unique(values[known], return_inverse=True, return_counts=True)
        if len(counts) < 2 or len(np.unique(groups[known])) < 2:
            return None
        pulse = partial(progress, "Measuring", 0, 0)
        in_vectors, on_map = (
            float(np.mean(truth[nearest(points[known], 1, groups[known], pulse)[0][:, 0]] == truth))
            for points in (self.vectors, self.places)
        )
        return Separation(in_vectors, on_map, float(counts.max() / len(known)), neighbour, column)


def latent_map(
    slide: Slide | None = None,
    archive: Archive | None = None,
    *,
    features: Features = "vae",
    model: str | Path | None = None,
    points: int = DEFAULT_POINTS,
    seed: int = 0,
    progress: Progress = silent,
) -> LatentMap:
    """Map up to `points` tiles of 128 µm from a slide's tissue, an archive's collages, or both.

    The vectors are the latents of the VAE `model`, or those of the archive's encoder; without an
    archive, of the default one.
    """
    _require_settings(features, model, points, seed)
    if slide is None and archive is None:
        raise SettingError("A map needs a slide, an archive, or both.")
    if slide is not None:
        slide = archive.calibrated(slide) if archive else slide
        slide.require_analysable()
    recipe = None
    if features == "encoder":
        recipe = archive.recipe if archive else make_recipe(progress=progress)
    describer, failed, parts = Describer(recipe, model, progress), list[Failure](), []
    own = archive.case_of(slide) if archive and slide else None
    cases = [case for case in archive.cases() if case != own] if archive else []
    if slide is not None:
        count = points // 2 if cases else points
        corrections = archive.corrections_of(slide) if archive else None
        parts.append(slide_tiles(slide, own, count, describer, seed, corrections, progress))
        points -= len(parts[0].boxes)
    if archive is not None:
        parts += archive_tiles(archive, cases, points, describer, seed, failed, progress)
    parts = [part for part in parts if part.boxes]
    boxes = [box for part in parts for box in part.boxes]
    if len(boxes) < FEWEST_POINTS:
        names = " and ".join(given.path.name for given in (slide, archive) if given)
        raise EvaluationError(
            f"{names} has too little tissue: a map needs {FEWEST_POINTS} patches. "
            + (failed[0].reason if failed else "Add an archive, or more slides.")
        )
    vectors = np.concatenate([part.vectors for part in parts], dtype=np.float32)
    vectors -= vectors.mean(axis=0)
    if features == "vae":  # Its channels differ in strength a hundredfold.
        vectors /= vectors.std(axis=0) + 1e-6
    vectors = unit(vectors)
    sources = [part.source for part in parts]
    columns = [
        column
        for column in (archive.columns() if archive else [])
        if any(source.case and source.case.value(column) for source in sources)
    ]
    owners = np.repeat(np.arange(len(parts)), [len(part.boxes) for part in parts])
    places = lay_out(vectors, seed, progress)
    return LatentMap(places, vectors, owners, boxes, sources, [*columns, SLIDE], failed)


def _require_settings(features: str, model: str | Path | None, points: int, seed: int) -> None:
    if features not in get_args(Features):
        raise SettingError(f"The features must be vae or encoder, not {features!r}.")
    if model is not None and features != "vae":
        raise SettingError("A model is for the VAE's latents only.")
    if not FEWEST_POINTS <= points <= MOST_POINTS:
        raise SettingError(f"A map has {FEWEST_POINTS} to {MOST_POINTS:,} points, not {points:,}.")
    if not 0 <= seed < 2**32:
        raise SettingError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
