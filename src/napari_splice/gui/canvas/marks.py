"""Outlines and colours painted over a pane. Unlike a layer, they come and go at no cost."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF, QTransform
from qtpy.QtWidgets import QWidget

from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.canvas.view import corners_of
from napari_splice.gui.widgets.controls import ACCENT
from napari_splice.slide import Box

_SMALLEST = 9  # Screen pixels. A smaller mark is ringed.


class Painted(Protocol):
    def paint(self, painter: QPainter, to_screen: QTransform) -> None: ...


class Mark:
    """A box or polygons of level-0 pixels, whose line keeps its width at every zoom."""

    def __init__(
        self,
        region: Box | Sequence[ArrayLike],
        colour: str = ACCENT,
        *,
        dashed: bool = False,
        closed: bool = True,
    ) -> None:
        self.region, self.colour, self._closed = region, colour, closed
        self._style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
        self._outlines = [
            QPolygonF([QPointF(x, y) for x, y in np.asarray(polygon, float).tolist()])
            for polygon in ([corners_of(region)] if isinstance(region, Box) else region)
        ]

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        pens = QPen(QColor(0, 0, 0, 110), 3.5), QPen(QColor(self.colour), 2, self._style)
        for outline in map(to_screen.map, self._outlines):
            extent = outline.boundingRect()
            for pen in pens:
                pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
                painter.setPen(pen)
                if not self._closed:
                    painter.drawPolyline(outline)
                elif max(extent.width(), extent.height()) < _SMALLEST:
                    painter.drawEllipse(extent.center(), _SMALLEST * 0.8, _SMALLEST * 0.8)
                else:
                    painter.drawPolygon(outline)


class Marks(QWidget):
    """They go when the pane's slide changes."""

    def __init__(self, pane: Pane) -> None:
        super().__init__(pane.surface)
        self.marks: Sequence[Painted] = ()
        self._pane = pane
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent;")
        self.lower()
        pane.view_changed.connect(self._follow)
        pane.slide_changed.connect(self._clear)
        self._clear()

    def draw(self, marks: Sequence[Painted]) -> None:
        self.marks = marks
        self.setVisible(bool(marks))
        self._follow()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        to_screen = QTransform(*self._pane.view.matrix.T.ravel())
        for mark in self.marks:
            mark.paint(painter, to_screen)
        painter.end()

    def _follow(self) -> None:
        if self.marks:
            self.resize(self.parentWidget().size())
            self.update()

    def _clear(self) -> None:
        self.draw([])
