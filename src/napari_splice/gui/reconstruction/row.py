"""The paper's row of five ratios."""

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QGridLayout, QToolButton, QWidget

from napari_splice.compression import RATIOS
from napari_splice.gui.controls import pixmap
from napari_splice.gui.reconstruction.model import ReconstructionModel
from napari_splice.vae import Pixels

_SIDE = 100
_COLUMNS = 3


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
