"""Browsing a compressed copy beside its original."""

from qtpy.QtCore import QObject

from napari_splice.compression.twins import find_twin, open_twin
from napari_splice.gui.archive.model import ArchiveModel
from napari_splice.gui.dialogs import choose_slide
from napari_splice.gui.reconstruction.compressing import Compressing
from napari_splice.gui.side_by_side import SideBySide
from napari_splice.gui.streaming import with_levels
from napari_splice.gui.task import Task
from napari_splice.gui.workspace import Workspace
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide


class Twin(QObject):
    """One for a window: `workspace.model(Twin)`."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.task = Task(self)
        self._workspace = workspace
        workspace.current_changed.connect(self.task.reset)

    def open(self, at: Box | None = None) -> None:
        """Open the current slide's original or copy beside it; ask for it if it is not found."""
        workspace = self._workspace
        assert workspace.current is not None
        slide, archive = workspace.current.slide, workspace.model(ArchiveModel).archive
        last = workspace.model(Compressing)
        known = [last.result.path if last.result else None, last.source]
        known += [shown.slide.path for shown in workspace.slides]

        def find(_: Progress) -> Slide | None:
            case = archive.case_of(slide) if archive and slide.lossy else None
            twin = find_twin(slide, filter(None, [*known, case.path if case else None]))
            return twin and with_levels(twin)

        def show(twin: Slide | None) -> None:
            title = "Where is the original?" if slide.lossy else "Where is the compressed copy?"
            if twin is not None:
                self._show(twin, at)
            elif path := choose_slide(workspace.window, title):
                self.task.start("Opening", lambda _: with_levels(open_twin(slide, path)), show)

        self.task.start("Opening", find, show)

    def _show(self, twin: Slide, at: Box | None) -> None:
        workspace, shown = self._workspace, self._workspace.current
        assert shown is not None
        ours, theirs = (f"{s.lossy or 'Original'}\n{s.name}" for s in (shown.slide, twin))
        (pane,) = workspace.model(SideBySide).open(self, ours, [theirs])
        pane.show_slide(twin, frame=shown.frame)
        if at is not None:
            workspace.go_to(at)
