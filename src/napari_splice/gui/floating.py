"""Controls that float over a canvas."""

import sys

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QWidget

from napari_splice.gui.controls import column

_MARGIN = 6


class Floating(QWidget):
    """Keeps `items` at the top or the bottom left of `canvas` as it is resized."""

    def __init__(
        self, canvas: QWidget, *items: QWidget, top: bool, widest: int = sys.maxsize, inset: int = 0
    ) -> None:
        super().__init__(canvas)
        self._top, self._widest, self._inset = top, widest, inset
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        column(*items, on=self)
        self.layout().setContentsMargins(4, 2, 4, 2)
        self.hide()
        canvas.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Show):
            self._place()
        return super().event(event)

    def _place(self) -> None:
        canvas = self.parentWidget()
        width = min(self._widest, canvas.width() - 2 * _MARGIN)
        height = max(self.heightForWidth(width), self.minimumSizeHint().height())
        gap = _MARGIN + self._inset
        y = gap if self._top else canvas.height() - height - gap
        self.setGeometry(_MARGIN, y, width, height)
        self.raise_()
