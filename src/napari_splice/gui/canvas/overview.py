"""A map of a pane's whole slide, with the present view and what has been seen at high power."""

import numpy as np
from qtpy.QtCore import QEvent, QObject, QPointF, QRectF, Qt
from qtpy.QtGui import (
    QColor,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QPolygonF,
    QTransform,
)
from qtpy.QtWidgets import QWidget

from napari_splice.gui.canvas.pane import HIGH_POWER, Pane
from napari_splice.gui.canvas.view import View, corners_of
from napari_splice.gui.widgets.controls import ACCENT

SEEN_RGBA = (0, 170, 60, 130)
_SMALLEST_MARK = 9
_INSET_AREA, _INSET_MARGIN = 130 * 110, 6


class OverviewMap(QWidget):
    """It is turned as the pane is. A click or a drag moves the view there."""

    def __init__(self, pane: Pane) -> None:
        super().__init__()
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.setToolTip(f"Click to go there. Green has been seen at {HIGH_POWER}× or more.")
        self._pane = pane
        self._drawn: tuple[View, QPixmap] | None = None
        pane.view_changed.connect(self._follow)
        pane.slide_changed.connect(self._redraw)
        pane.map_changed.connect(self._redraw)

    @property
    def view(self) -> View:
        """From the slide to this widget."""
        assert self._pane.slide is not None
        shown = self._pane.view
        view = View((0, 0), 1, shown.angle, shown.mirrored, (self.width(), self.height()))
        return view.fitted(self._pane.slide.bounds, 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._pane.shown is None or self._pane.shown.picture.isNull():
            return
        view = self.view
        if self._drawn is None or self._drawn[0] != view:
            self._drawn = view, self._draw_slide(view)
        painter = QPainter(self)
        painter.drawPixmap(0, 0, self._drawn[1])
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        corners = view.to_screen(self._pane.view.corners)
        (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
        grow = max(0.0, _SMALLEST_MARK - min(right - left, bottom - top)) / 2
        mark = QRectF(QPointF(left, top), QPointF(right, bottom)).adjusted(-grow, -grow, grow, grow)
        for pen in (QPen(QColor(0, 0, 0, 120), 3.5), QPen(QColor(ACCENT), 2)):
            painter.setPen(pen)
            painter.drawRect(mark & QRectF(self.rect()).adjusted(1, 1, -1, -1))
        painter.end()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (slide := self._pane.slide) is not None:
            spot = self.view.to_slide((event.position().x(), event.position().y()))
            self._pane.look_at(np.clip(spot, 0, slide.size))

    mouseMoveEvent = mousePressEvent

    def _follow(self) -> None:
        self.update()

    def _redraw(self) -> None:
        self._drawn = None
        self._follow()

    def _draw_slide(self, view: View) -> QPixmap:
        shown, ratio = self._pane.shown, self.devicePixelRatioF()
        assert shown is not None
        drawn = QPixmap(self.size() * ratio)
        drawn.setDevicePixelRatio(ratio)
        drawn.fill(Qt.GlobalColor.transparent)
        width, height = shown.slide.size
        # Qt's smoothing leaves out pixels unless the picture is shrunk first.
        picture = shown.picture.scaledToWidth(
            max(1, round(width * view.scale * ratio)), Qt.TransformationMode.SmoothTransformation
        )
        rows, columns = shown.place.seen.shape
        tint = shown.place.seen[..., None] * np.array(SEEN_RGBA, np.uint8)
        seen = QImage(tint.data, columns, rows, QImage.Format.Format_RGBA8888)
        painter = QPainter(drawn)
        painter.setRenderHints(
            QPainter.RenderHint.SmoothPixmapTransform | QPainter.RenderHint.Antialiasing
        )
        painter.setTransform(QTransform(*view.matrix.T.ravel()))
        painter.setClipRect(QRectF(*shown.slide.bounds))
        painter.drawPixmap(QRectF(0, 0, width, height), picture, QRectF(picture.rect()))
        painter.drawImage(QRectF(0, 0, columns * shown.place.cell, rows * shown.place.cell), seen)
        painter.resetTransform()
        painter.setClipping(False)
        painter.setPen(QPen(QColor("grey"), 1))
        outline = view.to_screen(corners_of(shown.slide.bounds))
        painter.drawPolygon(QPolygonF([QPointF(x, y) for x, y in outline.tolist()]))
        painter.end()
        return drawn


class InsetMap(OverviewMap):
    """In the pane's top right corner, while much of the slide is out of sight."""

    def __init__(self, pane: Pane) -> None:
        super().__init__(pane)
        self.wanted, self._giving_way = True, False
        self.setParent(pane.surface)
        self.setStyleSheet("background: transparent;")
        self.hide()
        pane.surface.installEventFilter(self)

    def want(self, wanted: bool) -> None:
        self.wanted = wanted
        self._follow()

    def give_way(self, giving_way: bool) -> None:
        """To a larger map of the same pane."""
        self._giving_way = giving_way
        self._follow()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._follow()
        return False

    def _follow(self) -> None:
        shown, view, room = self._pane.shown, self._pane.view, self._pane.surface.size()
        if not self.wanted or self._giving_way or shown is None or shown.picture.isNull():
            self.hide()
            return
        size = np.ptp(view.to_screen(corners_of(shown.slide.bounds)), axis=0)
        self.setVisible(bool((size > 1.5 * np.array(view.size)).any()))
        limit = np.array((room.width(), room.height())) * 0.36
        size *= min(np.sqrt(_INSET_AREA / size.prod()), *(limit / size))
        width, height = np.maximum(size, 8).round().astype(int).tolist()
        self.setGeometry(room.width() - width - _INSET_MARGIN, _INSET_MARGIN, width, height)
        self.update()
