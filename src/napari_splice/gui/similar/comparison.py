"""A match opened beside the query, at the places that matched."""

from qtpy.QtCore import QObject, Signal

from napari_splice.archive import Case, Match, Pair
from napari_splice.gui.archive.model import ArchiveModel
from napari_splice.gui.archive.words import diagnosis_of
from napari_splice.gui.controls import ACCENT
from napari_splice.gui.frame import Frame, centre
from napari_splice.gui.outline import Outline, line_width, outline_layer, set_boxes
from napari_splice.gui.side_by_side import SideBySide
from napari_splice.gui.streaming import with_levels
from napari_splice.gui.task import Task
from napari_splice.gui.workspace import Workspace
from napari_splice.slide import Slide


class Comparison(QObject):
    """One for a window: `workspace.model(Comparison)`."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.case: Case | None = None
        self.task = Task(self)
        self.outline = Outline(workspace, "Matching patch", ACCENT)
        self._workspace = workspace
        self._sides = workspace.model(SideBySide)
        self._sides.changed.connect(self._notice_closing)
        workspace.current_changed.connect(self.task.reset)
        self._archives = workspace.model(ArchiveModel)
        self._archives.opened.connect(self.task.reset)
        self._archives.changed.connect(self._close_if_outdated)

    def open(self, match: Match, pair: Pair) -> None:
        if (archive := self._archives.archive) is not None:
            self.task.start(
                "Opening the match",
                lambda _: with_levels(archive.open_case(match.case)),
                lambda slide: self._show(slide, match.case, pair),
            )

    def _show(self, slide: Slide, case: Case, pair: Pair) -> None:
        workspace, query = self._workspace, self._workspace.current
        assert query is not None
        (pane,) = self._sides.open(
            self, f"Your slide\n{query.slide.name}", [f"{diagnosis_of(case)}\n{case.name}"]
        )
        workspace.go_to(pair.query_box)
        self.outline.draw([pair.query_box])
        frame = Frame(slide.mpp)
        pane.offset = frame.to_world(centre(pair.match_box)) - query.frame.to_world(
            centre(pair.query_box)
        )
        pane.linked = True
        mark = outline_layer(frame, "Matching patch")
        set_boxes(mark, frame, [pair.match_box], ACCENT, line_width(workspace.viewer))
        pane.show_slide(slide, mark)
        self.case = case
        self.changed.emit()

    @property
    def linked(self) -> bool:
        return self._sides.owner is self and self._sides.panes[0].linked

    def link(self, linked: bool) -> None:
        """Whether the two slides move together."""
        if self._sides.owner is self:
            self._sides.panes[0].link(linked)

    def _close_if_outdated(self) -> None:
        """The pane's title states a diagnosis, which may have been corrected or removed."""
        if self.case is not None and self.case not in self._archives.cases:
            self._sides.close()

    def _notice_closing(self) -> None:
        if self._sides.owner is not self and self.case is not None:
            self.case = None
            self.outline.clear()
            self.changed.emit()
