"""The slides open in one napari window, and which of them is shown."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

import napari
import numpy as np
from napari.layers import Image, Layer
from qtpy.QtCore import QObject, Qt, Signal
from qtpy.QtWidgets import QApplication, QLabel

from napari_splice.errors import SlideError
from napari_splice.gui.canvas import private
from napari_splice.gui.canvas.coordinates import Frame
from napari_splice.gui.canvas.shown_slide import ShownSlide
from napari_splice.gui.canvas.streaming import slide_layer_arguments, with_levels
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.task import Task, timer
from napari_splice.gui.widgets.floating import Notice
from napari_splice.slide import Box, Slide, neighbour, open_slide

MAGNIFICATIONS = (1, 2, 5, 10, 20, 40)


class Canvas(QObject):
    """One slide is visible at a time: `shown` holds its layer, and `current` tells the models."""

    slides_changed = Signal()
    prepared = Signal()
    """A slide that had no pyramid has its zoom levels now."""
    view_changed = Signal()

    @classmethod
    def of(cls, viewer: napari.Viewer) -> "Canvas":
        """The window's one canvas."""
        viewer = private.unwrapped(viewer)
        return private.main_window(viewer).findChild(cls) or cls(viewer)

    def __init__(self, viewer: napari.Viewer) -> None:
        self.window = private.main_window(viewer)
        super().__init__(self.window)
        self.viewer, self.qt_viewer = viewer, private.qt_viewer(viewer)
        self.widget = private.canvas_widget(self.qt_viewer)
        self.slides: list[ShownSlide] = []
        self.shown: ShownSlide | None = None
        self.current = CurrentSlide(self)
        self.notice, self.opening = Notice(self.widget), Task(self)
        self.notice.follow(self.opening)
        self.own_layers: WeakSet[Layer] = WeakSet()  # Slides, and all that lies on them.
        self._discarded: list[Layer] = []
        self._soon = timer(self, 0, self._remove_discarded)
        self._stepped_to: Path | None = None
        self._fitted: tuple[Box, tuple[float, ...]] | None = None
        camera = viewer.scene.camera
        viewer.layers.events.inserted.connect(self._receive, position="last")
        viewer.layers.events.removed.connect(self._release, position="last")
        viewer.layers.selection.events.active.connect(self._follow_selection)
        for event in (camera.events.center, camera.events.zoom, viewer.canvas.events.size):
            event.connect(self._announce_view)
        viewer.canvas.events.size.connect(self._fit_again)
        self.current.changed.connect(self._follow_calibration)
        self.prepared.connect(self._reveal)
        self.qt_viewer.destroyed.connect(self._shut_down)
        QApplication.instance().aboutToQuit.connect(self._shut_down)
        for label in self.window.statusBar().findChildren(QLabel):
            label.setTextFormat(Qt.TextFormat.PlainText)  # They show file names.
        for layer in list(viewer.layers):
            self._place(layer)

    def ask_before_closing(self, task: Task, warning: str) -> None:
        """While `task` runs, napari shows `warning` to a user who closes the window."""
        switch, told = private.closing_warning(self.viewer, warning), False

        def follow() -> None:
            nonlocal told
            if task.running != told:  # napari keeps every update.
                switch(told := task.running)

        task.changed.connect(follow)

    def open_with(
        self,
        opener: Callable[[], Slide],
        *,
        replacing: ShownSlide | None = None,
        then: Callable[[], object] = lambda: None,
    ) -> None:
        """Open a slide in the background, and show it."""

        def show(slide: Slide) -> None:
            self.add(slide)
            # Only now: napari crashes if an image arrives just after its last layers left.
            if replacing is not self.shown:
                self.close(replacing)
            then()

        self.opening.start("Opening the slide", lambda _: with_levels(opener()), show)

    def step(self, by: int) -> None:
        """Replace the shown slide by the next (1) or the previous (-1) in its folder."""
        if (shown := self.shown) is None:
            return

        def open_neighbour() -> Slide:
            here = self._stepped_to or shown.slide.path
            if (path := neighbour(here, by)) is None:
                end = "last" if by > 0 else "first"
                raise SlideError(f"{here.name} is the {end} slide in its folder.")
            # Remembered, so that one unreadable file does not bar the way past it.
            self._stepped_to = path
            return open_slide(path)

        self.open_with(open_neighbour, replacing=shown)

    def add(self, slide: Slide) -> None:
        """Show `slide`, and own it from now on."""
        unreadable = self._showing(slide)
        if self.admit(slide):
            arguments = slide_layer_arguments(slide)
            self.viewer.add_image(slide.padded_levels, visible=False, **arguments)
            self.close(unreadable)

    def admit(self, slide: Slide) -> bool:
        """Whether `slide` needs a layer. If it has one, that is shown and `slide` is closed."""
        if (same := self._showing(slide)) is None or same.unreadable:
            self._share_units(slide)
            return True
        slide.close()
        self.show(same)
        self.select_slide_layer()
        return False

    def show(self, shown: ShownSlide | None) -> None:
        if shown is self.shown:
            return
        camera = self.viewer.scene.camera
        if self.shown is not None:
            self.current.leaving.emit()
            self.shown.view = (camera.center, camera.zoom)
            self.shown.show_drawings(False)
            self.opening.reset()  # Else a slow Next would undo this choice.
        self.shown, self._stepped_to, self._fitted = shown, None, None
        self.notice.say("")
        for other in self.slides:
            if other is not shown:
                other.layer.visible = False
        if shown is not None:
            self._share_units(shown.slide)
            self.viewer.canvas.overlays["scale_bar"].visible = True
            shown.reveal()
            if shown.view is None:
                self.go_to()
            else:
                camera.center, camera.zoom = shown.view
        self.current.set(shown.slide if shown else None)
        if shown is not None:
            shown.show_drawings(True)

    def close(self, shown: ShownSlide | None) -> None:
        if shown is not None and shown in self.slides:
            self.discard(shown.layer)
            self._remove_discarded()
            if self.shown is not None and self.shown.slide.name == shown.layer.name:
                self.shown.layer.name = shown.layer.name  # Without napari's "[1]".

    def add_overlay(self, layer: Layer) -> None:
        """Lay a layer of ours on the slide, leaving the user's active layer active."""
        self._remove_discarded()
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

    def go_to(self, box: Box | None = None) -> None:
        """Fill the canvas with `box` of the slide, or all of it, until the user moves."""
        if self.shown is not None:
            box = box or self.shown.slide.bounds
            self.shown.frame.fit(self.viewer, box)
            self._fitted = box, self._view()

    def visible_box(self) -> Box | None:
        return None if self.shown is None else self.shown.frame.visible_box(self.viewer)

    def magnify(self, magnification: float) -> None:
        if self.shown is not None:
            self.shown.frame.magnify(self.viewer, magnification)

    def select_slide_layer(self) -> None:
        """Give mouse and keys back to the slide, after a tool or a new layer took them."""
        if self.shown is not None and self.shown.layer in self.viewer.layers:
            self.viewer.layers.selection.active = self.shown.layer

    def _remove_discarded(self) -> None:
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

    def _showing(self, slide: Slide) -> ShownSlide | None:
        return next((shown for shown in self.slides if shown.slide.path == slide.path), None)

    def _share_units(self, slide: Slide) -> None:
        """One layer in other units, even hidden, makes napari strip the scale bar's unit."""
        for layer in self.own_layers:
            layer.units = Frame(slide.mpp).units[:1] * layer.ndim

    def _follow_calibration(self) -> None:
        if (shown := self.shown) is not None and shown.frame.mpp != shown.slide.mpp:
            view = self.visible_box()
            self._share_units(shown.slide)
            shown.rescale()
            self.go_to(view)

    def _view(self) -> tuple[float, ...]:
        return (*self.viewer.scene.camera.center[-2:], self.viewer.scene.camera.zoom)

    def _fit_again(self) -> None:
        if self._fitted is not None and np.allclose(self._fitted[1], self._view(), rtol=1e-3):
            self.go_to(self._fitted[0])

    def _announce_view(self) -> None:
        self.view_changed.emit()

    def _reveal(self) -> None:
        if self.shown is not None:
            self.shown.reveal()

    def _receive(self, event: Any) -> None:
        self._place(event.value)

    def _place(self, layer: Layer) -> None:
        if layer in self.own_layers:
            return
        slide = layer.metadata.get("slide")
        original = next((shown for shown in self.slides if shown.slide is slide), None)
        if isinstance(slide, Slide) and isinstance(layer, Image) and original is None:
            self._adopt(layer)
        elif (owner := original or self.shown) and owner.claim(layer):
            self.own_layers.add(layer)

    def _adopt(self, layer: Image) -> None:
        shown = ShownSlide(self.qt_viewer, layer, self.notice, self)
        shown.prepared.connect(self.prepared)
        shown.preparing.cancelled.connect(partial(self.close, shown))  # It has nothing to show.
        layer.events.visible.connect(self._follow_visibility)
        self._bind_keys(layer)
        self.slides.append(shown)
        self.own_layers.add(layer)
        self.show(shown)

    def _bind_keys(self, layer: Image) -> None:
        keys: dict[str, Callable[[], None]] = {
            "0": self.go_to,
            "PageUp": partial(self.step, -1),
            "PageDown": partial(self.step, 1),
        }
        for number, magnification in enumerate(MAGNIFICATIONS, 1):
            keys[str(number)] = partial(self.magnify, magnification)
        for key, action in keys.items():
            layer.bind_key(key, lambda _, action=action: action(), overwrite=True)
        layer.help = self.viewer.help = "keys 1 to 6: 1× to 40×, 0: whole slide"

    def _shown_as(self, layer: Layer | None) -> ShownSlide | None:
        return next((shown for shown in self.slides if shown.layer is layer), None)

    def _follow_selection(self, event: Any) -> None:
        if shown := self._shown_as(event.value):
            self.show(shown)

    def _follow_visibility(self, event: Any) -> None:
        if event.source.visible and (shown := self._shown_as(event.source)):
            self.show(shown)

    def _release(self, event: Any) -> None:
        if (shown := self._shown_as(event.value)) is None:
            return
        self.slides.remove(shown)
        if shown is self.shown:
            self.show(self.slides[-1] if self.slides else None)
        shown.close()
        self.slides_changed.emit()

    def _shut_down(self) -> None:
        self.current.leaving.emit()
        for task in self.findChildren(Task):
            task.abandon()
        for shown in self.slides:
            shown.slide.close()
