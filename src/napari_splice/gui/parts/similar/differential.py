"""The differential, as bars."""

from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from napari_splice.archive import SearchResult
from napari_splice.gui.widgets.controls import ACCENT, literal
from napari_splice.search import Candidate
from napari_splice.words import counted

_ABOUT_BARS = (
    "The bars allow for how common each diagnosis is in the archive. They are not probabilities."
)


class Differential(QWidget):
    """A bar for each candidate. Only a vote is coloured; what only far cases suggest is pale."""

    def __init__(self) -> None:
        super().__init__()
        self.candidates: list[Candidate] = []
        self._vote: str | None = None
        self.hide()

    def fill(self, result: SearchResult | None) -> None:
        self.candidates, self._vote = (result.differential, result.vote) if result else ([], None)
        lines = [
            f"{c.value}: the archive has {counted(c.in_archive, 'patient')} with this, "
            f"and {c.patients or 'none'} of them {'are' if c.patients > 1 else 'is'} close."
            for c in self.candidates
        ]
        self.setToolTip(literal("\n".join([*lines, _ABOUT_BARS])))
        self.setAccessibleName(" ".join(lines))
        self.setFixedHeight(len(lines) * (self.fontMetrics().height() + 8))
        self.setVisible(bool(lines))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, metrics = QPainter(self), self.fontMetrics()
        for place, candidate in enumerate(self.candidates):
            line = QRect(0, place * (metrics.height() + 8), self.width(), metrics.height() + 6)
            colour = QColor(ACCENT if candidate.value == self._vote else "grey")
            colour.setAlpha(120 if candidate.patients else 45)
            painter.fillRect(line, QColor(128, 128, 128, 25))
            painter.fillRect(
                line.adjusted(0, 0, -round((1 - candidate.share) * line.width()), 0), colour
            )
            line.adjust(4, 3, -4, 0)
            room = line.width() - metrics.horizontalAdvance(f"  {_backing(candidate)}")
            name = metrics.elidedText(candidate.value, Qt.TextElideMode.ElideRight, room)
            painter.drawText(line, Qt.AlignmentFlag.AlignLeft, name)
            painter.drawText(line, Qt.AlignmentFlag.AlignRight, _backing(candidate))
        painter.end()


def _backing(candidate: Candidate) -> str:
    return counted(candidate.patients, "patient") if candidate.patients else "none close"
