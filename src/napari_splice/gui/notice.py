"""Messages over the canvas, seen whether or not the dock is open.

napari's own notifications render a file name that looks like HTML, so they are not used.
"""

from pathlib import Path

from qtpy.QtWidgets import QWidget

from napari_splice.gui.controls import WARNING_STYLE, Text, button, row
from napari_splice.gui.floating import Floating
from napari_splice.gui.task import Task
from napari_splice.gui.task_bar import TaskBar

_WIDTH = 460
_ABOVE_THE_BADGE = 32


class Notice(Floating):
    """One message, until it is dismissed."""

    def __init__(self, canvas: QWidget) -> None:
        self.text = Text()
        self._warning = ""
        line = row(self.text, button("OK", lambda: self.say("")))
        line.layout().setStretch(0, 8)
        super().__init__(canvas, line, top=False, widest=_WIDTH, inset=_ABOVE_THE_BADGE)

    def say(self, warning: str) -> None:
        self._warning = warning
        self._show(warning, WARNING_STYLE)

    def saved(self, path: Path) -> None:
        """A warning that is not yet dismissed stays: it may tell of another file that failed."""
        if self._warning:
            self.say(f"{self._warning}\nSaved {path}")
        else:
            self._show(f"Saved {path}", "padding: 4px;")

    def _show(self, message: str, style: str) -> None:
        self.text.restyle(style)
        self.text.setText(message)
        self.setVisible(bool(message))


class ProgressNotice(Floating):
    """The progress of a task that no part of the dock owns. Its error becomes a notice."""

    def __init__(self, task: Task, notice: Notice) -> None:
        self.bar = TaskBar(task)
        super().__init__(notice.parentWidget(), self.bar, top=True, widest=_WIDTH)
        self._task, self._notice = task, notice
        task.changed.connect(self._follow)
        task.destroyed.connect(self.deleteLater)

    def _follow(self) -> None:
        self.setVisible(self._task.running)
        if self._task.error:
            self._notice.say(self._task.error)
