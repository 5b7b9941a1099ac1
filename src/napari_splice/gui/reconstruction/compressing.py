"""Compressing a whole slide."""

from pathlib import Path

from qtpy.QtCore import QObject, Signal

from napari_splice.compression import Compressed, compress
from napari_splice.gui.side_by_side import SideBySide
from napari_splice.gui.task import Task
from napari_splice.gui.workspace import Workspace
from napari_splice.progress import Progress
from napari_splice.slide import Slide, open_slide


class Compressing(QObject):
    """One for a window. It goes on while the user turns to other slides."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.result: Compressed | None = None
        self.source: Path | None = None
        self.job = ""
        self.task = Task(self)
        self._workspace = workspace
        self.task.changed.connect(self.changed)
        workspace.ask_before_closing(self.task, "The slide being compressed will not be saved.")

    def compress(self, slide: Slide, out: Path, ratio: int, model: str | None) -> None:
        given = None if slide.calibration.origin == "objective" else slide.mpp

        def work(progress: Progress) -> Compressed:
            # Its own handle, since the user may close the slide meanwhile.
            with open_slide(slide.path, given) as own:
                return compress(
                    own, out, ratio=ratio, model=model, overwrite=True, progress=progress
                )

        self._close_copy(out)  # Windows cannot replace an open file.
        self.source, self.result, self.job = slide.path, None, f"{slide.name} at {ratio}:1"
        self.task.start("Compressing", work, self._finish)

    def _finish(self, result: Compressed) -> None:
        self._close_copy(result.path)
        self.result = result

    def _close_copy(self, path: Path) -> None:
        """An earlier copy on screen would pass for the new one."""
        workspace, sides, path = self._workspace, self._workspace.model(SideBySide), path.resolve()
        if sides.shows(path):
            sides.close()
        for shown in list(workspace.slides):
            if shown.slide.lossy and shown.slide.path.resolve() == path:
                workspace.close(shown)
