"""What came of a region: its figures, the paper's row of five ratios, and the evidence."""

from functools import cache

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QGridLayout, QLabel, QToolButton, QWidget

from napari_splice.compression import FIGURES, RATIOS
from napari_splice.errors import ModelError
from napari_splice.evaluation.survival import supported_ratios
from napari_splice.gui.models.reconstruction import ReconstructionModel
from napari_splice.gui.widgets.controls import SMALL_STYLE, WARNING_STYLE, Text, literal, pixmap
from napari_splice.vae import Pixels

_SIDE = 100
_COLUMNS = 3
_TIPS = (
    "The bytes really written",
    "Raw 8-bit RGB bytes over bytes written",
    "Peak signal-to-noise ratio: higher is closer to the original",
    "Structural similarity: 1 is identical",
)


class RatioRow(QWidget):
    """A detail of the region pixel for pixel, original first. A click chooses that ratio."""

    def __init__(self, model: ReconstructionModel) -> None:
        super().__init__()
        self._model = model
        self.original = _Picture()
        self.pictures = {ratio: _Picture() for ratio in RATIOS}
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        for place, picture in enumerate([self.original, *self.pictures.values()]):
            grid.addWidget(picture, *divmod(place, _COLUMNS))
        for ratio, picture in self.pictures.items():
            picture.clicked.connect(lambda _=False, ratio=ratio: model.set_ratio(ratio))
        model.row_changed.connect(self._fill)
        self._fill()

    def _fill(self) -> None:
        row = self._model.row
        original = next((result.original for result in row.values()), None)
        detail = np.s_[:, :] if original is None else _busy_detail(original)
        self.original.display(self._model.source, None if original is None else original[detail])
        for ratio, picture in self.pictures.items():
            if (result := row.get(ratio)) is None:
                picture.display(f"{ratio}:1", None)
            else:
                picture.display(f"{ratio}:1 · {result.psnr:.1f} dB", result.pixels[detail])


def _busy_detail(rgb: Pixels) -> tuple[slice, slice]:
    """Of squares all over the region, the one with most detail: not glass or plain stroma."""
    tops, lefts = ([max(0, side - _SIDE) * n // 8 for n in range(1, 8)] for side in rgb.shape[:2])
    squares = [np.s_[top : top + _SIDE, left : left + _SIDE] for top in tops for left in lefts]
    green = rgb[..., 1]
    return max(squares, key=lambda at: float(np.abs(np.diff(green[at].astype(int))).mean()))


class _Picture(QToolButton):
    def __init__(self) -> None:
        super().__init__()
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        self.setIconSize(QSize(_SIDE, _SIDE))
        self.setStyleSheet("QToolButton { border: none; padding: 0; }")

    def display(self, caption: str, rgb: Pixels | None) -> None:
        if rgb is None:
            picture = QPixmap(self.iconSize())
            picture.fill(Qt.GlobalColor.transparent)
        else:
            picture = pixmap(rgb)
        self.setText(caption)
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
    """Whether validations support the chosen ratio."""

    def __init__(self) -> None:
        super().__init__()
        self.read = cache(supported_ratios)

    def judge(self, weights: str | None, ratio: float) -> None:
        try:
            support = self.read(weights)
        except ModelError:  # The compression says so.
            self.setText("")
            return
        self.restyle(SMALL_STYLE if ratio <= support.highest else SMALL_STYLE + WARNING_STYLE)
        self.setText(support.summary)
        self.setToolTip(literal(support.details if support.studies else ""))
