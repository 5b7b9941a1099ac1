"""Bytes and fidelity, as a small table."""

from qtpy.QtWidgets import QGridLayout, QLabel, QWidget

from napari_splice.compression import FIGURES

_TIPS = (
    "The bytes really written",
    "Raw 8-bit RGB bytes over bytes written",
    "Peak signal-to-noise ratio: higher is closer to the original",
    "Structural similarity: 1 is identical",
)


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
