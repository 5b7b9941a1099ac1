"""Going through a result: the match that is open, and where the tissue is like the query."""

from qtpy.QtCore import QObject, Signal

from napari_splice.archive import Case, Example, Match, Pair, SearchResult
from napari_splice.embedding import HeatMap
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.search import SearchModel
from napari_splice.gui.models.task import Task
from napari_splice.slide import Box, Slide


class HeatMapModel(QObject):
    """One slide's likeness to a result's query."""

    changed = Signal()

    def __init__(self, archives: ArchiveModel, parent: QObject) -> None:
        super().__init__(parent)
        self.heat_map: HeatMap | None = None
        self.task = Task(self)
        self._archives = archives
        self._subject: Slide | Case | None = None
        self._result: SearchResult | None = None

    def follow(self, subject: Slide | Case | None, result: SearchResult | None) -> None:
        if subject == self._subject and result is self._result:
            return
        self._subject, self._result = subject, result
        self.task.reset()
        self._set(None)
        if (archive := self._archives.archive) and subject is not None and result is not None:
            self.task.stream(
                "Mapping like tissue", lambda p: archive.like_tissue(subject, result, p), self._set
            )

    def _set(self, heat_map: HeatMap | None) -> None:
        if heat_map is not self.heat_map:
            self.heat_map = heat_map
            self.changed.emit()


class MatchesModel(QObject):
    """A match stays open while its search is refined, and closes at any other question."""

    listed = Signal()
    chosen = Signal()
    """Another match, another place in it, or none, is to be shown."""
    mapping_changed = Signal()

    def __init__(self, current: CurrentSlide, archives: ArchiveModel, search: SearchModel) -> None:
        super().__init__(current)
        self.matches: list[Match] = []
        """The nearest, then those that rank lower but vote."""
        self.match: Match | None = None
        self.place = 0
        """Which of the open match's pairs is shown."""
        self.mapping = False
        self.own_heat, self.match_heat = HeatMapModel(archives, self), HeatMapModel(archives, self)
        self._current, self._archives, self._search = current, archives, search
        self._asked: object = None
        self._last_position = 0
        search.changed.connect(self._follow_search)
        self.own_heat.task.cancelled.connect(self._stop_mapping)
        self.match_heat.task.cancelled.connect(self._stop_mapping)

    @property
    def pair(self) -> Pair | None:
        return self.match.pairs[self.place] if self.match else None

    @property
    def position(self) -> int | None:
        """That of the open match, if it is among the matches."""
        cases = [match.case for match in self.matches]
        return cases.index(self.match.case) if self.match and self.match.case in cases else None

    @property
    def can_map(self) -> bool:
        question = self._search.question
        return question is not None and question.region is not None

    def pair_of(self, match: Match) -> Pair:
        """The place that stands for a match: the open one, or else its best."""
        return match.pairs[self.place if match is self.match else 0]

    def choose(self, match: Match | None, place: int = 0) -> None:
        self.match, self.place = match, place
        self._last_position = self.position or 0
        self.chosen.emit()
        self._map()

    def step(self, by: int) -> None:
        """Open the next match (1) or the previous (-1); with none open, the first."""
        position = 0 if self.position is None else self.position + by
        if 0 <= position < len(self.matches):
            self.choose(self.matches[position])

    def next_place(self) -> None:
        if self.match is not None:
            self.choose(self.match, (self.place + 1) % len(self.match.pairs))

    def mark(self, match: Match | None, like: bool) -> None:
        """Marking a match again in the same way takes the mark back."""
        if match is None or match.example is None or self._search.question is None:
            return
        example = match.example
        if example.region is not None:
            example = Example(self.pair_of(match).match_box, example.case_id)
        again = self._search.question.mark_of(match.case.id) == like
        self._search.mark(example, None if again else like)

    def map_like_tissue(self, wanted: bool) -> None:
        self.mapping = wanted
        self._map()
        self.mapping_changed.emit()

    def _stop_mapping(self) -> None:
        self.map_like_tissue(False)

    def _map(self) -> None:
        result = self._search.result
        if not (self.mapping and self.can_map and result and result.complete):
            result = None
        self.own_heat.follow(self._current.slide, result)
        self.match_heat.follow(self.match.case if self.match else None, result)

    def _follow_search(self) -> None:
        search, before = self._search, self._asked
        self._asked = id(search.history), search.question and [search.question.region]
        result = search.result
        self.matches = result.matches + result.further_voters if result else []
        self.listed.emit()
        # The pane's title states a diagnosis, which may have been corrected or removed.
        if self.match and (self._asked != before or self.match.case not in self._archives.cases):
            self.choose(None)
        elif self.match and result and result.complete:
            self._reopen(self.match.pairs[self.place].match_box)
        self._map()

    def _reopen(self, box: Box) -> None:
        """The same place of the same case in a new result, or else what has taken its position."""
        position = self._last_position if self.position is None else self.position
        match = self.matches[: position + 1][-1] if self.matches else None
        boxes = [pair.match_box for pair in match.pairs] if match else []
        self.choose(match, boxes.index(box) if box in boxes else 0)
