"""The ways to ask: with a tool, the view, an annotation or the whole slide; and their keys."""

from functools import partial

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_splice.archive import Example
from napari_splice.embedding.regions import Region
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.picker import PickingTool, box_around, rectangle_in
from napari_splice.gui.models.annotations import AnnotationModel
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.matches import MatchesModel
from napari_splice.gui.models.search import SearchModel

HOW_TO_PICK = "Click a spot, drag a box, or draw a loop around the tissue"
_ORDER_IN_THE_BAR = 40


class Asking(QObject):
    about_to_ask = Signal()
    """The last moment to pass on what is being typed."""

    def __init__(
        self,
        canvas: Canvas,
        archives: ArchiveModel,
        annotations: AnnotationModel,
        search: SearchModel,
        matches: MatchesModel,
    ) -> None:
        super().__init__(canvas)
        self.tools, self.annotations = canvas.tools, annotations
        self._canvas, self._archives, self._search = canvas, archives, search
        hint = f"{HOW_TO_PICK} to search with."
        self.tool = PickingTool(
            canvas, self.ask, name="Find similar", tip=HOW_TO_PICK, key="S", hint=hint
        )
        self.example_tools = {
            like: PickingTool(
                canvas,
                partial(self._add_example, like),
                name="Example",
                hint=f"{HOW_TO_PICK} that is {'like' if like else 'not'} what you seek.",
            )
            for like in (True, False)
        }
        canvas.tools.add(self.tool, _ORDER_IN_THE_BAR)
        annotations.search_asked.connect(self.with_annotation)
        for key, action, meaning in (
            (",", lambda _: matches.step(-1), "Open the previous match"),
            (".", lambda _: matches.step(1), "Open the next match"),
            ("L", lambda _: matches.mark(matches.match, True), "Find more like the open match"),
            ("N", lambda _: matches.mark(matches.match, False), "Find fewer like the open match"),
            ("H", lambda _: matches.map_like_tissue(not matches.mapping), "Map like tissue"),
            ("Alt+Left", lambda _: search.go(-1), "Go back a search"),
            ("Alt+Right", lambda _: search.go(1), "Go forward a search"),
        ):
            canvas.keys.bind(key, action, meaning)

    @property
    def obstacle(self) -> str:
        """Why nothing can be asked yet."""
        if self._archives.archive is None and not self._archives.opening.running:
            return "Open your archive of diagnosed cases first, under Archive."
        if self._canvas.current.needs_calibration:
            return "Enter this slide's µm per pixel first, under Slide."
        return ""

    def ask(self, region: Region | None = None) -> None:
        self.tools.use(None)
        if self.obstacle:
            self._canvas.notice.say(self.obstacle)
        else:
            self.about_to_ask.emit()
            self._search.find(region)

    def with_view(self) -> None:
        view = self._canvas.main.view
        self.ask(rectangle_in(view, view.corners))

    def with_annotation(self) -> None:
        """The selected outlines together, or else a selected point."""
        if selected := self.annotations.selected_region():
            outlines = [corners for corners in selected if len(corners) >= 3]
            self.ask(outlines or box_around(np.asarray(selected[0])))

    def _add_example(self, like: bool, region: Region) -> None:
        self._search.mark(Example(region), like)
