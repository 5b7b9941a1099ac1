"""A search for the current slide: its query, its result and its map of like tissue."""

from dataclasses import replace
from typing import Any

from qtpy.QtCore import QObject, Signal

from napari_splice.archive import Query, SearchResult
from napari_splice.embedding import HeatMap
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.task import Task
from napari_splice.slide import Box


class SearchModel(QObject):
    """A result never outlives its query, its slide or the cases that it was found among."""

    changed = Signal()
    mapped = Signal()

    def __init__(self, current: CurrentSlide, archives: ArchiveModel) -> None:
        super().__init__(current)
        self.query = Query()
        self.asked = False
        self.result: SearchResult | None = None
        self.heat_map: HeatMap | None = None
        self.task, self.mapping = Task(self), Task(self)
        self._current, self._archives, self._slide = current, archives, current.slide
        current.changed.connect(self._follow_slide)
        current.corrected.connect(self._search)
        archives.changed.connect(self._follow_archive)
        self.task.cancelled.connect(self._stop_asking)

    def find(self, region: Box | None = None) -> None:
        """Search with the whole slide, or with a region of it."""
        self.query, self.asked = replace(self.query, region=region), True
        self._search()

    def refine(self, **changes: Any) -> None:
        """Change the query, and answer it again if it had been asked."""
        if (query := replace(self.query, **changes)) != self.query:
            self.query = query
            self._search()

    def map_like_tissue(self, wanted: bool) -> None:
        self.mapping.reset()
        self._set_heat_map(None)
        slide, archive, result = self._current.slide, self._archives.archive, self.result
        if wanted and slide is not None and archive and result:
            self.mapping.stream(
                "Mapping like tissue",
                lambda progress: archive.like_tissue(slide, result, progress),
                self._set_heat_map,
            )

    def _search(self) -> None:
        slide, archive, query = self._current.slide, self._archives.archive, self.query
        self.task.reset()
        self.map_like_tissue(False)
        self._set(None)
        if self.asked and slide is not None and archive:
            self.task.stream(
                "Searching",
                lambda progress: archive.search_progressively(slide, query, progress=progress),
                self._set,
            )

    def _set(self, result: SearchResult | None) -> None:
        self.result = result
        self.changed.emit()

    def _set_heat_map(self, heat_map: HeatMap | None) -> None:
        self.heat_map = heat_map
        self.mapped.emit()

    def _stop_asking(self) -> None:
        self.asked = False

    def _follow_slide(self) -> None:
        # A new µm/px leaves the same slide, and so the same query.
        if self._current.slide is not self._slide:
            self._slide, self.asked = self._current.slide, False
            self.query = replace(self.query, region=None, patient=None)
        self._search()

    def _follow_archive(self) -> None:
        columns = self._archives.values
        where = {column: value for column, value in self.query.where.items() if column in columns}
        voted = self.query.column if self.query.column in columns else Query.column
        self.query = replace(self.query, where=where, column=voted)
        self._search()
