"""The map of a window, its colours and the patches that the user has circled."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal

from napari_splice.evaluation.latent_map import (
    DEFAULT_POINTS,
    SLIDE,
    Features,
    LatentMap,
    latent_map,
)
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.task import Task
from napari_splice.location import Location
from napari_splice.slide import Slide, open_slide

Scope = Literal["slide", "archive", "both"]


class MapModel(QObject):
    """A map with an archive's cases stays while the user goes among them."""

    changed = Signal()
    """The map or its colours."""
    configured = Signal()
    measured = Signal()
    circled = Signal()

    def __init__(self, current: CurrentSlide, archives: ArchiveModel) -> None:
        super().__init__(current)
        self.scope: Scope = "slide"
        self.features: Features = "vae"
        self.points, self.seed = DEFAULT_POINTS, 0
        self.map: LatentMap | None = None
        self.column = ""
        self.separation = ""
        self.selection = np.empty(0, np.intp)
        self.task, self._measuring = Task(self), Task(self)
        self._current, self._archives = current, archives
        self._drawn: Scope = "slide"
        self._own: tuple[Location, float | None] | None = None
        self._relabelled = False
        current.changed.connect(self._follow_slide)
        self._archives.opened.connect(self._forget_archive)
        self._archives.changed.connect(self._follow_labels)
        self._archives.changed.connect(self.configured)

    def configure(self, scope: Scope, features: Features, points: int, seed: int) -> None:
        """Settle what the next map shows."""
        self.scope, self.features, self.points, self.seed = scope, features, points, seed
        self.configured.emit()

    def draw(self) -> None:
        slide = self._current.slide if self.scope != "archive" else None
        archive = self._archives.archive if self.scope != "slide" else None
        features, points, seed = self.features, self.points, self.seed
        self._forget()
        self._relabelled = False
        self._drawn, self._own = self.scope, (slide.path, slide.mpp) if slide else None
        self.task.start(
            "Drawing the map",
            lambda progress: latent_map(
                slide, archive, features=features, points=points, seed=seed, progress=progress
            ),
            self._adopt,
        )

    @property
    def lacking(self) -> str:
        """What the user must do before a map can be drawn, if anything."""
        if self.scope != "archive" and self._current.slide is None:
            return "Drop a slide on the window to map its tissue, or choose The archive above."
        if self.scope != "slide" and not self._archives.cases:
            return "Open an archive with some slides first, under Archive."
        return ""

    def colour(self, column: str) -> None:
        self.column, self.separation = column, ""
        self._measuring.reset()
        if (found := self.map) is not None:
            self._measuring.start(
                "Measuring", lambda p: found.separation(column, p), self._measured
            )
        self.changed.emit()

    def circle(self, points: NDArray[np.intp]) -> None:
        self.selection = points
        self.circled.emit()

    def on_screen(self, points: NDArray[np.intp]) -> NDArray[np.intp]:
        """Those of the points that lie on the current slide."""
        if self.map is None or (slide := self._current.slide) is None:
            return points[:0]
        own = self._own is not None and self._own[0] == slide.path
        here = [
            own if source.current else bool(source.case and source.case.path == slide.path)
            for source in self.map.sources
        ]
        return points[np.array(here)[self.map.owners[points]]]

    def opener(self, point: int) -> Callable[[], Slide]:
        """What opens a point's slide, on any thread."""
        assert self.map is not None
        source, own = self.map.sources[self.map.owners[point]], self._own
        if source.current and own is not None:
            return lambda: open_slide(*own)
        assert source.case is not None
        return self._archives.opener(source.case)

    def _adopt(self, found: LatentMap) -> None:
        self._set(found)
        if self._relabelled:  # While it was being drawn.
            self._follow_labels()

    def _set(self, found: LatentMap | None) -> None:
        self.map = found
        self.circle(self.selection[:0])
        if found is not None and self.column not in found.columns[:-1]:
            self.column = found.columns[0]
        self.colour(self.column)

    def _measured(self, separation: object) -> None:
        self.separation = str(separation or "")
        self.measured.emit()

    def _forget(self) -> None:
        self.task.reset()
        self._set(None)

    def _follow_slide(self) -> None:
        if self._drawn == "slide" or (self._drawn == "both" and self.map is None):
            self._forget()

    def _forget_archive(self) -> None:
        if self._drawn != "slide":
            self._forget()

    def _follow_labels(self) -> None:
        self._relabelled = True
        if (found := self.map) is None or self._drawn == "slide":
            return
        now = {case.id: case for case in self._archives.cases}
        if any(source.case and source.case.id not in now for source in found.sources):
            self._forget()  # A removed case's points would lead nowhere.
            return
        sources = [replace(s, case=s.case and now[s.case.id]) for s in found.sources]
        columns = [*(name for name, values in self._archives.values.items() if values), SLIDE]
        self.map = replace(found, sources=sources, columns=columns)
        self.colour(self.column if self.column in columns else columns[0])
