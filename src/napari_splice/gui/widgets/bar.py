"""A row of small controls, as above the canvas."""

from bisect import bisect
from collections.abc import Callable

from qtpy.QtCore import QEvent, Qt
from qtpy.QtGui import QPainter, QPaintEvent
from qtpy.QtWidgets import QHBoxLayout, QLabel, QSizePolicy, QToolButton, QWidget

from napari_splice.gui.widgets.controls import ACCENT, literal

_STYLE = f"""
QToolButton {{
    padding: 3px 4px; border: none; border-radius: 3px; background: rgba(128, 128, 128, 45);
}}
QToolButton:hover {{ background: rgba(128, 128, 128, 90); }}
QToolButton:checked {{ background: {ACCENT}; color: black; }}
QToolButton:disabled {{ color: grey; }}
QToolButton::menu-indicator {{ image: none; }}
"""
RIGHT_HALF = 100
"""Controls of this order and above keep to the right."""


class Bar(QWidget):
    def __init__(self, middle: QWidget | None = None) -> None:
        """`middle` takes the room between the halves."""
        super().__init__()
        self.setStyleSheet(_STYLE)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(middle or QWidget(), 1)
        self._orders = [RIGHT_HALF - 0.5]

    def add(self, control: QWidget, order: int) -> None:
        position = bisect(self._orders, order)
        self._orders.insert(position, order)
        control.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # The keys stay with the slide.
        self.layout().insertWidget(position, control)


class Title(QLabel):
    """Plain text on one line, cut short if it must be. Without any, it shows its `fallback`."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.fallback = ""
        self.setStyleSheet("QLabel { font-weight: bold; }")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)

    @property
    def shown(self) -> str:
        return self.text() or self.fallback

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip:
            self.setToolTip(literal(self.shown))
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        line, room = " · ".join(self.shown.splitlines()), self.rect().adjusted(4, 0, 0, 0)
        # Slides of one case differ in the ends of their names.
        cut = Qt.TextElideMode.ElideRight if self.text() else Qt.TextElideMode.ElideMiddle
        painter = QPainter(self)
        line = self.fontMetrics().elidedText(line, cut, room.width())
        painter.drawText(room, Qt.AlignmentFlag.AlignVCenter, line)
        painter.end()


def bar_button(
    text: str, action: Callable[[], object], tip: str = "", *, checkable: bool = False
) -> QToolButton:
    control = QToolButton(text=text, checkable=checkable, focusPolicy=Qt.FocusPolicy.NoFocus)
    control.setToolTip(literal(tip))
    control.clicked.connect(lambda: action())
    return control
