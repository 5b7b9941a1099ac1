"""A search for the current slide, and its result."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from qtpy.QtCore import QObject, Signal

from napari_splice.archive import Ranking, SearchResult
from napari_splice.gui.archive.model import ArchiveModel
from napari_splice.gui.controls import ACCENT
from napari_splice.gui.outline import Outline
from napari_splice.gui.task import Task
from napari_splice.gui.workspace import Workspace
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide, open_slide


@dataclass(frozen=True)
class Question:
    region: Box | None = None
    patient: str = ""
    where: dict[str, str] = field(default_factory=dict)
    top: int = 10
    ranking: Ranking = "refined"


class SearchModel(QObject):
    """One for a window: `workspace.model(SearchModel)`. A result never outlives its question."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.question = Question()
        self.result: SearchResult | None = None
        self.task = Task(self)
        self.outline = Outline(workspace, "Searched region", ACCENT)
        self._asked = False
        self._workspace, self._about = workspace, workspace.current
        self._archives = workspace.model(ArchiveModel)
        workspace.current_changed.connect(self._forget_slide)
        workspace.corrected.connect(self._ask_again)
        self._archives.changed.connect(self._ask_again)
        self.task.cancelled.connect(self._stop_asking)

    def find(self, region: Box | None = None) -> None:
        """Search with the whole slide, or with a region of it."""
        self.question = replace(self.question, region=region)
        self._asked = True
        self._ask_again()

    def refine(self, **changes: Any) -> None:
        """Change the question, and answer it again if it had been asked."""
        if (question := replace(self.question, **changes)) != self.question:
            self.question = question
            self._ask_again()

    def _ask_again(self) -> None:
        shown, archive, question = self._workspace.current, self._archives.archive, self.question
        self._set(None)
        if not self._asked or shown is None or archive is None:
            return
        slide = shown.slide
        if question.region is None:
            self.outline.clear()
        else:
            self.outline.draw([question.region])

        def work(progress: Progress) -> Iterator[SearchResult | Slide]:
            if slide.mpp is None and (case := archive.case_of(slide)) is not None:
                yield open_slide(slide.path, mpp=case.mpp)
                return
            yield from archive.search_progressively(
                slide,
                region=question.region,
                patient=question.patient or None,
                where=question.where,
                top=question.top,
                ranking=question.ranking,
                progress=progress,
            )

        self.task.stream("Searching", work, self._receive)

    def _receive(self, found: SearchResult | Slide) -> None:
        if isinstance(found, SearchResult):
            if self.question.region is not None and self.result is None:
                self.outline.draw([patch.box for patch in found.patches])
            self._set(found)
            return
        # The archive knows the scale that the file lacks, and a match must be shown to scale.
        question = self.question

        def resume() -> None:
            self.question = question
            self.find(question.region)

        self._workspace.open_with(lambda: found, replacing=self._workspace.current, then=resume)

    def _set(self, result: SearchResult | None) -> None:
        self.result = result
        self.changed.emit()

    def _stop_asking(self) -> None:
        self._asked = False

    def _forget_slide(self) -> None:
        self._asked = False
        self.task.reset()
        # A new calibration leaves the same slide, and so the same patient.
        if self._workspace.current is not self._about:
            self._about = self._workspace.current
            self.question = replace(self.question, region=None, patient="")
        self._set(None)
