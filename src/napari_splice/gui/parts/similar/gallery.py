"""The matches as cards."""

from functools import partial

from qtpy.QtCore import QSize, Qt, Signal
from qtpy.QtGui import QColor, QIcon, QMouseEvent, QPainter, QPen, QPixmap
from qtpy.QtWidgets import QFrame, QLabel, QPushButton, QWidget

from napari_splice.archive import Case, Match, Pair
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

_SIDES = (110, 76, 50)  # Of a thumbnail, on a card with one, two or three pairs.
_STYLE = f"""
Card {{ border: 1px solid rgba(128, 128, 128, 110); border-radius: 4px; }}
Card:hover, Card[chosen="true"] {{ border-color: {ACCENT}; }}
Card QPushButton {{ padding: 1px; }}
"""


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

    def fill(self, rank: str, match: Match) -> None:
        self.match, case = match, match.case
        self.diagnosis.setText(f"{rank} {diagnosis_of(case)}")
        self.votes.setVisible(match.votes)
        known = {"patient": case.patient, "site": case.site, "lab": case.lab, **case.extra}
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

    def show_matches(self, matches: list[Match], ranked: int) -> None:
        """The first `ranked` are the nearest. The rest rank lower, and are shown as they vote."""
        while len(self._cards) < len(matches):
            card = Card()
            card.chosen.connect(self.chosen)
            self.layout().insertWidget(len(self._cards), card)
            self._cards.append(card)
        for position, card in enumerate(self._cards):
            if position < len(matches):
                card.fill(
                    f"{position + 1}." if position < ranked else "Further down:", matches[position]
                )
            card.setVisible(position < len(matches))

    def mark(self, case: Case | None) -> None:
        """Frame the card of the case that is open beside the query."""
        for card in self.cards:
            card.mark(card.match is not None and card.match.case == case)
