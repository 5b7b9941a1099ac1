"""One canvas of the window: the slide in it, the view of that slide, and the layers on it."""

from dataclasses import replace
from weakref import WeakSet

import numpy as np
from napari.layers import Layer
from napari.qt import QtViewer
from numpy.typing import ArrayLike, NDArray
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QLabel

from napari_splice.gui.canvas import private
from napari_splice.gui.canvas.coordinates import Frame
from napari_splice.gui.canvas.shown_slide import ShownSlide
from napari_splice.gui.canvas.view import View
from napari_splice.gui.models.task import timer
from napari_splice.gui.widgets.bar import RIGHT_HALF, Bar, Title
from napari_splice.gui.widgets.controls import ACCENT
from napari_splice.slide import Box, Slide

# By convention a 10× objective gives 1 µm a pixel, so 20× is 0.5 µm a screen pixel.
_MAGNIFICATION_AT_ONE_MICRON = 10.0
HIGH_POWER = 20
_HEADING_HEIGHT = 24
_SEEN_AFTER, _SAVED_AFTER, _SLOW_AFTER = 200, 2000, 500  # Milliseconds.


class Pane(QObject):
    """napari's own canvas, or one beside it. Its world is its slide's, however that is turned."""

    slide_changed = Signal()
    """It shows another slide, or none, or its slide has a new µm/px."""
    view_changed = Signal()
    map_changed = Signal()
    """The slide's small picture has come, or what has been seen of it is another."""

    def __init__(self, widget: QtViewer, parent: QObject) -> None:
        super().__init__(parent)
        self.widget, self.viewer = widget, widget.viewer
        self.surface = private.canvas_widget(widget)
        self.shown: ShownSlide | None = None
        self.frame = Frame(None)
        self.reconstructs = False
        """Whether it has no slide, but shows what compression makes of the main one."""
        self.anonymous_title = ""
        """For a figure: words that identify no patient. Set it after each change of slide."""
        self.slide_changed.connect(lambda: setattr(self, "anonymous_title", ""))
        self._among_others = False
        self.remembers = False
        """Whether its slide is to open again where the user leaves it here."""
        self.title = Title()
        self.loading, self.power = QLabel("Loading…"), QLabel()
        self.heading = Bar(self.title)
        self._lay_out_heading()
        self._dwelling = timer(self, _SEEN_AFTER, self._note_seen)
        self._saving = timer(self, _SAVED_AFTER, self.remember)
        self._waiting = timer(self, _SLOW_AFTER, self._show_loading)
        self.view_changed.connect(self._on_view)
        self.slide_changed.connect(self._show_power)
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
        return self.title.shown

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

    @property
    def magnification_text(self) -> str:
        """Such as "12×". Without a scale it is the size of the scan's pixels on screen."""
        power = self.magnification
        number = power or self.view.scale * 100
        digits = f"{number:.0f}" if number >= 9.95 else f"{number:.2g}"
        return f"{digits}×" if power else f"{digits}%"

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

    @property
    def shows_all(self) -> bool:
        """Whether the whole slide is in view, or nearly so if it is turned."""
        slide = self.slide
        return slide is not None and self.view.box.intersection(slide.bounds) == slide.bounds

    def set_shown(self, shown: ShownSlide | None, frame: Frame | None = None) -> None:
        """For the pane's owner, which emits `slide_changed` once it has placed the view."""
        if shown is not None and shown is not self.shown:
            shown.pictured.connect(self.map_changed)
            shown.reading_changed.connect(self._show_loading)
        self.shown, self._fitted = shown, None
        self.title.fallback = shown.slide.name if shown else ""
        self.title.update()
        self.frame = frame or (shown.frame if shown else self.frame)
        # One layer in other units, even hidden, makes napari strip the scale bar's unit.
        self.share_units(self.frame)

    def remember(self) -> None:
        if self.shown is not None:
            place = self.shown.place
            if self.remembers:
                place.view, place.whole = self.view, self.fitted == self.shown.slide.bounds
            place.save()

    def recall(self) -> None:
        """Go to where the slide was left."""
        if self.shown is not None:
            self.look(self.shown.place.view)
            if self.shown.place.whole:
                self.go_to()

    def forget_seen(self) -> None:
        if self.shown is not None:
            self.shown.place.seen[:] = False
            self.shown.place.save()
            self.map_changed.emit()

    def nudge(self, right: float, down: float) -> None:
        """As `pan`, but a pane that follows the main one moves alone, and stays linked."""
        self.pan(right, down)

    def mark(self, *, active: bool, among_others: bool) -> None:
        """Each of several panes shows its magnification, and the one in use is underlined."""
        self._among_others = among_others
        self._show_power()
        self._line.setStyleSheet(f"background: {ACCENT};" * (active and among_others))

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

    def _lay_out_heading(self) -> None:
        self.heading.setFixedHeight(_HEADING_HEIGHT)
        for label in (self.loading, self.power):
            self.heading.add(label, RIGHT_HALF + 10)
            label.hide()
        self._line = QLabel(minimumHeight=2, maximumHeight=2)
        rows = self.surface.parentWidget().layout()
        rows.setContentsMargins(0, 0, 0, 0)
        rows.insertWidget(0, self.heading)
        rows.insertWidget(1, self._line)

    def _on_view(self) -> None:
        self._show_power()
        for clock in (self._dwelling, self._waiting):
            if not clock.isActive():
                clock.start()
        self._saving.start()

    def _show_power(self) -> None:
        words = [self.magnification_text] * self._among_others + ["mirrored"] * self.view.mirrored
        self.power.setText(", ".join(words) + " ")
        self.power.setVisible(bool(words) and (self._among_others or self.shown is not None))

    def _is_loading(self) -> bool:
        return self.shown is not None and self.shown.stream.task.running

    def _show_loading(self) -> None:
        """A blurred picture must not pass for the slide."""
        waited = self.shown is not None and self.shown.stream.seconds_waited > _SLOW_AFTER / 2000
        self.loading.setVisible(waited)
        if self._is_loading():
            self._waiting.start()

    def _note_seen(self) -> None:
        if (shown := self.shown) is None or not shown.layer.visible:
            return
        view, power = self.view, self.magnification
        # Without a scale, the scan's own resolution is taken for high power.
        high = (power / HIGH_POWER if power else view.scale) > 0.97
        if high and shown.stream.sharp:
            if shown.place.see(view):
                self.map_changed.emit()
                self._saving.start()
        elif high and self._is_loading():
            self._dwelling.start()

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
