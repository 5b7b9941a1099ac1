"""The points, which the user can pan, zoom, hover over, click and circle."""

import numpy as np
import pyqtgraph
from numpy.typing import NDArray
from qtpy.QtCore import QEvent, Qt, Signal
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QSizePolicy

from napari_splice.evaluation.latent_map.mapping import Group
from napari_splice.gui.widgets.controls import ACCENT

NO_POINT = -1
_REACH = 10  # Screen pixels within which the mouse is on a point.
_CLICK_SLACK = 4


class Plot(pyqtgraph.GraphicsView):
    hovered = Signal(int)
    clicked = Signal(int)
    circled = Signal(object)

    def __init__(self) -> None:
        super().__init__(background=None)
        self.setStyleSheet("background: transparent; border: 1px solid rgba(128, 128, 128, 90);")
        self.setMinimumHeight(200)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.lasso = False
        self.box = pyqtgraph.ViewBox(lockAspect=True, enableMenu=False)
        self.setCentralItem(self.box)
        self._places = np.empty((0, 2), np.float32)
        self._dots: list[pyqtgraph.ScatterPlotItem] = []
        pen = pyqtgraph.mkPen(ACCENT, width=2)
        self._chosen = pyqtgraph.ScatterPlotItem(size=8, pen=pen, brush=None)
        self._ring = pyqtgraph.ScatterPlotItem(size=14, pen=pen, brush=None)
        self._outline = pyqtgraph.PlotCurveItem(pen=pen)
        for item in (self._chosen, self._ring, self._outline):
            item.setZValue(1)
            self.box.addItem(item, ignoreBounds=True)
        self._trail: list[tuple[float, float]] = []
        self._pressed = np.zeros(2)
        self._under = NO_POINT

    def show_groups(self, places: NDArray[np.float32], groups: list[Group]) -> None:
        for dots in self._dots:
            self.box.removeItem(dots)
        size = 3 if len(places) > 3000 else 5
        self._dots = [
            pyqtgraph.ScatterPlotItem(pos=places[points], size=size, pen=None, brush=colour)
            for _, colour, points in reversed(groups)
        ]
        for dots in self._dots:
            self.box.addItem(dots)
        if places is not self._places:
            self._places = places
            self._hover(NO_POINT)
            self.box.enableAutoRange()

    def mark(self, points: NDArray[np.intp]) -> None:
        self._chosen.setData(pos=self._places[points])
        for dots in self._dots:
            dots.setOpacity(0.45 if len(points) else 1)

    def on_screen(self) -> NDArray[np.float64]:
        """Each point's x and y in this widget."""
        move = self.box.childGroup.sceneTransform()
        return self._places * (move.m11(), move.m22()) + (move.dx(), move.dy())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = _position(event)
        if self.lasso and event.button() == Qt.MouseButton.LeftButton:
            self._extend_trail(event)
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._trail:
            self._extend_trail(event)
            return
        super().mouseMoveEvent(event)
        if event.buttons() == Qt.MouseButton.NoButton:
            self._hover(self._point_at(event))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        from skimage.measure import points_in_poly

        trail, self._trail = np.array(self._trail), []
        self._outline.clear()
        if not len(trail):
            super().mouseReleaseEvent(event)
        if (
            len(trail) > 2
            and np.ptp(trail, axis=0).min() > _CLICK_SLACK * self.box.viewPixelSize()[0]
        ):
            self.circled.emit(np.flatnonzero(points_in_poly(self._places, trail)))
            return
        still = np.abs(_position(event) - self._pressed).max() <= _CLICK_SLACK
        point = self._point_at(event)
        if still and point != NO_POINT and event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(point)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._pressed = np.full(2, np.inf)  # Its release is no second click.
        if self._point_at(event) == NO_POINT:
            self.box.enableAutoRange()

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(NO_POINT)
        super().leaveEvent(event)

    def _extend_trail(self, event: QMouseEvent) -> None:
        place = self.box.mapSceneToView(event.position())
        self._trail.append((place.x(), place.y()))
        self._outline.setData(*np.transpose([*self._trail, self._trail[0]]))

    def _point_at(self, event: QMouseEvent) -> int:
        distances = np.hypot(*(self.on_screen() - _position(event)).T)
        return int(distances.argmin()) if distances.min(initial=np.inf) <= _REACH else NO_POINT

    def _hover(self, point: int) -> None:
        if point != self._under:
            self._under = point
            self._ring.setData(pos=self._places[[] if point == NO_POINT else [point]])
            self.hovered.emit(point)


def _position(event: QMouseEvent) -> NDArray[np.float64]:
    return np.array([event.position().x(), event.position().y()])
