"""Small controls that every part uses. All of them show users' text as plain text."""

import html
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QObject, QSignalBlocker, Qt, QTimer, Signal
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSizePolicy,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

# Readable on both of napari's themes.
WARNING_STYLE = "background: #ffe9a8; color: #3d2c00; border-radius: 3px; padding: 4px;"
SMALL_STYLE = "font-size: 8pt;"
ACCENT = "#00b8d9"


class Text(QLabel):
    """Wrapped plain text that takes no room while it is empty."""

    def __init__(self, text: str = "", style: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.restyle(style)
        # A long file name must not widen the dock.
        policy = self.sizePolicy()
        policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
        self.setSizePolicy(policy)
        super().setText(text)
        if not text:
            self.hide()

    def restyle(self, style: str) -> None:
        self.setStyleSheet(f"QLabel {{ {style} }}")

    def setText(self, text: str) -> None:
        super().setText(text)
        self.setVisible(bool(text))


class Bold(Text):
    def __init__(self, text: str = "") -> None:
        super().__init__(text, "font-weight: bold;")


def plain_tip(text: str) -> str:
    """A tooltip that shows `text` literally: Qt would otherwise guess that it is HTML."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def button(text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    control = QPushButton(text)
    control.setToolTip(plain_tip(tip))
    control.clicked.connect(lambda: action())
    return control


def toggle(text: str, action: Callable[[bool], object], tip: str = "") -> QPushButton:
    """A button that stays down. `action` hears of the user's clicks only."""
    control = button(text, lambda: action(control.isChecked()), tip)
    control.setCheckable(True)
    return control


def choice(
    options: Mapping[str, object], chosen: object, action: Callable[[], object]
) -> QComboBox:
    """A list of texts, each with its `currentData()`. `action` hears of the user's choices only."""
    control = QComboBox()
    for text, value in options.items():
        control.addItem(text, value)
    show_choice(control, chosen)
    control.activated.connect(lambda: action())
    return control


def show_choice(control: QComboBox, chosen: object) -> None:
    """Show the entry whose data is `chosen`, or else the first."""
    control.setCurrentIndex(max(0, control.findData(chosen)))


def show_number(control: QSpinBox, number: int) -> None:
    """Follow a model without a signal, and without disturbing the user's typing."""
    if number != control.value():
        with QSignalBlocker(control):
            control.setValue(number)


def narrow_list(*, editable: bool = False) -> QComboBox:
    """A list whose long entries do not widen the dock."""
    control = QComboBox(editable=editable)
    control.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return control


def timer(owner: QObject, milliseconds: int, action: Callable[[], object]) -> QTimer:
    """Calls `action` once, that long after its last `start()`, unless `owner` is gone."""
    clock = QTimer(owner)
    clock.setSingleShot(True)
    clock.setInterval(milliseconds)
    clock.timeout.connect(action)
    return clock


def row(*items: QWidget | str) -> QWidget:
    """Controls side by side. A string is a caption, and the rest share the spare width."""
    box = QWidget()
    layout = _tight(QHBoxLayout(box))
    for item in items:
        if isinstance(item, str):
            layout.addWidget(QLabel(item))
        else:
            layout.addWidget(item, 1)
    return box


def column(*items: QWidget, on: QWidget | None = None, grow: QWidget | None = None) -> QWidget:
    """Controls one above another, laid out `on` a widget or a new one. `grow` takes spare room."""
    box = on or QWidget()
    layout = _tight(QVBoxLayout(box))
    for item in items:
        layout.addWidget(item, 100 if item is grow else 0)
    layout.addStretch(1 if grow else 0)
    return box


class Fold(QWidget):
    """Settings that most users never need."""

    toggled = Signal(bool)

    def __init__(self, title: str, *items: QWidget) -> None:
        super().__init__()
        self._title, self._content = title, column(*items)
        self._content.hide()
        self.heading = toggle(f"▸ {title}", self._unfold)
        self.heading.setStyleSheet("QPushButton { text-align: left; background: transparent; }")
        column(self.heading, self._content, on=self)

    def _unfold(self, opened: bool) -> None:
        self._content.setVisible(opened)
        self.heading.setText(f"{'▾' if opened else '▸'} {self._title}")
        self.toggled.emit(opened)


def _tight(layout: QBoxLayout) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    return layout


def pixmap(rgb: NDArray[np.uint8], side: int | None = None) -> QPixmap:
    """An RGB array as a pixmap, fitted into a square of `side` px if that is given."""
    pixels = np.ascontiguousarray(rgb)
    height, width = pixels.shape[:2]
    image = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()
    if side is not None:
        smooth = Qt.TransformationMode.SmoothTransformation
        image = image.scaled(side, side, Qt.AspectRatioMode.KeepAspectRatio, smooth)
    return QPixmap.fromImage(image)
