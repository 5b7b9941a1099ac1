"""The Slide part: where you are on the slide, its scale, and its neighbours in the folder."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from qtpy.QtWidgets import QLabel, QWidget

from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.opening import SlideOpener
from napari_splice.gui.models.task import Task
from napari_splice.gui.parts.part import Part
from napari_splice.gui.widgets.controls import (
    ACCENT,
    Text,
    button,
    narrow_list,
    pixmap,
    row,
    toggle,
)
from napari_splice.gui.widgets.forms import CalibrationEntry
from napari_splice.gui.widgets.task_bar import TaskBar
from napari_splice.slide import Slide

_LABEL_SIDE, _OVERVIEW_SIDE = 200, 768
_SMALLEST_MARK = 8


class SlidePart(Part):
    def __init__(self, opener: SlideOpener, canvas: Canvas) -> None:
        super().__init__(opener)
        self._canvas = canvas
        self.chooser = narrow_list()
        self.chooser.setToolTip("The open slides")
        self.chooser.activated.connect(self._choose)
        self.previous = button("◀ Previous", partial(canvas.step, -1), "In its folder (Page Up)")
        self.next = button("Next ▶", partial(canvas.step, 1), "In its folder (Page Down)")
        self.close_button = button("Close", lambda: canvas.close(canvas.shown))
        self.map = OverviewMap(canvas)
        self.facts = Text()
        self.calibration = CalibrationEntry(canvas.current, only_if_needed=False)
        self.label_button = toggle("Show label", self._show_label, "The label may name the patient")
        self.label = QLabel()
        self._label_task = Task(self)
        self.lay_out_for_slide(
            "to browse it",
            self.chooser,
            row(self.previous, self.next, button("Open…", opener.choose), self.close_button),
            self.map,
            self.facts,
            self.calibration,
            self.label_button,
            TaskBar(self._label_task),
            self.label,
            grow=self.map,
        )
        canvas.current.changed.connect(self._follow)
        canvas.slides_changed.connect(self._list_slides)
        self._follow()

    def _choose(self, position: int) -> None:
        self._canvas.show(self._canvas.slides[position])
        self._canvas.select_slide_layer()

    def _list_slides(self) -> None:
        slides, current = self._canvas.slides, self._canvas.shown
        self.chooser.clear()
        self.chooser.addItems([shown.slide.name for shown in slides])
        self.chooser.setCurrentIndex(slides.index(current) if current in slides else -1)

    def _follow(self) -> None:
        self._list_slides()
        self.label_button.setChecked(False)
        self._show_label(False)
        if (shown := self._canvas.shown) is None:
            return
        self.facts.setText(describe(shown.slide))
        self.label_button.setVisible(shown.slide.has_label)

    def _show_label(self, wanted: bool) -> None:
        self._label_task.reset()
        self.label.clear()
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


class OverviewMap(QWidget):
    """Shows the current view as a rectangle. A click or a drag moves the view there."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self.setMinimumHeight(160)
        self.setMaximumHeight(340)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.picture = QPixmap()
        self._downsample = 1.0
        self._canvas = canvas
        self._task = Task(self)
        canvas.current.changed.connect(self._load)
        canvas.prepared.connect(self._load)
        canvas.view_changed.connect(self.update)
        self._load()

    def _load(self) -> None:
        self._task.reset()
        self.picture = QPixmap()
        self.update()
        if (shown := self._canvas.shown) is not None and shown.slide.prepared:
            slide = shown.slide
            self._task.start(
                "Reading the overview", lambda p: slide.overview(_OVERVIEW_SIDE, p), self._show
            )

    def _show(self, overview: tuple[NDArray[np.uint8], float]) -> None:
        self.picture, self._downsample = pixmap(overview[0]), overview[1]
        self.update()

    def _placement(self) -> tuple[QPointF, float]:
        """Where the slide's origin is drawn, and widget pixels a level-0 pixel."""
        assert self._canvas.shown is not None
        x, y, width, height = self._canvas.shown.slide.bounds
        scale = min(self.width() / width, self.height() / height)
        middle = QPointF(self.width() / 2, self.height() / 2)
        return middle - QPointF(x + width / 2, y + height / 2) * scale, scale

    def paintEvent(self, event: QPaintEvent) -> None:
        if (shown := self._canvas.shown) is None or self.picture.isNull():
            return
        origin, scale = self._placement()

        def placed(x: float, y: float, width: float, height: float) -> QRectF:
            return QRectF(x * scale, y * scale, width * scale, height * scale).translated(origin)

        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        bounds = placed(*shown.slide.bounds)
        painter.setClipRect(bounds)
        size = self.picture.width() * self._downsample, self.picture.height() * self._downsample
        painter.drawPixmap(placed(0, 0, *size), self.picture, QRectF(self.picture.rect()))
        view = placed(*self._canvas.main.view.box)
        grow = max(0.0, _SMALLEST_MARK - min(view.width(), view.height())) / 2
        painter.setPen(QPen(QColor(ACCENT), 2))
        painter.drawRect(view.adjusted(-grow, -grow, grow, grow) & bounds.adjusted(1, 1, -1, -1))
        painter.end()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (shown := self._canvas.shown) is not None:
            origin, scale = self._placement()
            spot = (event.position() - origin) / scale
            self._canvas.main.look_at(np.clip((spot.x(), spot.y()), 0, shown.slide.size))

    mouseMoveEvent = mousePressEvent
