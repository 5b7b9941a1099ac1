"""A further canvas that shares napari's camera."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.qt import QtViewer
from qtpy.QtCore import QObject

from napari_splice.gui.controls import Bold
from napari_splice.gui.floating import Floating
from napari_splice.gui.frame import Frame
from napari_splice.gui.notice import ProgressNotice
from napari_splice.gui.shown_slide import ShownSlide
from napari_splice.gui.streaming import slide_layer_arguments
from napari_splice.gui.workspace import Workspace
from napari_splice.slide import Slide


class Pane(QObject):
    """A second canvas. Its centre is the main camera's plus `offset`, in world (y, x)."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.viewer = ViewerModel()
        self.viewer.theme = workspace.viewer.theme
        workspace.viewer.events.theme.connect(self._follow_theme)
        self.widget = QtViewer(self.viewer)
        self.widget.setAcceptDrops(False)
        self.viewer.canvas.overlays["scale_bar"].visible = True
        self.shown: ShownSlide | None = None
        self.offset = np.zeros(2)
        self.linked = True
        self.title = Bold()
        self._canvas = self.widget.canvas.native
        Floating(self._canvas, self.title, top=True).show()
        self._workspace = workspace
        self._main, self._own = workspace.viewer.scene.camera, self.viewer.scene.camera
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
        self.shown = ShownSlide(self.widget, layer, self)
        self.shown.warned.connect(self._workspace.notice.say)
        ProgressNotice(self.shown.preparing, self._workspace.notice)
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
        if self._canvas.underMouse():
            self._copy(self._own, self._main, -self.offset)

    def _copy(self, source: Any, target: Any, offset: Any) -> None:
        if self.linked and not self._moving:
            self._moving = True
            target.center = (0, *(np.array(source.center[-2:]) + offset))
            target.zoom = source.zoom
            self._moving = False
