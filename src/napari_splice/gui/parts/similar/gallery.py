"""A result at a glance: the differential as bars, and the matches as cards."""

from functools import partial

from qtpy.QtCore import QRect, QSize, Qt, Signal
from qtpy.QtGui import QColor, QIcon, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from qtpy.QtWidgets import QFrame, QLabel, QPushButton, QWidget

from napari_splice.archive import Case, Match, Pair, SearchResult
from napari_splice.gui.models.archive import diagnosis_of, heading
from napari_splice.gui.widgets.controls import (
    ACCENT,
    Bold,
    Text,
    button,
    column,
    literal,
    pixmap,
    row,
)
from napari_splice.search import Candidate
from napari_splice.words import counted

_SIDES = (110, 76, 50)  # Of a thumbnail, on a card with one, two or three pairs.
_ABOUT_BARS = "The bars allow for how common each is in the archive. They are no probabilities."
_STYLE = f"""
Card {{ border: 1px solid rgba(128, 128, 128, 110); border-radius: 4px; }}
Card:hover, Card[chosen="true"] {{ border-color: {ACCENT}; }}
Card QPushButton {{ padding: 1px; }}
"""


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
            f"{c.value}: {_backing(c)}, of {c.in_archive:,} with it in the archive."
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


class Card(QFrame):
    """One match. Cards are refilled, not rebuilt, as a search refines its answer."""

    chosen = Signal(object, object)
    """The match, and the pair of patches at which to open it."""

    def __init__(self) -> None:
        super().__init__()
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.match: Match | None = None
        self.diagnosis, self.details, self.closeness = Bold(), Text(), Text()
        self.votes = QLabel("votes")
        self.votes.setToolTip("This case counts in the vote")
        self.pairs: list[QPushButton] = []
        for position in range(len(_SIDES)):
            pair = button(
                "", partial(self._choose, position), "Yours on the left. Click to compare"
            )
            self.pairs.append(pair)
        title, pairs = row(self.diagnosis, self.votes, grow=self.diagnosis), row(*self.pairs)
        pairs.layout().setSpacing(8)
        pairs.layout().addStretch(1)
        column(title, self.details, self.closeness, pairs, on=self)
        self.layout().setContentsMargins(3, 1, 3, 3)
        self.layout().setSpacing(0)

    def fill(self, rank: str, match: Match, voted: str) -> None:
        self.match, case = match, match.case
        self.diagnosis.setText(f"{rank} {diagnosis_of(case)}")
        self.votes.setVisible(match.votes)
        known = {"patient": case.patient, "site": case.site, "lab": case.lab, **case.extra}
        known = {voted: known.pop(voted, None), **known}  # What is voted on comes first.
        facts = [f"{heading(name).lower()} {value}" for name, value in known.items() if value]
        self.details.setText(" · ".join([case.name, *facts[:4]]))
        self.closeness.setText(f"Distance {match.distance:.3g}: {match.closeness}")
        self.setToolTip(literal("\n".join([case.location, *facts])))
        side = _SIDES[min(len(match.pairs), len(_SIDES)) - 1]
        for position, control in enumerate(self.pairs):
            control.setVisible(position < len(match.pairs))
            if position < len(match.pairs):
                picture = _joined(match.pairs[position], side)
                control.setIcon(QIcon(picture))
                control.setIconSize(picture.size())
                control.setFixedSize(picture.size() + QSize(3, 3))

    def mark(self, chosen: bool) -> None:
        self.setProperty("chosen", chosen)
        self.style().polish(self)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._choose(0)

    def _choose(self, position: int) -> None:
        if self.match is not None:
            self.chosen.emit(self.match, self.match.pairs[position])


def _joined(pair: Pair, side: int) -> QPixmap:
    """The query's patch and the match's. If only a part of the latter matched, that is boxed."""
    ours, theirs = pixmap(pair.query_thumbnail, side), pixmap(pair.match_thumbnail, side)
    picture = QPixmap(ours.width() + 1 + theirs.width(), max(ours.height(), theirs.height()))
    picture.fill(Qt.GlobalColor.transparent)
    painter = QPainter(picture)
    painter.drawPixmap(0, 0, ours)
    painter.translate(ours.width() + 1, 0)
    painter.drawPixmap(0, 0, theirs)
    patch, part = pair.patch_box, pair.match_box
    if part != patch:
        scale = theirs.width() / patch.width
        within = (part.x - patch.x, part.y - patch.y, part.width, part.height)
        painter.setPen(QPen(QColor(ACCENT), 2))
        painter.drawRect(*(round(value * scale) for value in within))
    painter.end()
    return picture


class Gallery(QWidget):
    chosen = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self.setStyleSheet(_STYLE)
        self._cards: list[Card] = []
        column(on=self)

    @property
    def cards(self) -> list[Card]:
        return [card for card in self._cards if not card.isHidden()]

    def fill(self, result: SearchResult | None) -> None:
        """The nearest matches, then those that rank lower but vote."""
        matches = result.matches + result.further_voters if result else []
        while len(self._cards) < len(matches):
            card = Card()
            card.chosen.connect(self.chosen)
            self.layout().insertWidget(len(self._cards), card)
            self._cards.append(card)
        for position, card in enumerate(self._cards):
            if result and position < len(matches):
                rank = f"{position + 1}." if position < len(result.matches) else "Further down:"
                card.fill(rank, matches[position], result.column)
            card.setVisible(position < len(matches))

    def mark(self, case: Case | None) -> None:
        """Frame the card of the case that is open beside the query."""
        for card in self.cards:
            card.mark(card.match is not None and card.match.case == case)
