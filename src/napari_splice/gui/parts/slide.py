"""The Slide part: opening slides, where you are on one, and its scale."""

from collections.abc import Callable
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtGui import QHideEvent, QShowEvent
from qtpy.QtWidgets import QLabel, QListWidget, QListWidgetItem, QMenu, QPushButton, QWidget

from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.opening import SlideOpener
from napari_splice.gui.canvas.overview import OverviewMap
from napari_splice.gui.canvas.pane import HIGH_POWER
from napari_splice.gui.models.task import Task
from napari_splice.gui.parts.case.resume import Resume
from napari_splice.gui.parts.part import Part
from napari_splice.gui.widgets.controls import (
    SMALL_STYLE,
    Bold,
    Text,
    TextTable,
    button,
    column,
    literal,
    narrow_list,
    pixmap,
    row,
    toggle,
)
from napari_splice.gui.widgets.dialogs import ToolWindow
from napari_splice.gui.widgets.forms import CalibrationEntry
from napari_splice.gui.widgets.task_bar import TaskBar
from napari_splice.slide import Slide

_LABEL_SIDE, _MAP_HEIGHT = 200, 210


class SlidePart(Part):
    def __init__(
        self,
        opener: SlideOpener,
        canvas: Canvas,
        resume: Resume,
        step: Callable[[int], object],
        *more: QWidget,
    ) -> None:
        super().__init__(opener, editing=True)
        self._canvas, self._resume = canvas, resume
        self.chooser = narrow_list()
        self.chooser.setToolTip("The open slides")
        self.chooser.activated.connect(self._choose)
        self.previous = button("◀ Previous", partial(step, -1), "The slide before (Page Up)")
        self.next = button("Next ▶", partial(step, 1), "The slide after (Page Down)")
        self.open_button = QPushButton("Open")
        self.open_button.setMenu(menu := QMenu(self))
        menu.aboutToShow.connect(self._fill_menu)
        self.close_button = button("Close", resume.close_slide)
        self.map = OverviewMap(canvas.main)
        self.map.setFixedHeight(_MAP_HEIGHT)
        self.forget = button("Clear", canvas.main.forget_seen, "Forget what has been seen")
        legend = Text(f"Green has been seen at {HIGH_POWER}× or more.", SMALL_STYLE)
        self._seen = row(legend, self.forget, grow=legend)
        self.facts = Text()
        self.calibration = CalibrationEntry(canvas.current, only_if_needed=False)
        self.label_button = toggle("Show label", self._show_label, "The label may name the patient")
        self.layers_button = button("Layers", canvas.switch_layer_docks, "napari's list of layers")
        self.keys_button = button("Keys", self._show_keys, "What each key does")
        self.label = QLabel()
        self._label_task = Task(self)
        self.lay_out_for_slide(
            "to browse it",
            self.chooser,
            row(self.previous, self.next, self.open_button, self.close_button),
            self.map,
            self._seen,
            self.facts,
            self.calibration,
            row(self.label_button, self.layers_button, self.keys_button),
            TaskBar(self._label_task),
            self.label,
            *more,
            grow=more[-1] if more else self.map,
        )
        self.resume_button = button("Resume", resume.resume, "Go on where you left off")
        self._last = Text()
        self._resuming = row(self.resume_button, self._last, grow=self._last)
        self.recent = QListWidget(textElideMode=Qt.TextElideMode.ElideMiddle)
        self.recent.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.recent.itemClicked.connect(self._open_recent)
        forget = button("Clear this list", resume.forget_recent)
        self._recents = column(Bold("Recent slides"), self.recent, forget, grow=self.recent)
        for position, control in enumerate((self._resuming, self._recents), 2):
            self.advice.layout().insertWidget(position, control)
        canvas.current.changed.connect(self._follow)
        canvas.slides_changed.connect(self._list_slides)
        canvas.main.map_changed.connect(self._show_seen)
        resume.changed.connect(self._list_recent)
        self._follow()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._canvas.insets[self._canvas.main].give_way(True)

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        if not self._canvas.closed:
            self._canvas.insets[self._canvas.main].give_way(False)

    def _fill_menu(self) -> None:
        menu, opener = self.open_button.menu(), self._opener
        menu.clear()
        menu.addAction("Open a slide…", opener.choose)
        menu.addAction("Open a folder…", opener.choose_folder)
        menu.addAction("Open URL…", opener.choose_url)
        menu.addAction("Paste an image or a URL", opener.paste)
        menu.addSeparator()
        for location in self._resume.session.recent():
            name = " ".join(location.name.replace("&", "&&").split())
            menu.addAction(name, partial(opener.open, [location]))
        menu.addSeparator()
        menu.addAction("Clear this list", self._resume.forget_recent)

    def _list_recent(self) -> None:
        if self._canvas.shown is not None:
            return
        self._listed, last = self._resume.session.recent(), self._resume.last
        self.recent.clear()
        for location in self._listed:
            self.recent.addItem(item := QListWidgetItem(location.name))
            item.setToolTip(literal(str(location)))
        self._recents.setVisible(bool(self._listed))
        self._resuming.setVisible(last is not None)
        self._last.setText(last.name if last else "")

    def _open_recent(self, item: QListWidgetItem) -> None:
        self._opener.open([self._listed[self.recent.row(item)]])

    def _choose(self, position: int) -> None:
        self._canvas.show(self._canvas.slides[position])
        self._canvas.select_slide_layer()

    def _list_slides(self) -> None:
        slides, current = self._canvas.slides, self._canvas.shown
        self.chooser.clear()
        self.chooser.addItems([shown.slide.name for shown in slides])
        self.chooser.setCurrentIndex(slides.index(current) if current in slides else -1)
        self.chooser.setVisible(len(slides) > 1)

    def _follow(self) -> None:
        self._list_slides()
        self._list_recent()
        self.label_button.setChecked(False)
        self._show_label(False)
        if (shown := self._canvas.shown) is not None:
            self.facts.setText(describe(shown.slide))
            self.label_button.setVisible(shown.slide.has_label)
            self._show_seen()

    def _show_seen(self) -> None:
        shown = self._canvas.shown
        self.forget.setEnabled(shown is not None and bool(shown.place.seen.any()))

    def _show_keys(self) -> None:
        window, table = ToolWindow(self, "Keys", (480, 620)), TextTable()
        window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        meanings = self._canvas.keys.meanings.items()
        table.fill(["Keys", "What they do"], [("  ".join(keys), what) for what, keys in meanings])
        window.lay_out(table, grow=table)
        window.present()

    def _show_label(self, wanted: bool) -> None:
        self._label_task.reset()
        self.label.clear()
        self.label.setVisible(wanted)
        if wanted and (shown := self._canvas.shown) is not None:
            slide = shown.slide
            self._label_task.start(
                "Reading the label",
                lambda _: slide.label(),
                lambda rgb: self.label.setPixmap(pixmap(rgb, _LABEL_SIDE)),
            )


def describe(slide: Slide) -> str:
    _, _, width, height = slide.bounds
    pixels = f"{slide.lossy or slide.format}, {slide.size[0]:,} × {slide.size[1]:,} px"
    if slide.mpp is None:
        return f"{pixels}\nUncalibrated: {slide.calibration.source}"
    millimetres = f"{width * slide.mpp / 1000:.3g} × {height * slide.mpp / 1000:.3g} mm"
    return f"{pixels}, {millimetres}\n{slide.mpp:.4g} µm per pixel: {slide.calibration.source}"
