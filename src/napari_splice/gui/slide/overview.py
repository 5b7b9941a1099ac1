"""The map of the whole slide."""

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from qtpy.QtWidgets import QWidget

from napari_splice.gui.controls import ACCENT, pixmap
from napari_splice.gui.workspace import Workspace

_SIDE = 768
_SMALLEST_MARK = 8


class OverviewMap(QWidget):
    """Shows the current view as a rectangle. A click or a drag moves the view there."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setMinimumHeight(160)
        self.setMaximumHeight(340)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.picture = QPixmap()
        self._downsample = 1.0
        self._workspace = workspace
        self._task = workspace.task_for(self)
        workspace.current_changed.connect(self._load)
        workspace.prepared.connect(self._load)
        workspace.view_changed.connect(self.update)
        self._load()

    def _load(self) -> None:
        self._task.reset()
        self.picture = QPixmap()
        self.update()
        if (shown := self._workspace.current) is not None and shown.slide.prepared:
            slide = shown.slide
            self._task.start("Reading the overview", lambda p: slide.overview(_SIDE, p), self._show)

    def _show(self, overview: tuple[NDArray[np.uint8], float]) -> None:
        self.picture, self._downsample = pixmap(overview[0]), overview[1]
        self.update()

    def _placement(self) -> tuple[QPointF, float]:
        """Where the slide's origin is drawn, and widget pixels a level-0 pixel."""
        assert self._workspace.current is not None
        x, y, width, height = self._workspace.current.slide.bounds
        scale = min(self.width() / width, self.height() / height)
        middle = QPointF(self.width() / 2, self.height() / 2)
        return middle - QPointF(x + width / 2, y + height / 2) * scale, scale

    def paintEvent(self, event: QPaintEvent) -> None:
        if (shown := self._workspace.current) is None or self.picture.isNull():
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
        view = placed(*shown.frame.visible_box(self._workspace.viewer))
        grow = max(0.0, _SMALLEST_MARK - min(view.width(), view.height())) / 2
        painter.setPen(QPen(QColor(ACCENT), 2))
        painter.drawRect(view.adjusted(-grow, -grow, grow, grow) & bounds.adjusted(1, 1, -1, -1))
        painter.end()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (shown := self._workspace.current) is not None:
            origin, scale = self._placement()
            spot = (event.position() - origin) / scale
            shown.frame.look_at(
                self._workspace.viewer, np.clip((spot.x(), spot.y()), 0, shown.slide.size)
            )

    mouseMoveEvent = mousePressEvent
