"""Controls and messages that float over a canvas."""

import sys
from collections.abc import Callable
from pathlib import Path

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QWidget

from napari_splice.gui.models.task import Task, timer
from napari_splice.gui.widgets.controls import WARNING_STYLE, Text, button, column, row
from napari_splice.gui.widgets.task_bar import TaskBar
from napari_splice.progress import Progress

_MARGIN = 6
_NOTICE_WIDTH = 460
_ABOVE_THE_SCALE_BAR = 46
_MILLISECONDS_UNNOTICED = 300


class Floating(QWidget):
    """Keeps `items` at the top or the bottom left of `canvas` as it is resized."""

    def __init__(
        self, canvas: QWidget, *items: QWidget, top: bool, widest: int = sys.maxsize, inset: int = 0
    ) -> None:
        super().__init__(canvas)
        self._top, self._widest, self._inset = top, widest, inset
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        column(*items, on=self)
        self.layout().setContentsMargins(4, 2, 4, 2)
        self.hide()
        canvas.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Show):
            self._place()
        return super().event(event)

    def _place(self) -> None:
        canvas = self.parentWidget()
        width = min(self._widest, canvas.width() - 2 * _MARGIN)
        height = max(self.heightForWidth(width), self.minimumSizeHint().height())
        gap = _MARGIN + self._inset
        y = gap if self._top else canvas.height() - height - gap
        self.setGeometry(_MARGIN, y, width, height)
        self.raise_()


class Notice(Floating):
    """One message, until it is dismissed. napari's own would render a file name as HTML."""

    def __init__(self, canvas: QWidget) -> None:
        self.text = Text()
        self._warning = ""
        line = row(self.text, button("OK", lambda: self.say("")), grow=self.text)
        super().__init__(canvas, line, top=False, widest=_NOTICE_WIDTH, inset=_ABOVE_THE_SCALE_BAR)

    def say(self, warning: str) -> None:
        self._warning = warning
        self._show(warning, WARNING_STYLE)

    def tell(self, news: str) -> None:
        """Say what went well."""
        self._warning = ""
        self._show(news, "padding: 4px;")

    def follow(self, task: Task) -> None:
        """Show the progress of a task that no part owns, and then its error."""
        bars: list[Floating] = []

        def show_bar() -> None:
            if not bars:
                bars.append(Floating(canvas, TaskBar(task), top=True, widest=_NOTICE_WIDTH))
                task.destroyed.connect(bars[0].deleteLater)
            bars[0].setVisible(task.running)

        def follow() -> None:
            if bars and not task.running:
                bars[0].hide()
            elif task.running and not slow.isActive():
                slow.start()
            if task.error:
                self.say(task.error)

        canvas, slow = self.parentWidget(), timer(task, _MILLISECONDS_UNNOTICED, show_bar)
        task.changed.connect(follow)

    def save(self, path: Path, write: Callable[[Progress], object]) -> None:
        """Run `write` in a task of its own, which neither another save nor a closed dock ends."""
        self.say("")
        task = Task(self)
        self.follow(task)
        task.changed.connect(lambda: task.running or task.deleteLater())
        task.start(f"Saving {path.name}", write, lambda _: self.saved(path))

    def saved(self, path: Path) -> None:
        """A warning that is not yet dismissed stays: it may tell of another file that failed."""
        if self._warning:
            self.say(f"{self._warning}\nSaved {path}")
        else:
            self.tell(f"Saved {path}")

    def _show(self, message: str, style: str) -> None:
        self.text.restyle(style)
        self.text.setText(message)
        self.setVisible(bool(message))
