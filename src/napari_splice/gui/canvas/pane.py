"""One canvas of the window: the slide in it, the view of that slide, and the layers on it."""

from dataclasses import replace
from weakref import WeakSet

import numpy as np
from napari.layers import Layer
from napari.qt import QtViewer
from numpy.typing import ArrayLike, NDArray
from qtpy.QtCore import QObject, Signal

from napari_splice.gui.canvas import private
from napari_splice.gui.canvas.coordinates import Frame
from napari_splice.gui.canvas.shown_slide import ShownSlide
from napari_splice.gui.canvas.view import View
from napari_splice.gui.models.task import timer
from napari_splice.gui.widgets.controls import Bold
from napari_splice.slide import Box, Slide

# By convention a 10× objective gives 1 µm a pixel, so 20× is 0.5 µm a screen pixel.
_MAGNIFICATION_AT_ONE_MICRON = 10.0


class Pane(QObject):
    """napari's own canvas, or one beside it. Its world is its slide's, however that is turned."""

    slide_changed = Signal()
    """It shows another slide, or none, or its slide has a new µm/px."""
    view_changed = Signal()

    def __init__(self, widget: QtViewer, parent: QObject) -> None:
        super().__init__(parent)
        self.widget, self.viewer = widget, widget.viewer
        self.surface = private.canvas_widget(widget)
        self.shown: ShownSlide | None = None
        self.frame = Frame(None)
        self.title = Bold()
        self.title.setParent(self.surface)
        self.anonymous_title = ""
        """For a figure: words that identify no patient. Set it after each change of slide."""
        self.slide_changed.connect(lambda: setattr(self, "anonymous_title", ""))
        self.own_layers: WeakSet[Layer] = WeakSet()  # Slides, and all that lies on them.
        self._turning = private.Turning(widget)
        self._discarded: list[Layer] = []
        self._soon = timer(self, 0, self.remove_discarded)
        self._fitted: tuple[Box, View] | None = None
        self._setting = False
        camera = self.viewer.scene.camera.events
        for event in (
            camera.center,
            camera.zoom,
            camera.orientation,
            self.viewer.dims.events.order,
        ):
            event.connect(self._on_camera)
        self.viewer.canvas.events.size.connect(self._on_resize)

    @property
    def slide(self) -> Slide | None:
        return self.shown.slide if self.shown else None

    @property
    def caption(self) -> str:
        return self.title.text() or (self.shown.slide.name if self.shown else "")

    @property
    def view(self) -> View:
        camera, (height, width) = self.viewer.scene.camera, self.viewer.canvas.size
        view = View((0, 0), camera.zoom * self.frame.step, size=(width, height))
        view = view.at(self.frame.to_slide(self._as_displayed(camera.center[-2:])))
        return view.oriented(self._turning.matrix @ self._own_orientation())

    def look(self, view: View) -> None:
        """Show `view`, at the pane's own size."""
        camera, self._setting = self.viewer.scene.camera, True
        try:
            camera.center = (0, *self._as_displayed(self.frame.to_world(view.centre)))
            camera.zoom = view.scale / self.frame.step
            self._turning.set(view.orientation @ self._own_orientation().T)
        finally:
            self._setting = False
        self.view_changed.emit()

    def look_at(self, xy: ArrayLike) -> None:
        self.look(self.view.at(xy))

    def go_to(self, box: Box | None = None) -> None:
        """Fill the pane with `box` of the slide, or all of it, until the user moves."""
        if (box := box or (self.shown.slide.bounds if self.shown else None)) is not None:
            self.look(self.view.fitted(box))
            self._fitted = box, self.view

    @property
    def magnification(self) -> float | None:
        """None if the slide's scale is unknown."""
        zoom = self.viewer.scene.camera.zoom
        return zoom * _MAGNIFICATION_AT_ONE_MICRON if self.frame.mpp else None

    def magnify(self, magnification: float) -> None:
        if now := self.magnification:
            self.zoom(magnification / now)

    def zoom(self, factor: float) -> None:
        self.look(replace(view := self.view, scale=view.scale * factor))

    def pan(self, right: float, down: float) -> None:
        """Move the view by screen pixels."""
        view = self.view
        self.look(view.at(view.to_slide(np.divide(view.size, 2) + np.array((right, down)))))

    def orient(self, view: View) -> None:
        """Take the turn and the mirroring of `view`. What was fitted stays fitted."""
        fitted = self.fitted
        self.look(replace(self.view, angle=view.angle, mirrored=view.mirrored))
        if fitted is not None:
            self.go_to(fitted)

    @property
    def fitted(self) -> Box | None:
        """The box that fills the pane, unless the user has moved since."""
        if self._fitted is None:
            return None
        (box, then), now = self._fitted, self.view
        unmoved = np.abs(np.subtract(now.centre, then.centre)).max() * now.scale < 1
        return box if unmoved and abs(now.scale / then.scale - 1) < 1e-3 else None

    def set_shown(self, shown: ShownSlide | None, frame: Frame | None = None) -> None:
        """For the pane's owner, which emits `slide_changed` once it has placed the view."""
        self.shown, self._fitted = shown, None
        self.frame = frame or (shown.frame if shown else self.frame)
        # One layer in other units, even hidden, makes napari strip the scale bar's unit.
        self.share_units(self.frame)

    def share_units(self, frame: Frame) -> None:
        for layer in self.own_layers:
            if (str(layer.units[0]) == "pixel") != (frame.mpp is None):
                layer.units = frame.units[:1] * layer.ndim

    def add_overlay(self, layer: Layer) -> None:
        """Lay a layer of ours on the slide, leaving the user's active layer active."""
        self.remove_discarded()
        active = self.viewer.layers.selection.active
        self.own_layers.add(layer)
        self.viewer.layers.append(layer)
        if active is not None and "slide" not in active.metadata:
            self.viewer.layers.selection.active = active
        else:
            self.select_slide_layer()

    def discard(self, layer: Layer) -> None:
        """Remove a layer soon: napari may be in the middle of changing its layer list."""
        layer.visible = False
        self._discarded.append(layer)
        self._soon.start()

    def remove_discarded(self) -> None:
        layers = self.viewer.layers
        if not any(layer in layers for layer in self._discarded):
            self._discarded.clear()
            return
        with layers.batched_update():  # Else napari collects all garbage after each one.
            while self._discarded:
                if (layer := self._discarded.pop()) in layers:
                    if layer in layers.selection:  # Else napari may select another slide.
                        self.select_slide_layer()
                    layers.remove(layer)

    def select_slide_layer(self) -> None:
        """Give mouse and keys back to the slide, after a tool or a new layer took them."""
        if self.shown is not None and self.shown.layer in self.viewer.layers:
            self.viewer.layers.selection.active = self.shown.layer

    def _on_camera(self) -> None:
        if not self._setting:
            self.view_changed.emit()

    def _on_resize(self) -> None:
        if (box := self.fitted) is not None:
            self.go_to(box)
        else:
            self.view_changed.emit()

    def _is_transposed(self) -> bool:
        displayed = self.viewer.dims.displayed
        return displayed[-2] > displayed[-1]

    def _as_displayed(self, pair: ArrayLike) -> NDArray[np.float64]:
        """Swaps a pair between the world's order and the camera's, if napari has transposed it."""
        return np.asarray(pair, float)[:: -1 if self._is_transposed() else 1]

    def _own_orientation(self) -> NDArray[np.float64]:
        """What napari's own buttons for transposing and flipping have done to the screen."""
        vertical, horizontal = self.viewer.scene.camera.orientation2d
        flips = np.diag([-1.0 if horizontal == "left" else 1.0, -1.0 if vertical == "up" else 1.0])
        return flips[:, :: -1 if self._is_transposed() else 1]
