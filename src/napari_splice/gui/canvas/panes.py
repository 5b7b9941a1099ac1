"""Further canvases that share napari's camera: for matches and reconstructions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.qt import QtViewer
from qtpy.QtCore import QEvent, QObject, Signal
from qtpy.QtWidgets import QApplication, QPushButton, QWidget

from napari_splice.gui.canvas import private
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.coordinates import Frame, is_transposed
from napari_splice.gui.canvas.overlays import Tint
from napari_splice.gui.canvas.shown_slide import ShownSlide
from napari_splice.gui.canvas.streaming import slide_layer_arguments
from napari_splice.gui.widgets.controls import Bold, button, row
from napari_splice.gui.widgets.floating import Floating
from napari_splice.slide import Slide


class Pane(QObject):
    """A second canvas. Its centre is the main camera's plus `offset`, in world (y, x)."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self.viewer = ViewerModel()
        self.viewer.theme = canvas.viewer.theme
        canvas.viewer.events.theme.connect(self._follow_theme)
        self.widget = QtViewer(self.viewer)
        self.widget.setAcceptDrops(False)
        self.viewer.canvas.overlays["scale_bar"].visible = True
        self.shown: ShownSlide | None = None
        self.offset = np.zeros(2)
        self.linked = True
        self.title = Bold()
        self._surface = private.canvas_widget(self.widget)
        Floating(self._surface, self.title, top=True).show()
        self._canvas = canvas
        self._main, self._own = canvas.viewer.scene.camera, self.viewer.scene.camera
        self._moving = False
        for name in ("center", "zoom"):
            getattr(self._main.events, name).connect(self.follow)
            getattr(self._own.events, name).connect(self._lead)
        self.viewer.canvas.events.size.connect(self.follow)

    def show_layers(self, layers: Sequence[Layer]) -> None:
        """Replace all that the pane shows."""
        before, slide, self.shown = list(self.viewer.layers), self.shown, None
        self._moving = True  # napari refits its camera to a first layer.
        # Added first: napari crashes if an image arrives just after its last layers left.
        for layer in layers:
            for old in before:
                old.units = layer.units
            self.viewer.layers.append(layer)
        for layer in before:
            self.viewer.layers.remove(layer)
        self._moving = False
        if slide is not None:
            slide.close()
        self.follow()

    def show_slide(self, slide: Slide, *overlays: Layer, frame: Frame | None = None) -> None:
        """Stream `slide`, in its own frame or another, and close it when it is replaced."""
        arguments = {**slide_layer_arguments(slide), "visible": False}
        arguments |= frame.placement() if frame else {}
        layer = Layer.create(slide.padded_levels, arguments, "image")
        self.show_layers([layer, *overlays])
        self.shown = ShownSlide(self.widget, layer, self._canvas.notice, self)
        self.shown.prepared.connect(self.shown.reveal)
        self.shown.reveal()

    def link(self, linked: bool) -> None:
        """Move with the main canvas from where both are now, or move alone."""
        self.offset = np.subtract(self._own.center, self._main.center)[-2:]
        self.linked = linked
        self.follow()

    def follow(self) -> None:
        if self.widget.isVisible():
            self._copy(self._main, self._own, self.offset)

    def _follow_theme(self, event: Any) -> None:
        self.viewer.theme = event.value

    def _lead(self) -> None:
        # Only the user's own moves lead; a resized canvas changes its zoom too.
        if self._surface.underMouse():
            self._copy(self._own, self._main, -self.offset)

    def _copy(self, source: Any, target: Any, offset: Any) -> None:
        if self.linked and not self._moving:
            self._moving = True
            target.center = (0, *(np.array(source.center[-2:]) + offset))
            target.zoom = source.zoom
            self._moving = False


class SideBySide(QObject):
    """The panes to the right of napari's canvas. One owner uses them at a time."""

    changed = Signal()
    """It was opened, closed or given to another owner."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self.owner: object = None
        self.panes: list[Pane] = []
        self.title = Bold()
        self.close_button: QPushButton = button("Close", self.close, "Back to the slide alone")
        heading = row(self.title, self.close_button, grow=self.title)
        self._heading = Floating(canvas.widget, heading, top=True)
        self._canvas = canvas
        self._made: list[Pane] = []
        self._hidden_docks: list[QWidget] = []
        self._hidden_tints: list[Tint] = []
        canvas.current.changed.connect(self.close)

    def open(self, owner: object, title: str, pane_titles: Sequence[str]) -> list[Pane]:
        """Show one pane a title to the right of the main canvas, which is headed `title`."""
        if owner is not self.owner:
            self._empty(self.panes)
        self._empty(self.panes[len(pane_titles) :])
        if is_transposed(self._canvas.viewer):  # The panes are not.
            self._canvas.viewer.dims.transpose()
        layout = self._canvas.window.centralWidget().layout()
        while len(self._made) < len(pane_titles):
            self._made.append(Pane(self._canvas))
            layout.addWidget(self._made[-1].widget, 1)
        layout.setStretchFactor(self._canvas.qt_viewer, 1)
        self.owner, self.panes = owner, self._made[: len(pane_titles)]
        self.title.setText(title)
        for pane, pane_title in zip(self.panes, pane_titles, strict=True):
            pane.title.setText(pane_title)
        self._arrange()
        return self.panes

    def close(self) -> None:
        if self.owner is not None:
            self._empty(self.panes)
            self.owner, self.panes = None, []
            self._arrange()

    def shows(self, path: Path) -> bool:
        return any(pane.shown and pane.shown.slide.path.resolve() == path for pane in self.panes)

    def _empty(self, panes: list[Pane]) -> None:
        for pane in panes:
            # A hidden layer stays behind, because an emptied canvas may crash on the next image.
            pane.show_layers([Layer.create(np.zeros((1, 1)), {"visible": False}, "image")])
            pane.offset, pane.linked = np.zeros(2), True

    def _arrange(self) -> None:
        canvas = self._canvas
        camera = canvas.viewer.scene.camera
        view = camera.center, camera.zoom
        self._heading.setVisible(self.owner is not None)
        for pane in self._made:
            pane.widget.setVisible(pane in self.panes)
        # On a laptop the panes need the room that napari's layer docks take.
        if self.panes:
            docks = (canvas.qt_viewer.dockLayerControls, canvas.qt_viewer.dockLayerList)
            self._hidden_docks += [dock for dock in docks if dock.isVisible()]
            self._hidden_tints += [tint for tint in canvas.findChildren(Tint) if tint.visible]
        for tint in self._hidden_tints:
            tint.set_visible(not self.panes)
        for dock in self._hidden_docks:
            dock.setVisible(not self.panes)
        if not self.panes:
            self._hidden_docks, self._hidden_tints = [], []
        # Lay out now, so that callers can fit a box to the canvases' new size.
        for _ in range(2):
            QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        camera.center, camera.zoom = view
        for pane in self.panes:
            pane.follow()
        self.changed.emit()
