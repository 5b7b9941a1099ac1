"""Puts annotating into a window: its model, its tools and keys, and a layer in every pane."""

from functools import partial

from qtpy.QtCore import QObject
from qtpy.QtWidgets import QWidget

from napari_splice.gui.canvas import private
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.models.annotations import AnnotationModel
from napari_splice.gui.parts.annotations.figure import FigureButton
from napari_splice.gui.parts.annotations.files import AnnotationFiles
from napari_splice.gui.parts.annotations.labels import Labels
from napari_splice.gui.parts.annotations.layer import AnnotationLayer
from napari_splice.gui.parts.annotations.listing import AnnotationList
from napari_splice.gui.parts.annotations.tools import EDITING_KEYS, Selecting, drawing_tools
from napari_splice.gui.parts.annotations.user_layers import UserLayers

_FIRST_TOOL, _FIGURE = 10, 50  # Places in the bar.


class Annotating(QObject):
    @classmethod
    def of(cls, canvas: Canvas) -> "Annotating":
        """The window's one. It needs no dock."""
        return canvas.findChild(cls) or cls(canvas)

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self.model = model = AnnotationModel(canvas.current)
        self.files, self.user_layers = AnnotationFiles(canvas, model), UserLayers(canvas, model)
        self.labels: dict[Pane, Labels] = {}
        self.tools = drawing_tools(canvas, model, self.labels)
        for order, tool in enumerate(self.tools.values(), _FIRST_TOOL):
            canvas.tools.add(tool, order)
        self.figure = FigureButton(canvas, self.labels)
        canvas.tools.add_widget(self.figure, _FIGURE)
        for key, (_, meaning) in EDITING_KEYS.items():
            canvas.keys.bind(key, partial(self._edit, key), meaning)
        canvas.keys.bind("V", lambda _: model.set_visible(not model.visible), "Hide annotations")
        self._warn = private.closing_warning(canvas.viewer, "Some annotations are not saved.")
        model.failed.connect(self._report)
        for pane in canvas.findChildren(Pane):
            self._add(pane)
        canvas.pane_added.connect(self._add)
        canvas.tools.changed.connect(self._follow_tool)
        canvas.panes_changed.connect(self._follow)
        canvas.active_changed.connect(self._follow)
        self._follow()

    def listing(self) -> QWidget:
        return AnnotationList(self._canvas, self.model, self.files, self.user_layers)

    def _add(self, pane: Pane) -> None:
        self.labels[pane] = Labels(AnnotationLayer(self._canvas, pane, self.model))
        Selecting(self._canvas, self.model, pane, self.labels[pane])
        pane.slide_changed.connect(self._follow)

    def _follow(self) -> None:
        slides = [pane.slide for pane in self._canvas.panes if pane.slide is not None]
        self.model.show(slides, self.labels[self._canvas.active].layer.slide)

    def _follow_tool(self) -> None:
        for labels in self.labels.values():
            labels.shows_handles = self._canvas.tools.current is self._canvas.tools.move
            labels.update()

    def _edit(self, key: str, pane: Pane) -> None:
        if annotations := self.model.in_use:
            self.model.set_visible(True)
            EDITING_KEYS[key][0](annotations)

    def _report(self, error: str) -> None:
        self._canvas.notice.say(error)
        self._warn(not self.model.all_saved)
