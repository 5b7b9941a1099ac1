"""Writing a file that the user asked for."""

from collections.abc import Callable
from pathlib import Path

from napari_splice.gui.notice import ProgressNotice
from napari_splice.gui.task import Task
from napari_splice.gui.workspace import Workspace
from napari_splice.progress import Progress


def save(workspace: Workspace, path: Path, write: Callable[[Progress], object]) -> None:
    """Run `write` in a task of its own, which neither the next save nor a closed dock can end."""
    workspace.notice.say("")
    task = Task(workspace)
    ProgressNotice(task, workspace.notice)
    task.changed.connect(lambda: task.running or task.deleteLater())
    task.start(f"Saving {path.name}", write, lambda _: workspace.notice.saved(path))
