"""A search on the canvas: its region, its map of like tissue, and a match beside the query."""

import numpy as np
from napari.layers import Image
from napari.utils.colormaps import Colormap
from qtpy.QtCore import QObject, Signal

from napari_splice.archive import Case, Match, Pair
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.coordinates import Frame, centre
from napari_splice.gui.canvas.overlays import Outline, Tint, line_width, outline_layer, set_boxes
from napari_splice.gui.canvas.panes import SideBySide
from napari_splice.gui.canvas.streaming import with_levels
from napari_splice.gui.models.archive import ArchiveModel, diagnosis_of
from napari_splice.gui.models.search import SearchModel
from napari_splice.gui.models.task import Task
from napari_splice.gui.widgets.controls import ACCENT
from napari_splice.slide import Box, Slide

# Clear where unlike, then hues that no stain has.
_LIKENESS = Colormap(
    [(0, 0.3, 1, 0), (0, 0.6, 1, 0.45), (0, 0.9, 0.3, 0.7), (1, 0.9, 0, 0.85)], name="likeness"
)


class SearchLayers(QObject):
    def __init__(self, canvas: Canvas, search: SearchModel) -> None:
        super().__init__(canvas)
        self.region, self.heat = Outline(canvas, "Searched region", ACCENT), Tint(canvas)
        self._canvas, self._search = canvas, search
        self._outlined: list[Box] = []
        search.changed.connect(self._outline)
        search.mapped.connect(self._colour)
        canvas.current.changed.connect(self._outline)
        self.heat.deleted.connect(search.mapping.reset)

    def _outline(self) -> None:
        region, result = self._search.query.region, self._search.result
        if not isinstance(region, Box):
            self.region.clear()
            return
        boxes = [patch.box for patch in result.patches] if result else [region]
        if boxes != self._outlined or self.region.layer is None:
            self._outlined = boxes
            self.region.draw(boxes)

    def _colour(self) -> None:
        heat, shown = self._search.heat_map, self._canvas.shown
        if heat is None or shown is None:
            self.heat.clear()
            return
        likeness, placement = shown.fit_grid(np.nan_to_num(heat.similarity), heat.cell)
        if self.heat.layer is not None:
            self.heat.layer.data = likeness
            return
        self.heat.hide_others()
        look = {"colormap": _LIKENESS, "contrast_limits": (0, 1), "opacity": 0.8}
        self.heat.show(Image(likeness, name="Like tissue", **look, **placement))


class MatchPane(QObject):
    """A match opened beside the query, at the places that matched."""

    changed = Signal()

    def __init__(self, canvas: Canvas, panes: SideBySide, archives: ArchiveModel) -> None:
        super().__init__(canvas)
        self.case: Case | None = None
        self.task = Task(self)
        self.outline = Outline(canvas, "Matching patch", ACCENT)
        self._canvas, self._sides, self._archives = canvas, panes, archives
        self._sides.changed.connect(self._notice_closing)
        canvas.current.changed.connect(self.task.reset)
        self._archives.opened.connect(self.task.reset)
        self._archives.changed.connect(self._close_if_outdated)

    def open(self, match: Match, pair: Pair) -> None:
        opener = self._archives.opener(match.case)
        self.task.start(
            "Opening the match",
            lambda _: with_levels(opener()),
            lambda slide: self._show(slide, match.case, pair),
        )

    def _show(self, slide: Slide, case: Case, pair: Pair) -> None:
        canvas, query = self._canvas, self._canvas.shown
        assert query is not None
        (pane,) = self._sides.open(
            self, f"Your slide\n{query.slide.name}", [f"{diagnosis_of(case)}\n{case.name}"]
        )
        canvas.go_to(pair.query_box)
        self.outline.draw([pair.query_box])
        frame = Frame(slide.mpp)
        mark = outline_layer(frame, "Matching patch")
        set_boxes(mark, frame, [pair.match_box], ACCENT, line_width(canvas.viewer))
        pane.show_slide(slide, mark)
        pane.link_at(centre(pair.query_box), centre(pair.match_box))
        self.case = case
        self.changed.emit()

    @property
    def linked(self) -> bool:
        return self._sides.owner is self and self._sides.panes[0].linked

    def link(self, linked: bool) -> None:
        """Whether the two slides move together."""
        if self._sides.owner is self:
            self._sides.panes[0].link(linked)

    def _close_if_outdated(self) -> None:
        """The pane's title states a diagnosis, which may have been corrected or removed."""
        if self.case is not None and self.case not in self._archives.cases:
            self._sides.close()

    def _notice_closing(self) -> None:
        if self._sides.owner is not self and self.case is not None:
            self.case = None
            self.outline.clear()
            self.changed.emit()
