"""The panes beside napari's own canvas: for a case's slides, a match or a reconstruction."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.qt import QtViewer
from numpy.typing import ArrayLike, NDArray
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QPushButton, QWidget

from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.coordinates import Frame
from napari_splice.gui.canvas.overlays import Tint
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.canvas.shown_slide import ShownSlide
from napari_splice.gui.canvas.streaming import slide_layer_arguments
from napari_splice.gui.canvas.view import View, inverse
from napari_splice.gui.widgets.controls import button, row
from napari_splice.gui.widgets.floating import Floating
from napari_splice.slide import Slide


class SidePane(Pane):
    """While it is linked, it and the main pane follow each other."""

    link_changed = Signal()

    def __init__(self, canvas: Canvas) -> None:
        viewer = ViewerModel()
        viewer.theme = canvas.viewer.theme
        super().__init__(QtViewer(viewer), canvas)
        canvas.viewer.events.theme.connect(self._follow_theme)
        self.widget.setAcceptDrops(False)
        viewer.canvas.overlays["scale_bar"].visible = True
        self.matrix: NDArray[np.float64] | None = np.eye(2, 3)
        """From the main slide's level-0 pixels to this one's. None while it moves alone."""
        Floating(self.surface, self.title, top=True).show()
        self._canvas, self._main = canvas, canvas.main
        self._content: list[Layer] = []
        self._moving = False
        self._main.view_changed.connect(self.follow)
        self.view_changed.connect(self._lead)
        canvas.add_pane(self)

    @property
    def linked(self) -> bool:
        return self.matrix is not None

    def show_layers(self, layers: Sequence[Layer]) -> None:
        """Show layers that are placed in the main slide's frame, instead of what was shown."""
        self._replace(layers, None, self._main.frame)

    def show_slide(self, slide: Slide, *overlays: Layer, frame: Frame | None = None) -> None:
        """Stream `slide`, in its own frame or another, and close it when it is replaced."""
        frame = frame or Frame(slide.mpp)
        arguments = {**slide_layer_arguments(slide), **frame.placement(), "visible": False}
        layer = Layer.create(slide.padded_levels, arguments, "image")
        self._replace([layer, *overlays], layer, frame)

    def empty(self) -> None:
        # A hidden layer stays behind, because an emptied canvas may crash on the next image.
        self.show_layers([Layer.create(np.zeros((1, 1)), {"visible": False}, "image")])
        self.link_by(np.eye(2, 3))

    def link(self, linked: bool) -> None:
        """Move with the main pane from where both are now, or move alone."""
        self.link_by(self._main.view.matrix_to(self._as_magnified()) if linked else None)

    def link_at(self, main_xy: ArrayLike, own_xy: ArrayLike) -> None:
        """Move with the main pane, turned and magnified alike, so that two points correspond."""
        main = self._main.view.at(main_xy)
        own = replace(main.at(own_xy), scale=self._as_magnified().scale)
        self.link_by(main.matrix_to(own))

    def link_by(self, matrix: NDArray[np.float64] | None) -> None:
        self.matrix = matrix
        self.follow()
        self.link_changed.emit()

    def follow(self) -> None:
        if self.matrix is not None and self in self._canvas.panes:
            self._move(self, self._main.view.carried(self.matrix))

    def _as_magnified(self) -> View:
        """Its view at the main pane's magnification, if both slides have a scale."""
        view, own, main = self.view, self.frame.mpp, self._main.frame.mpp
        return replace(view, scale=self._main.view.scale * own / main) if own and main else view

    def _lead(self) -> None:
        if self.matrix is not None and self in self._canvas.panes:
            self._move(self._main, self.view.carried(inverse(self.matrix)))

    def _move(self, pane: Pane, view: View) -> None:
        if not self._moving:
            self._moving = True
            try:
                pane.look(view)
            finally:
                self._moving = False

    def _on_resize(self) -> None:
        """It must not lead, or the main pane would lose what it has fitted."""
        if self.linked:
            self.follow()
        else:
            super()._on_resize()

    def _replace(self, layers: Sequence[Layer], streamed: Layer | None, frame: Frame) -> None:
        before, shown, self._content = self._content, self.shown, list(layers)
        self._moving = True  # napari refits its camera to a first layer.
        self.set_shown(None, frame)
        # Added first: napari crashes if an image arrives just after its last layers left.
        self.own_layers.update(layers)
        self.share_units(frame)
        for position, layer in enumerate(layers):
            self.viewer.layers.insert(position, layer)
        for layer in before:
            self.discard(layer)
        self.remove_discarded()
        if shown is not None:
            shown.close()
        if streamed is not None:
            self.shown = ShownSlide(self.widget, streamed, self._canvas.notice, self)
            self.shown.prepared.connect(self.shown.reveal)
            self.shown.reveal()
            self.select_slide_layer()
        self._moving = False
        self.follow()
        self.slide_changed.emit()

    def _follow_theme(self, event: Any) -> None:
        self.viewer.theme = event.value


class SideBySide(QObject):
    """The panes beside napari's canvas. One owner uses them at a time."""

    changed = Signal()
    """It was opened, closed or given to another owner."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self.owner: object = None
        self.panes: list[SidePane] = []
        self.title = canvas.main.title
        self.close_button: QPushButton = button("Close", self.close, "Back to the slide alone")
        heading = row(self.title, self.close_button, grow=self.title)
        self._heading = Floating(canvas.widget, heading, top=True)
        self._canvas = canvas
        self._made: list[SidePane] = []
        self._hidden_docks: list[QWidget] = []
        self._hidden_tints: list[Tint] = []
        canvas.current.changed.connect(self.close)

    def open(self, owner: object, title: str, pane_titles: Sequence[str]) -> list[SidePane]:
        """Show one pane a title beside the main pane, which is headed `title`."""
        for pane in self.panes[len(pane_titles) if owner is self.owner else 0 :]:
            pane.empty()
        while len(self._made) < len(pane_titles):
            self._made.append(SidePane(self._canvas))
        self.owner, self.panes = owner, self._made[: len(pane_titles)]
        self.title.setText(title)
        for pane, pane_title in zip(self.panes, pane_titles, strict=True):
            pane.title.setText(pane_title)
        self._arrange()
        return self.panes

    def close(self) -> None:
        if self.owner is not None:
            self.open(None, "", [])

    def shows(self, path: Path) -> bool:
        return any(pane.shown and pane.shown.slide.path.resolve() == path for pane in self.panes)

    def _arrange(self) -> None:
        canvas = self._canvas
        self._heading.setVisible(self.owner is not None)
        # On a laptop the panes need the room that napari's layer docks take.
        if self.panes:
            docks = (canvas.qt_viewer.dockLayerControls, canvas.qt_viewer.dockLayerList)
            self._hidden_docks += [dock for dock in docks if dock.isVisible()]
            tints = canvas.findChildren(Tint)
            self._hidden_tints += [t for t in tints if t.visible and t.pane is canvas.main]
        for tint in self._hidden_tints:
            tint.set_visible(not self.panes)
        for dock in self._hidden_docks:
            dock.setVisible(not self.panes)
        if not self.panes:
            self._hidden_docks, self._hidden_tints = [], []
        canvas.arrange(self.panes)
        for pane in self.panes:
            pane.follow()
        self.changed.emit()
