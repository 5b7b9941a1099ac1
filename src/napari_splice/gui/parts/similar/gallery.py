"""The matches under the canvas: the query's tissue, and beside it a card for each patient."""

from functools import partial

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QFrame, QHBoxLayout, QScrollArea, QWidget

from napari_splice.annotation.measuring import length_in_words
from napari_splice.archive import Match
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.marks import Mark
from napari_splice.gui.models.matches import MatchesModel
from napari_splice.gui.models.pictures import PictureModel, Shot
from napari_splice.gui.models.search import SearchModel
from napari_splice.gui.models.task import timer
from napari_splice.gui.parts.similar.cards import PICTURE, Card, MatchCard
from napari_splice.gui.parts.similar.scenes import (
    Fields,
    Scene,
    outlined,
    stored_overview,
    stored_tissue,
)
from napari_splice.gui.widgets.controls import Text
from napari_splice.slide import Box

_SCROLL_BAR = 12
_STYLE = f"""
QScrollArea {{ padding: 0; }}
QScrollBar:horizontal {{ height: {_SCROLL_BAR}px; margin: 0; border: none; }}
QScrollBar::add-line:horizontal, QScrollBar::sub-line:horizontal,
QScrollBar::left-arrow, QScrollBar::right-arrow {{ width: 0; }}
"""
_PATIENCE = 700  # Milliseconds, after which a stored picture stands in for one that is being read.


class _Row(QScrollArea):
    """An ordinary wheel scrolls it sideways."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True, focusPolicy=Qt.FocusPolicy.NoFocus)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setStyleSheet(_STYLE)
        self.setWidget(QWidget())
        self.items = QHBoxLayout(self.widget())
        self.items.setContentsMargins(0, 0, 0, 0)
        self.items.setSpacing(0)
        self.items.setAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop)

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn = event.pixelDelta() if not event.pixelDelta().isNull() else event.angleDelta()
        bar = self.horizontalScrollBar()
        bar.setValue(bar.value() - max(turn.x(), turn.y(), key=abs))


class Gallery(QWidget):
    """While a search is made again, its last cards stay, dimmed, so that nothing jumps."""

    def __init__(
        self, canvas: Canvas, search: SearchModel, matches: MatchesModel, pictures: PictureModel
    ) -> None:
        super().__init__()
        self._canvas, self._search, self._matches, self._pictures = (
            canvas,
            search,
            matches,
            pictures,
        )
        self.own, self.row, self.message = Card(), _Row(), Text()
        self._cards: list[MatchCard] = []
        self._pointed: Match | None = None
        self._history: object = None
        self._mpp = 1.0  # The listed result's. Panes close before it hears of another slide.
        self._was_shown = False
        self._waiting = timer(self, _PATIENCE, self._show_pictures)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.own.setToolTip(
            "What you searched with, at the scale of the matches. Click to go there."
        )
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 2, 0, 0)
        layout.setSpacing(10)
        layout.addWidget(self.own, 0, Qt.AlignmentFlag.AlignTop)
        layout.addWidget(self.row, 1)
        layout.addWidget(self.message, 1)
        canvas.strip.add("Matches", self, "Show or hide the matches")
        self.own.clicked.connect(self._go_to_query)
        search.requested.connect(self._present)
        search.task.changed.connect(self._show_progress)
        matches.listed.connect(self._fill)
        matches.chosen.connect(self._show_choice)
        pictures.arrived.connect(self._show_pictures)
        self._fill()

    def sizeHint(self) -> QSize:
        return self.own.size() + QSize(0, _SCROLL_BAR + 4)

    @property
    def cards(self) -> list[MatchCard]:
        return [card for card in self._cards if card.match is not None]

    def _present(self) -> None:
        if self._search.question is not None:
            self._canvas.strip.present(self)
            self.row.horizontalScrollBar().setValue(0)

    def _offer(self) -> None:
        """It leaves with its slide and comes back with it, unless the strip has another use."""
        strip, asked = self._canvas.strip, self._search.question is not None
        if not asked:
            self._was_shown |= strip.current is self
        elif self._was_shown:
            self._was_shown = False
            if strip.current is None:
                strip.present(self)
        strip.offer(self, asked)

    def _fill(self) -> None:
        search, matches = self._search, self._matches.matches
        same_slide, self._history = self._history is search.history, search.history
        if (slide := self._canvas.current.slide) is not None and slide.mpp is not None:
            self._mpp = slide.mpp
        self._offer()
        self._pointed = None
        if search.result is not None or not (same_slide and search.task.running):
            while len(self._cards) < len(matches):
                self._add_card()
            for position, card in enumerate(self._cards):
                card.match = matches[position] if position < len(matches) else None
                card.setVisible(card.match is not None)
            self._waiting.start()
            self._show_choice()
        self._show_progress()

    def _add_card(self) -> None:
        card = MatchCard()
        card.clicked.connect(partial(self._choose, card))
        card.pointed.connect(partial(self._point, card))
        card.marked.connect(lambda like: self._matches.mark(card.match, like))
        self.row.items.addWidget(card)
        self._cards.append(card)

    def _show_progress(self) -> None:
        search = self._search
        if search.result is None and not search.task.running:
            for card in self.cards:
                card.match = None
                card.hide()
        if self.cards:
            words = ""
        elif search.task.running:
            words = "Searching…"
        elif search.result is not None:
            words = "No other case is left to compare with."
        else:
            words = search.task.error or "The search was stopped."
        self.message.setText(words)
        for part in (self.own, self.row):
            part.setVisible(not words)
            part.setEnabled(search.result is not None)

    def _choose(self, card: MatchCard) -> None:
        """A click on the open match goes on to its next place."""
        if card.match is self._matches.match:
            self._matches.next_place()
        else:
            self._matches.choose(card.match)
        self._canvas.widget.setFocus()

    def _point(self, card: MatchCard) -> None:
        if self._search.result is not None:
            self._pointed = card.match
            self._show_own()

    def _show_choice(self) -> None:
        question, result, self._pointed = self._search.question, self._search.result, None
        if question is None or result is None:
            return
        for position, card in enumerate(self.cards):
            assert card.match is not None
            is_open = position == self._matches.position
            card.show_state(is_open, question.mark_of(card.match.case.id))
            if is_open:
                self.row.ensureWidgetVisible(card, PICTURE.width() // 2, 0)
        if result.complete:
            shots = [shot for match in self._matches.matches for shot in self._shots(match)]
            self._pictures.read("gallery", shots)
        self._show_pictures()

    def _shots(self, match: Match) -> tuple[Shot, Shot]:
        fields = Fields.of(self._matches.pair_of(match), self._mpp, match.case.mpp, PICTURE)
        width = round(PICTURE.width() * self.devicePixelRatioF())
        return Shot(None, fields.own, width), Shot(match.case, fields.match, width)

    def _show_pictures(self) -> None:
        if (result := self._search.result) is None:
            return
        for rank, card in enumerate(self.cards, 1):
            assert card.match is not None
            pair, shot = self._matches.pair_of(card.match), self._shots(card.match)[1]
            pixels, problem = self._pictures.picture(shot), self._pictures.problem(shot)
            card.scene = card.inset = None
            if pixels is not None:
                card.scene = Scene(pixels, shot.box, outlined(pair.match_box, shot.box))
            elif problem or pair.patch_box == pair.match_box or not self._waiting.isActive():
                card.scene, overview = stored_tissue(pair), stored_overview(card.match, pair)
                if overview and overview.box == pair.patch_box:
                    card.scene = overview
                elif problem:
                    card.inset = overview
            ranked = rank if rank <= len(result.matches) else None
            card.fill(card.match, ranked, result.column, problem)
        self._show_own()

    def _own_match(self) -> Match | None:
        """The match whose counterpart is shown: each may have matched another part of the slide."""
        matches = self._matches
        return self._pointed or next(iter(matches.matches[matches.position or 0 :]), None)

    def _show_own(self) -> None:
        match, card = self._own_match(), self.own
        if match is None:
            return
        pair, shot = self._matches.pair_of(match), self._shots(match)[0]
        region = self._search.question.region if self._search.question else None
        if (pixels := self._pictures.picture(shot)) is not None:
            if region is None or isinstance(region, Box):
                marks = outlined(pair.query_box, shot.box)
            else:
                marks = [Mark(region)]
            card.scene = Scene(pixels, shot.box, marks)
        else:
            card.scene = Scene(pair.query_thumbnail, pair.query_box) if region is None else None
        card.title = "Your slide"
        card.caption = f"{length_in_words(shot.box.width * self._mpp, 'µm')} across"
        card.update()

    def _go_to_query(self) -> None:
        if (match := self._own_match()) is not None:
            self._canvas.main.go_to(self._shots(match)[0].box)
