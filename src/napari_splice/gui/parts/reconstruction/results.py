"""What came of a region: its figures, a detail at each quality, and the evidence."""

from functools import cache

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QGridLayout, QLabel, QToolButton, QWidget

from napari_splice.compression import FIGURES
from napari_splice.errors import ModelError
from napari_splice.evaluation.survival import supported_ratios
from napari_splice.gui.models.reconstruction import ROW, ReconstructionModel
from napari_splice.gui.widgets.controls import ACCENT, WARNING_STYLE, Text, literal, pixmap
from napari_splice.vae import Pixels

_SIDE = 72
_COLUMNS = 4
_MARKS = {True: "✓", False: "⚠", None: "?"}
_TIPS = (
    "The bytes really written",
    "Raw 8-bit RGB bytes over bytes written",
    "Peak signal-to-noise ratio: higher is closer to the original",
    "Structural similarity: 1 is identical",
)


class RatioRow(QWidget):
    """A detail of the region, original first. A click chooses that quality."""

    def __init__(self, model: ReconstructionModel, last: QWidget) -> None:
        super().__init__()
        self._model = model
        self.original = _Picture()
        self.pictures = {ratio: _Picture() for ratio in ROW}
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        for place, picture in enumerate([self.original, *self.pictures.values(), last]):
            grid.addWidget(picture, *divmod(place, _COLUMNS))
        for ratio, picture in self.pictures.items():
            picture.clicked.connect(lambda _=False, ratio=ratio: model.set_ratio(ratio))
        model.row_changed.connect(self._fill)
        model.changed.connect(self._mark_chosen)
        self._fill()

    def _fill(self) -> None:
        row, detail = self._model.row, self._model.detail
        self.original.display(self._model.source, None)
        for ratio, picture in self.pictures.items():
            caption = f"{ratio}:1" if ratio else "Default"
            if detail is None or (result := row.get(ratio)) is None:
                picture.display(caption, None)
                continue
            at, figures = detail.within(result.box), result.figures()
            self.original.display(self._model.source, result.original[at])
            picture.display(caption, result.pixels[at], f"{figures[1]}, {figures[2]}")

    def _mark_chosen(self) -> None:
        for ratio, picture in self.pictures.items():
            picture.mark(ratio == self._model.ratio)


class _Picture(QToolButton):
    def __init__(self) -> None:
        super().__init__()
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        self.setIconSize(QSize(_SIDE, _SIDE))
        self.mark(False)

    def mark(self, chosen: bool) -> None:
        colour = ACCENT if chosen else "transparent"
        self.setStyleSheet(f"QToolButton {{ border: 1px solid {colour}; padding: 0; }}")

    def display(self, caption: str, rgb: Pixels | None, tip: str = "") -> None:
        if rgb is None:
            picture = QPixmap(self.iconSize())
            picture.fill(Qt.GlobalColor.transparent)
        else:
            picture = pixmap(rgb, _SIDE)
        self.setText(caption)
        self.setToolTip(tip)
        self.setIcon(QIcon(picture))


class Figures(QWidget):
    """A line of figures for each codec."""

    def __init__(self) -> None:
        super().__init__()
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(1)
        self._cells = [[QLabel() for _ in range(len(FIGURES) + 1)] for _ in range(3)]
        for line, cells in enumerate(self._cells):
            for place, cell in enumerate(cells):
                grid.addWidget(cell, line, place)
                grid.setColumnStretch(place, 1)
        for cell, heading, tip in zip(self._cells[0][1:], FIGURES, _TIPS, strict=True):
            cell.setText(heading)
            cell.setToolTip(tip)
            cell.setStyleSheet("QLabel { font-weight: bold; }")

    def fill(self, line: int, name: str, figures: tuple[str, ...] | None) -> None:
        for cell, text in zip(self._cells[line], (name, *(figures or "–" * 4)), strict=True):
            cell.setText(text)
            cell.setVisible(bool(name))


class Evidence(Text):
    """Whether validations support the chosen quality."""

    def __init__(self) -> None:
        super().__init__()
        self.read = cache(supported_ratios)

    def judge(self, weights: str | None, ratio: float | None) -> None:
        try:
            support = self.read(weights)
        except ModelError:  # The compression says so.
            self.setText("")
            return
        supported, sentence = support.verdict(ratio)
        self.restyle("" if supported else WARNING_STYLE)
        self.setText(f"{_MARKS[supported]} {sentence}")
        self.setToolTip(literal(support.details if support.studies else ""))
