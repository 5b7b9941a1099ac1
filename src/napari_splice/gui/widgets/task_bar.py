"""The progress of background work."""

from time import monotonic

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QProgressBar, QWidget

from napari_splice.gui.models.task import Task
from napari_splice.gui.widgets.controls import WARNING_STYLE, Text, button, column, row

_SECONDS_TO_JUDGE_BY = 15


class Forecast:
    """How long the present run of steps will still take, at its pace so far."""

    def __init__(self) -> None:
        self._last = (0, 0)
        self._first = (0, 0.0)  # A step, and when it was reached.

    def after(self, done: int, total: int, now: float) -> str:
        """Such as "about 3 h left", or nothing if it is too early to say or nearly over."""
        if total != self._last[1] or done < self._last[0]:
            self._first = (done, now)
        self._last = (done, total)
        steps, seconds = done - self._first[0], now - self._first[1]
        if not steps or seconds < _SECONDS_TO_JUDGE_BY:
            return ""
        minutes = round((total - done) * seconds / steps / 60)
        if minutes >= 100:
            return f"about {minutes / 60:.0f} h left"
        return f"about {minutes} min left" if minutes > 0 else ""


class TaskBar(QWidget):
    """A task's progress with a Cancel button, or its error; nothing while it rests."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self._task, self._forecast = task, Forecast()
        self.stage = Text()
        self.error = Text(style=WARNING_STYLE)
        self.error.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._bar = QProgressBar()
        self._bar.setTextVisible(False)
        self.cancel = button("Cancel", task.cancel)
        self._busy = row(self._bar, self.cancel, grow=self._bar)
        column(self.stage, self._busy, self.error, on=self)
        task.changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        task = self._task
        done, total = task.steps
        left = self._forecast.after(done, total, monotonic())
        self.stage.setText(f"{task.stage}… {left}".rstrip() if task.running else "")
        # Steps may be bytes, which overflow a Qt integer.
        self._bar.setRange(0, 1000 if total or not task.running else 0)
        self._bar.setValue(1000 * done // (total or 1))
        self._busy.setVisible(task.running)
        self.error.setText(task.error)
