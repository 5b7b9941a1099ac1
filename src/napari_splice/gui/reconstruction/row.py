"""The paper's row of five ratios."""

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
    """The middle of the region pixel for pixel, original first. A click chooses that ratio."""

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
        self.original.display("Original", next((r.original for r in row.values()), None))
        for ratio, picture in self.pictures.items():
            if (result := row.get(ratio)) is None:
                picture.display(f"{ratio}:1", None)
            else:
                picture.display(f"{ratio}:1 · {result.psnr:.1f} dB", result.pixels)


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
            top, left = (max(0, (length - _SIDE) // 2) for length in rgb.shape[:2])
            picture = pixmap(rgb[top : top + _SIDE, left : left + _SIDE])
        self.setText(caption)
        self.setIcon(QIcon(picture))
