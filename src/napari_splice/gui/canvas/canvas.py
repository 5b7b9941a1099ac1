"""The slides open in one napari window, and which of them is shown."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import napari
from napari.layers import Image, Layer
from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtWidgets import QApplication, QGridLayout, QLabel, QVBoxLayout, QWidget

from napari_splice.errors import SlideError
from napari_splice.gui.canvas import private
from napari_splice.gui.canvas.coordinates import Frame
from napari_splice.gui.canvas.keys import Keys
from napari_splice.gui.canvas.moving import MovingControls, bind_moving_keys
from napari_splice.gui.canvas.overview import InsetMap
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.canvas.shown_slide import ShownSlide
from napari_splice.gui.canvas.streaming import Stream, slide_layer_arguments, with_levels
from napari_splice.gui.canvas.strip import Strip
from napari_splice.gui.canvas.tools import Tools
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.session import Session
from napari_splice.gui.models.task import Task
from napari_splice.gui.widgets.bar import Bar
from napari_splice.gui.widgets.floating import Notice
from napari_splice.location import Location
from napari_splice.slide import Box, Slide, neighbour, open_slide


def next_in_folder(here: Location, by: int) -> Location:
    if (there := neighbour(here, by)) is None:
        raise SlideError(f"{here.name} is the {'last' if by > 0 else 'first'} slide in its folder.")
    return there


class Canvas(QObject):
    """One slide is visible at a time: `shown` holds its layer, and `current` tells the models."""

    slides_changed = Signal()
    entering = Signal()
    """The main pane is about to show another slide, or none."""
    prepared = Signal()
    """A slide that had no pyramid has its zoom levels now."""
    view_changed = Signal()
    """The main pane's."""
    pane_added = Signal(object)
    """A pane has been made. It lasts as long as the window, shown or not."""
    panes_changed = Signal()
    active_changed = Signal()
    closing = Signal()
    """The window is probably about to close: store what is left to store."""

    @classmethod
    def of(cls, viewer: napari.Viewer) -> "Canvas":
        """The window's one canvas."""
        viewer = private.unwrapped(viewer)
        return private.main_window(viewer).findChild(cls) or cls(viewer)

    def __init__(self, viewer: napari.Viewer) -> None:
        self.window = private.main_window(viewer)
        super().__init__(self.window)
        self.viewer, self.qt_viewer = viewer, private.qt_viewer(viewer)
        self.main = self.active = Pane(self.qt_viewer, self)
        self.panes = [self.main]
        """Those that are shown, from the left."""
        self.widget, self.own_layers = self.main.surface, self.main.own_layers
        self.slides: list[ShownSlide] = []
        self.current = CurrentSlide(self)
        self.notice, self.opening = Notice(self.widget), Task(self)
        self.notice.follow(self.opening)
        self.session = Session()
        self.bar, self.keys = Bar(), Keys(lambda: self.active, self)
        self.tools, self.strip = Tools(self.bar, self.keys, self), Strip(self.bar)
        self.moving = MovingControls(self.bar, self.main)
        self._grid = QGridLayout()
        self.insets: dict[Pane, InsetMap] = {}
        self.drop_handlers: list[Callable[[Pane, list[Path]], list[Path]]] = []
        """Each is offered the files dropped on a pane, and returns those that it leaves."""
        self._stepped_to: Location | None = None
        self.closed = False
        self.main.remembers = True
        self._lay_out()
        self._bind_keys()
        self.tools.pane_used.connect(self.activate)
        self.add_pane(self.main)
        viewer.layers.events.inserted.connect(self._receive, position="last")
        viewer.layers.events.removed.connect(self._release, position="last")
        viewer.layers.selection.events.active.connect(self._follow_selection)
        self.main.view_changed.connect(self.view_changed)
        self.current.changed.connect(self._follow_calibration)
        self.prepared.connect(self._reveal)
        self.qt_viewer.destroyed.connect(self._shut_down)
        self.window.installEventFilter(self)
        QApplication.instance().aboutToQuit.connect(self.closing)
        QApplication.instance().aboutToQuit.connect(self._shut_down)
        for label in self.window.statusBar().findChildren(QLabel):
            label.setTextFormat(Qt.TextFormat.PlainText)  # They show file names.
        for layer in list(viewer.layers):
            self._place(layer)

    @property
    def shown(self) -> ShownSlide | None:
        return self.main.shown

    @property
    def layer_docks(self) -> list[QWidget]:
        return [self.qt_viewer.dockLayerControls, self.qt_viewer.dockLayerList]

    def switch_layer_docks(self) -> None:
        self.show_layer_docks(not any(dock.isVisible() for dock in self.layer_docks))

    def show_layer_docks(self, shown: bool) -> None:
        for dock in self.layer_docks:
            dock.setVisible(shown)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Close:
            self.closing.emit()
        return False

    def add_pane(self, pane: Pane) -> None:
        self.tools.watch(pane)
        self.keys.watch(pane.surface)
        self.insets[pane] = InsetMap(pane)
        self.closing.connect(pane.remember)
        self.pane_added.emit(pane)

    def house(self, pane: Pane) -> None:
        """Make a pane part of the window, unseen until it is arranged."""
        pane.widget.setParent(self.window.centralWidget())
        pane.widget.hide()

    def arrange(self, beside: Sequence[Pane]) -> None:
        """Show these panes beside the main one: up to three in a row, and four in a square."""
        self.window.centralWidget().setUpdatesEnabled(False)  # Else each resize draws a frame.
        for pane in self.panes[1:]:
            self._grid.removeWidget(pane.widget)
            pane.widget.setVisible(pane in beside)
        self.panes = [self.main, *beside]
        columns = 2 if len(self.panes) == 4 else len(self.panes)
        for position, pane in enumerate(beside, 1):
            self._grid.addWidget(pane.widget, *divmod(position, columns))
            pane.widget.show()
        for line in range(3):
            self._grid.setColumnStretch(line, int(line < columns))
            self._grid.setRowStretch(line, int(line * columns < len(self.panes)))
        if self.active not in self.panes:
            self.activate(self.main)
        self._mark_active()
        # Lay out now, so that callers can fit a box to the panes' new size.
        for _ in range(2):
            QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        self.window.centralWidget().setUpdatesEnabled(True)
        self.panes_changed.emit()

    def activate(self, pane: Pane) -> None:
        """The keys and the bar's controls act on `pane` from now on."""
        if pane is not self.active:
            self.active = pane
            self.moving.follow(pane)
            self._mark_active()
            self.active_changed.emit()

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
        replacing: bool = True,
        then: Callable[[], object] = lambda: None,
    ) -> None:
        """Open a slide in the background, and `add` it."""

        def show(slide: Slide) -> None:
            self.add(slide, replacing=replacing)
            then()

        self.opening.start("Opening the slide", lambda _: with_levels(opener()), show)

    def step(self, by: int) -> None:
        """Replace the shown slide by the next (1) or the previous (-1) in its folder."""
        if (shown := self.shown) is None:
            return

        def open_neighbour() -> Slide:
            # Remembered, so that one unreadable file does not bar the way past it.
            self._stepped_to = path = next_in_folder(self._stepped_to or shown.slide.path, by)
            return open_slide(path)

        self.open_with(open_neighbour)

    def add(self, slide: Slide, *, replacing: bool = True) -> None:
        """Show `slide`, and own it from now on. Unless `replacing`, the present one stays open."""
        outdated = self._showing(slide)
        if not self.admit(slide):
            return
        if replacing and (before := self.shown) is not None:
            self._leave()
            before.stream.show(slide, Frame(slide.mpp))
            shown = self.slides[self.slides.index(before)] = self._watch(before.stream)
            self._enter(shown)
            before.close()
        else:
            arguments = slide_layer_arguments(slide)
            self.viewer.add_image(slide.padded_levels, visible=False, **arguments)
        self.close(outdated)

    def admit(self, slide: Slide) -> bool:
        """Whether `slide` needs a layer. If it has one, that is shown and `slide` is closed."""
        same = self._showing(slide)
        if same is None or same.unreadable or same.slide.fingerprint != slide.fingerprint:
            self.main.share_units(Frame(slide.mpp))
            return True
        slide.close()
        self.show(same)
        self.select_slide_layer()
        return False

    def show(self, shown: ShownSlide | None) -> None:
        if shown is not self.shown:
            self._leave()
            self._enter(shown)

    def close(self, shown: ShownSlide | None) -> None:
        if shown is not None and shown in self.slides:
            self.discard(shown.layer)
            self.main.remove_discarded()
            if self.shown is not None and self.shown.slide.name == shown.layer.name:
                self.shown.layer.name = shown.layer.name  # Without napari's "[1]".

    def add_overlay(self, layer: Layer) -> None:
        self.main.add_overlay(layer)

    def discard(self, layer: Layer) -> None:
        self.main.discard(layer)

    def go_to(self, box: Box | None = None) -> None:
        if self.shown is not None:
            self.main.go_to(box)

    def visible_box(self) -> Box | None:
        return None if self.shown is None else self.main.view.box

    def select_slide_layer(self) -> None:
        self.main.select_slide_layer()

    def _mark_active(self) -> None:
        for pane in self.panes:
            pane.mark(active=pane is self.active, among_others=len(self.panes) > 1)

    def _leave(self) -> None:
        if self.shown is not None:
            self.current.leaving.emit()
            self.main.remember()
            self.shown.show_drawings(False)
            self.opening.reset()  # Else a slow Next would undo this choice.

    def _enter(self, shown: ShownSlide | None) -> None:
        self.entering.emit()
        self._stepped_to = None
        self.main.set_shown(shown)
        self.notice.say("")
        self.viewer.help = self.tools.current.hint
        for other in self.slides:
            if other is not shown and other.layer.visible:
                other.layer.visible = False
        if shown is not None:
            self.viewer.canvas.overlays["scale_bar"].visible = True
            self.main.recall()
            shown.reveal()
        self.current.set(shown.slide if shown else None)
        if shown is not None:
            shown.show_drawings(True)

    def _lay_out(self) -> None:
        """Only layouts are nested: a canvas that changes its parent may lose its OpenGL state."""
        row, rows = self.window.centralWidget().layout(), QVBoxLayout()
        row.removeWidget(self.qt_viewer)
        row.addLayout(rows)
        rows.setSpacing(2)
        rows.addWidget(self.bar)
        rows.addLayout(self._grid, 1)
        rows.addWidget(self.strip)
        self._grid.setSpacing(3)
        self._grid.addWidget(self.qt_viewer, 0, 0)

    def _bind_keys(self) -> None:
        self.keys.watch(self.window.centralWidget())
        self.keys.watch(self.window)
        bind_moving_keys(self.keys)
        self.keys.bind("PgDown", lambda _: self.step(1), "Next slide")
        self.keys.bind("PgUp", lambda _: self.step(-1), "Previous slide")
        self.keys.bind("I", self._switch_insets, "Show or hide the small maps")

    def _switch_insets(self, pane: Pane) -> None:
        wanted = not self.insets[pane].wanted
        for inset in self.insets.values():
            inset.want(wanted)

    def _showing(self, slide: Slide) -> ShownSlide | None:
        return next((shown for shown in self.slides if shown.slide.path == slide.path), None)

    def _follow_calibration(self) -> None:
        if (shown := self.shown) is not None and shown.frame.mpp != shown.slide.mpp:
            view = self.main.view
            self.main.set_shown(shown, Frame(shown.slide.mpp))
            shown.rescale()
            self.main.look(view)
        self.main.slide_changed.emit()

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
        shown = self._watch(Stream(self.qt_viewer, layer, self))
        layer.events.visible.connect(self._follow_visibility)
        self.slides.append(shown)
        self.own_layers.add(layer)
        self.show(shown)

    def _watch(self, stream: Stream) -> ShownSlide:
        frame = Frame(stream.layer.metadata["slide"].mpp)
        shown = ShownSlide(stream, frame, self.notice, self.widget)
        shown.prepared.connect(self.prepared)
        shown.preparing.cancelled.connect(partial(self.close, shown))  # It has nothing to show.
        return shown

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
        shown.stream.close()
        self.slides_changed.emit()

    def _shut_down(self) -> None:
        if self.closed:
            return
        self.closed = True
        self.current.leaving.emit()
        for task in self.findChildren(Task):
            task.abandon()
        for shown in self.slides:
            shown.slide.close()
