"""The searches made with each slide, the one that is shown, and its result."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from qtpy.QtCore import QObject, Signal

from napari_splice.archive import Archive, Example, Query, SearchResult
from napari_splice.embedding.regions import Region, frozen_region
from napari_splice.errors import SpliceError
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.search_history import History, Question
from napari_splice.gui.models.task import Task
from napari_splice.progress import Progress
from napari_splice.slide import Slide

USUAL_OPTIONS = Query(top=20, one_a_patient=True)
_KEPT_RESULTS = 12
_RESUMED_SLIDES = 20
_RESUME_VERSION = 1


class SearchModel(QObject):
    """Questions and the patient stay with their slide; the options serve every slide.

    A result never outlives its query, its slide's pixels or the cases that it was found among.
    """

    changed = Signal()
    requested = Signal()
    """The user has asked something, as against returning to a slide that has a search."""

    def __init__(self, current: CurrentSlide, archives: ArchiveModel) -> None:
        super().__init__(current)
        self.options = USUAL_OPTIONS
        self.history = History()
        self.result: SearchResult | None = None
        self.task = Task(self)
        self._current, self._archives = current, archives
        self._histories: dict[str, History] = {}
        self._results: deque[tuple[object, SearchResult]] = deque(maxlen=_KEPT_RESULTS)
        self._marked_in = ""  # The archive whose case numbers the examples hold.
        self._paused = False
        current.changed.connect(self._follow_slide)
        current.corrected.connect(self._search_afresh)
        archives.changed.connect(self._follow_archive)
        self.task.cancelled.connect(self._pause)
        self._follow_slide()
        self._follow_archive()

    @property
    def question(self) -> Question | None:
        return self.history.question

    @property
    def query(self) -> Query:
        options, patient = self.options, self.history.patient
        if patient and self.history.only_patient:
            where = {**options.where, "patient": patient}
            options, patient = replace(options, where=where, one_a_patient=False), None
        region, like, unlike = self.question or Question()
        return replace(options, patient=patient, region=region, like=like, unlike=unlike)

    def find(self, region: Region | None = None) -> None:
        """Search with the whole slide, or with a region of it."""
        self._ask(Question(None if region is None else frozen_region(region)))

    def mark(self, example: Example, like: bool | None) -> None:
        """Ask for more like an example, or not like it, or with None forget it."""
        if self.question is not None:
            self._ask(self.question.marked(example, like))

    def clear(self) -> None:
        """Put the search away. Going back brings it again."""
        self.history.add(None)
        self._search()

    def go(self, steps: int) -> None:
        """Back (-1) or forward (1) through this slide's searches."""
        if self.history.can_go(steps):
            self.history.position += steps
            self._paused = False
            self._search()
            self.requested.emit()

    def configure(self, **changes: Any) -> None:
        """Change the options, and answer the question again."""
        if (options := replace(self.options, **changes)) != self.options:
            self.options = options
            self._search()

    def name_patient(self, patient: str, *, only: bool = False) -> None:
        """Leave out this patient's slides, or search only those."""
        named = patient.strip() or None, only
        if named != (self.history.patient, self.history.only_patient):
            self.history.patient, self.history.only_patient = named
            self._search()

    def save(self) -> dict[str, Any]:
        """What `restore` needs to answer the latest slides' questions again."""
        latest = [(key, h) for key, h in self._histories.items() if h.question or h.patient]
        options = {name: getattr(self.options, name) for name in ("column", "ranking", "top")}
        return {
            "version": _RESUME_VERSION,
            "archive": self._marked_in,
            "options": {**options, "where": self.options.where},
            "slides": {key: history.to_json() for key, history in latest[-_RESUMED_SLIDES:]},
        }

    def restore(self, saved: dict[str, Any]) -> None:
        if saved["version"] != _RESUME_VERSION:
            return
        histories = {key: History.from_json(stored) for key, stored in saved["slides"].items()}
        self.options = replace(USUAL_OPTIONS, **saved["options"])
        self._marked_in = self._marked_in or saved["archive"]
        if self._marked_in != saved["archive"]:
            for history in histories.values():
                history.keep_cases(())
        self._histories = histories | {k: h for k, h in self._histories.items() if h.question}
        self._follow_slide()
        self._follow_archive()
        self.requested.emit()

    def _ask(self, question: Question) -> None:
        self.history.add(question, replacing=bool(self.task.error))
        self._paused = False
        self._search(kept=())
        self.requested.emit()

    def _search(self, kept: Sequence[tuple[object, SearchResult]] | None = None) -> None:
        slide, archive = self._current.slide, self._archives.archive
        known = list(self._results if kept is None else kept)
        self.task.reset()
        self.result = None
        if self.question is not None and not self._paused and slide is not None and archive:
            try:
                work = partial(_answers, archive, slide, self.query, known)
                self.task.stream("Searching", work, self._take)
            except SpliceError as error:  # The options and the examples do not go together.
                self.task.fail(str(error))
        self.changed.emit()

    def _search_afresh(self) -> None:
        self._results.clear()
        self._search()

    def _take(self, answer: tuple[object, SearchResult]) -> None:
        self.result = answer[1]
        if self.result.complete and not any(self.result is kept for _, kept in self._results):
            self._results.appendleft(answer)
        self.changed.emit()

    def _pause(self) -> None:
        self._paused = True
        self.changed.emit()

    def _follow_slide(self) -> None:
        history = History()
        if (slide := self._current.slide) is not None:
            key = slide.fingerprint  # Another patient's picture may be saved under the same name.
            history = self._histories[key] = self._histories.pop(key, history)
        self._paused &= history is self.history
        self.history = history
        self._search()

    def _follow_archive(self) -> None:
        if (archive := self._archives.archive) is None:
            return
        same, self._marked_in = self._marked_in == str(archive.path), str(archive.path)
        cases = {case.id for case in self._archives.cases if same}
        for history in self._histories.values():
            history.keep_cases(cases)
        columns, options = self._archives.values, self.options
        where = {column: value for column, value in options.where.items() if column in columns}
        voted = options.column if options.column in columns else Query.column
        self.options = replace(options, where=where, column=voted)
        self._search_afresh()


def _answers(
    archive: Archive,
    slide: Slide,
    query: Query,
    known: Sequence[tuple[object, SearchResult]],
    progress: Progress,
) -> Iterator[tuple[object, SearchResult]]:
    """Results, each with all that it depends on. A slide's identity may take long to read."""
    asked = slide.identity, slide.lossy, slide.mpp, query
    kept = [result for key, result in known if key == asked]
    for result in kept[:1] or archive.search_progressively(slide, query, progress=progress):
        yield asked, result
