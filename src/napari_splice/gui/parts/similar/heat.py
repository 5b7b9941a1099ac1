"""A map of like tissue over a pane, and its legend."""

import math

import numpy as np
from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor, QImage, QLinearGradient, QPainter, QPaintEvent, QTransform
from qtpy.QtWidgets import QWidget

from napari_splice.embedding import HeatMap
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.marks import Marks
from napari_splice.gui.canvas.overlays import Tint
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.models.matches import HeatMapModel

# Clear where unlike, then hues that no stain has.
_COLOURS = np.array([(0, 77, 255, 0), (0, 153, 255, 95), (0, 230, 77, 145), (255, 230, 0, 185)])
_STOPS = np.linspace(0, 1, len(_COLOURS))
_SHADES = np.column_stack(
    [np.interp(np.linspace(0, 1, 256), _STOPS, channel) for channel in _COLOURS.T]
).astype(np.uint8)
_OPACITY_BY_CELL = (25, 110), (1, 0.25)
"""As the cells grow on the screen, in pixels, the colours fade so that the stain shows."""


class _Colours:
    def __init__(self, heat: HeatMap, slide_size: tuple[int, int]) -> None:
        likeness = np.nan_to_num(heat.similarity).clip(0, 1)
        rgba, (rows, columns) = _SHADES[(255 * likeness).astype(np.uint8)], likeness.shape
        image = QImage(rgba.data, columns, rows, 4 * columns, QImage.Format.Format_RGBA8888)
        self._image = image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
        self._cell, self._slide = heat.cell, QRectF(0, 0, *slide_size)

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        on_screen = self._cell * math.sqrt(abs(to_screen.determinant()))
        painter.setOpacity(float(np.interp(on_screen, *_OPACITY_BY_CELL)))
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.setTransform(to_screen, combine=True)
        painter.setClipRect(self._slide, Qt.ClipOperation.IntersectClip)
        painter.scale(self._cell, self._cell)
        painter.drawImage(0, 0, self._image)


class Heat(Marks):
    def __init__(self, canvas: Canvas, pane: Pane, model: HeatMapModel) -> None:
        super().__init__(pane)
        self._canvas, self._model, self._due = canvas, model, True
        model.changed.connect(self._colour)

    def allow(self, due: bool) -> None:
        """It is not due while the pane still shows another slide, or serves another comparison."""
        self._due = due
        self._colour()

    def _colour(self) -> None:
        heat, slide = self._model.heat_map, self._pane.slide
        if heat is None or slide is None or not self._due:
            self.draw([])
            return
        for tint in self._canvas.findChildren(Tint):  # Their colours would mix with these.
            if tint.pane is self._pane and tint.visible:
                tint.set_visible(False)
        self.draw([_Colours(heat, slide.size)])
        self.lower()


class HeatLegend(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Blue is less alike, then green, and yellow is most alike.")

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, bar = QPainter(self), self.rect().adjusted(6, 2, 0, -2)
        colours = QLinearGradient(bar.left(), 0, bar.right(), 0)
        for stop, colour in zip(_STOPS, _COLOURS.tolist(), strict=True):
            colours.setColorAt(stop, QColor(*colour))
        painter.fillRect(bar, QColor("white"))
        painter.fillRect(bar, colours)
        painter.setPen(QColor("black"))
        align = Qt.AlignmentFlag
        painter.drawText(bar, align.AlignLeft | align.AlignVCenter, " unlike")
        painter.drawText(bar, align.AlignRight | align.AlignVCenter, "alike ")
        painter.end()
