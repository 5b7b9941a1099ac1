"""The slides open in one napari window, and which of them is current."""

import gc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

import napari
from napari.layers import Image, Layer
from napari.utils.task_status import Status
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QApplication, QWidget

from napari_splice.errors import SlideError
from napari_splice.gui.frame import Frame
from napari_splice.gui.framing import Framing
from napari_splice.gui.keys import bind_keys
from napari_splice.gui.notice import Notice, ProgressNotice
from napari_splice.gui.shown_slide import ShownSlide
from napari_splice.gui.streaming import slide_layer_arguments, with_levels
from napari_splice.gui.task import Task
from napari_splice.slide import Box, Slide, neighbour, open_slide

Model = TypeVar("Model")


class Workspace(QObject):
    """Only the current slide is visible, and every part follows it."""

    leaving = Signal()
    """The current slide is about to be left: the last moment to store the user's edits."""
    current_changed = Signal()
    """Another slide, or none, is current, or the current one has a new calibration."""
    corrected = Signal()
    """The user has changed the current slide's tissue mask or region."""
    slides_changed = Signal()
    prepared = Signal()
    """A slide that had no pyramid has its zoom levels now."""
    view_changed = Signal()

    @classmethod
    def of(cls, viewer: napari.Viewer) -> "Workspace":
        """The window's one workspace."""
        viewer = getattr(viewer, "__wrapped__", viewer)  # Plugin widgets are given a proxy.
        return viewer.window._qt_window.findChild(cls) or cls(viewer)

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__(viewer.window._qt_window)
        self.viewer = viewer
        self.window = viewer.window._qt_window
        self.qt_viewer = viewer.window._qt_viewer
        self.slides: list[ShownSlide] = []
        self.current: ShownSlide | None = None
        self.notice = Notice(self.qt_viewer.canvas.native)
        self.opening = Task(self)
        ProgressNotice(self.opening, self.notice)
        self.own_layers: WeakSet[Layer] = WeakSet()  # Slides, and all that lies on them.
        self._stepped_to: Path | None = None
        self._models: dict[Any, Any] = {}
        camera = viewer.scene.camera
        viewer.layers.events.inserted.connect(self._receive, position="last")
        viewer.layers.events.removed.connect(self._release, position="last")
        viewer.layers.selection.events.active.connect(self._follow_selection)
        for event in (camera.events.center, camera.events.zoom, viewer.canvas.events.size):
            event.connect(self._announce_view)
        self._framing = Framing(viewer)
        self.prepared.connect(self._reveal)
        self.qt_viewer.destroyed.connect(self._shut_down)
        QApplication.instance().aboutToQuit.connect(self._shut_down)
        if not viewer.layers:
            # napari collects garbage at each removal of a layer: 0.2 s, mostly on modules.
            gc.freeze()
        for layer in list(viewer.layers):
            self._place(layer)

    def model(self, kind: Callable[["Workspace"], Model]) -> Model:
        """The window's one `kind`, so that a part in the dock and on its own agree."""
        if kind not in self._models:
            self._models[kind] = kind(self)
        return self._models[kind]

    def task_for(self, widget: QWidget) -> Task:
        """A task that ends with `widget`."""
        task = Task(self)
        widget.destroyed.connect(task.abandon)
        widget.destroyed.connect(task.deleteLater)
        return task

    def ask_before_closing(self, task: Task, warning: str) -> None:
        """While `task` runs, napari shows `warning` to a user who closes the window."""
        statuses = self.viewer.window._task_status_manager
        entry = statuses.register_task_status("SPLICE", Status.COMPLETED, "")
        told = False

        def follow() -> None:
            nonlocal told
            if task.running != told:  # napari keeps every update.
                told = task.running
                status = Status.BUSY if told else Status.COMPLETED
                statuses.update_task_status(entry, status, warning)

        task.changed.connect(follow)

    @property
    def busy(self) -> bool:
        return any(task.running for task in self.findChildren(Task))

    def open(self, path: Path) -> None:
        """Open a slide in the background and make it current."""
        self.open_with(lambda: open_slide(path))

    def open_with(
        self,
        opener: Callable[[], Slide],
        *,
        replacing: ShownSlide | None = None,
        then: Callable[[], object] = lambda: None,
    ) -> None:
        def show(slide: Slide) -> None:
            self.add(slide)
            # Only now: napari crashes if an image arrives just after its last layers left.
            if replacing is not self.current:
                self.close(replacing)
            then()

        self.opening.start("Opening the slide", lambda _: with_levels(opener()), show)

    def step(self, by: int) -> None:
        """Replace the current slide by the next (1) or the previous (-1) in its folder."""
        if (shown := self.current) is None:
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
        """Show `slide` as the current one, and own it from now on."""
        twin = self._showing(slide)
        if self.reuse(slide):
            return
        self.share_units(slide)
        self.viewer.add_image(slide.padded_levels, visible=False, **slide_layer_arguments(slide))
        if twin is not None:
            self.close(twin)

    def reuse(self, slide: Slide) -> bool:
        """If `slide` is shown already, make that one current and close this one."""
        twin = self._showing(slide)
        if twin is None or twin.unreadable:
            return False
        slide.close()
        self.make_current(twin)
        self.select_slide_layer()
        return True

    def _showing(self, slide: Slide) -> ShownSlide | None:
        same = (slide.path, slide.mpp)
        return next((s for s in self.slides if (s.slide.path, s.slide.mpp) == same), None)

    def share_units(self, slide: Slide) -> None:
        """Give all our layers the units of `slide`, before it is shown.

        One layer in other units, even hidden, makes napari warn and strips the scale bar's unit.
        """
        for layer in self.own_layers:
            layer.units = Frame(slide.mpp).units

    def make_current(self, shown: ShownSlide | None) -> None:
        if shown is self.current:
            return
        camera = self.viewer.scene.camera
        if self.current is not None:
            self.leaving.emit()
            self.current.view = (camera.center, camera.zoom)
            self.current.companions.hide()
            self.opening.reset()  # Else a slow Next would undo this choice.
        self.current, self._stepped_to = shown, None
        self._framing.forget()
        self.notice.say("")
        for other in self.slides:
            if other is not shown:
                other.layer.visible = False
        self._announce_current()
        if shown is not None:
            shown.companions.show()

    def close(self, shown: ShownSlide | None) -> None:
        if shown is not None and shown in self.slides:
            self.viewer.layers.remove(shown.layer)
            if self.current is not None and self.current.slide.name == shown.layer.name:
                self.current.layer.name = shown.layer.name  # Without napari's "[1]".

    def close_current(self) -> None:
        self.close(self.current)

    def calibrate(self, mpp: float) -> None:
        """Set and remember the current slide's µm/px."""
        if (shown := self.current) is None:
            return
        view, step = shown.frame.visible_box(self.viewer), shown.frame.step
        self.leaving.emit()
        shown.slide.calibrate(mpp)
        self.share_units(shown.slide)
        shown.layer.scale = shown.frame.placement()["scale"]
        shown.companions.rescale(shown.frame.step / step)
        self._announce_current()
        self.go_to(view)

    def go_to(self, box: Box | None = None) -> None:
        """Fill the canvas with `box` of the current slide, or with all of it."""
        if self.current is not None:
            self._framing.fit(self.current.frame, box or self.current.slide.bounds)

    def magnify(self, magnification: float) -> None:
        if self.current is not None:
            self.current.frame.magnify(self.viewer, magnification)

    def select_slide_layer(self) -> None:
        """Give mouse and keys back to the slide, after a tool or a new layer took them."""
        if self.current is not None and self.current.layer in self.viewer.layers:
            self.viewer.layers.selection.active = self.current.layer

    def _announce_current(self) -> None:
        if (shown := self.current) is not None:
            self.share_units(shown.slide)
            self.viewer.canvas.overlays["scale_bar"].visible = True
            self._reveal()
            if shown.view is None:
                self.go_to()
            else:
                self.viewer.scene.camera.center, self.viewer.scene.camera.zoom = shown.view
        self.current_changed.emit()

    def _announce_view(self) -> None:
        self.view_changed.emit()

    def _reveal(self) -> None:
        if self.current is not None:
            self.current.reveal()

    def _receive(self, event: Any) -> None:
        self._place(event.value)

    def _place(self, layer: Layer) -> None:
        if layer in self.own_layers:
            return
        slide = layer.metadata.get("slide")
        original = next((shown for shown in self.slides if shown.slide is slide), None)
        if isinstance(slide, Slide) and isinstance(layer, Image) and original is None:
            self._adopt(layer)
        elif (owner := original or self.current) and owner.companions.claim(layer, owner.frame):
            self.own_layers.add(layer)

    def _adopt(self, layer: Image) -> None:
        shown = ShownSlide(self.qt_viewer, layer, self)
        shown.warned.connect(self.notice.say)
        shown.prepared.connect(self.prepared)
        ProgressNotice(shown.preparing, self.notice)
        shown.preparing.cancelled.connect(partial(self.close, shown))  # It has nothing to show.
        layer.events.visible.connect(self._follow_visibility)
        bind_keys(layer, self)
        self.slides.append(shown)
        self.own_layers.add(layer)
        self.make_current(shown)

    def _shown_as(self, layer: Layer | None) -> ShownSlide | None:
        return next((shown for shown in self.slides if shown.layer is layer), None)

    def _follow_selection(self, event: Any) -> None:
        if shown := self._shown_as(event.value):
            self.make_current(shown)

    def _follow_visibility(self, event: Any) -> None:
        if event.source.visible and (shown := self._shown_as(event.source)):
            self.make_current(shown)

    def _release(self, event: Any) -> None:
        if (shown := self._shown_as(event.value)) is None:
            return
        self.slides.remove(shown)
        if shown is self.current:
            self.make_current(self.slides[-1] if self.slides else None)
        shown.close()
        self.slides_changed.emit()

    def _shut_down(self) -> None:
        gc.unfreeze()
        self.leaving.emit()
        for task in self.findChildren(Task):
            task.abandon()
        for shown in self.slides:
            shown.slide.close()
