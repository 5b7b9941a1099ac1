"""Text, buttons, lists and their layout."""

import html
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtGui import QColor, QImage, QPalette, QPixmap
from qtpy.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QCompleter,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QSpinBox,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible, QLabeledSlider

# Readable on both of napari's themes.
WARNING_STYLE = "background: #ffe9a8; color: #3d2c00; border-radius: 3px; padding: 4px;"
SMALL_STYLE = "font-size: 8pt;"
ACCENT = "#00b8d9"
_WIDEST_COLUMN = 190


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


def literal(text: str) -> str:
    """Markup that shows `text` as it is, for a tooltip or a caption where Qt guesses at HTML."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def button(text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    control = QPushButton(text, autoDefault=False)  # Else Enter in a dialog's field clicks it.
    control.setToolTip(literal(tip))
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


def show_number(control: QSpinBox | QLabeledSlider, number: int) -> None:
    """Follow a model without a signal, and without disturbing the user's typing."""
    if number != control.value():
        with QSignalBlocker(control):
            control.setValue(number)


def complete(field: QLineEdit, values: Sequence[str]) -> None:
    """Offer those of `values` that contain what is typed."""
    completer = QCompleter(values, field)
    completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
    completer.setFilterMode(Qt.MatchFlag.MatchContains)
    field.setCompleter(completer)


def narrow_list() -> QComboBox:
    """A list whose long entries do not widen the dock."""
    control = QComboBox()
    control.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return control


def row(*items: QWidget | str, grow: QWidget | None = None) -> QWidget:
    """Controls side by side. A string is a caption. `grow`, or else all, take the spare width."""
    box = QWidget()
    layout = _tight(QHBoxLayout(box))
    for item in items:
        if isinstance(item, str):
            layout.addWidget(QLabel(item))
        else:
            layout.addWidget(item, int(grow in (None, item)))
    return box


def column(*items: QWidget, on: QWidget | None = None, grow: QWidget | None = None) -> QWidget:
    """Controls one above another, laid out `on` a widget or a new one. `grow` takes spare room."""
    box = on or QWidget()
    layout = _tight(QVBoxLayout(box))
    for item in items:
        layout.addWidget(item, 100 if item is grow else 0)
    layout.addStretch(1 if grow else 0)
    return box


class Fold(QCollapsible):
    """Settings that most users never need."""

    def __init__(self, title: str, *items: QWidget) -> None:
        super().__init__(title)
        # superqt draws its arrows once, so they get a grey that suits both themes.
        palette = self.toggleButton().palette()
        palette.setColor(QPalette.ColorRole.WindowText, QColor("grey"))
        self.toggleButton().setPalette(palette)
        self.setCollapsedIcon("▶")
        self.setExpandedIcon("▼")
        self.toggleButton().setStyleSheet("text-align: left; background: transparent;")
        self.setDuration(0)
        _tight(self.layout())
        _tight(self.content().layout())
        for item in items:
            self.addWidget(item)


class TextTable(QTableWidget):
    """Rows that can be read and selected, but not edited."""

    def __init__(self) -> None:
        super().__init__(wordWrap=False)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.verticalHeader().setDefaultSectionSize(26)
        self.verticalHeader().hide()
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)

    def fill(self, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        self.clear()
        self.setColumnCount(len(columns))
        self.setRowCount(len(rows))
        self.setHorizontalHeaderLabels(list(columns))
        for down, cells in enumerate(rows):
            for across, cell in enumerate(cells):
                self.setItem(down, across, item := QTableWidgetItem(str(cell)))
                item.setToolTip(literal(str(cell)))
        self.resizeColumnsToContents()
        for across in range(len(columns)):
            self.setColumnWidth(across, min(self.columnWidth(across), _WIDEST_COLUMN))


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
