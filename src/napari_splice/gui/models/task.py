"""Work off the window's thread. The one place where progress callbacks become signals."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from qtpy.QtCore import QCoreApplication, QObject, Qt, QTimer, Signal

from napari_splice.errors import SpliceError
from napari_splice.progress import Cancelled, Progress

T = TypeVar("T")
_SECONDS_BETWEEN_REPORTS = 0.05


def timer(owner: QObject, milliseconds: int, action: Callable[[], object]) -> QTimer:
    """Calls `action` once, that long after its last `start()`, unless `owner` is gone."""
    clock = QTimer(owner, singleShot=True, interval=milliseconds)
    clock.timeout.connect(action)
    return clock


def running_stages(owner: QObject) -> list[str]:
    """What the tasks of `owner` and its children are doing."""
    return [task.stage for task in owner.findChildren(Task) if task.running]


class Task(QObject):
    """One slot of background work.

    Starting again, or cancelling, disowns the run before: nothing more of it is delivered, so a
    late result never lands on another slide. Callbacks run on the window's thread. The work ends
    with the task's parent.
    """

    changed = Signal()
    cancelled = Signal()
    _posted = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.stage = ""
        self.steps = (0, 0)
        self.error = ""
        self._stop: threading.Event | None = None
        self._next: Callable[[], object] | None = None
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        parent.destroyed.connect(self.abandon)
        QCoreApplication.instance().aboutToQuit.connect(self.abandon)

    @property
    def running(self) -> bool:
        return self._stop is not None

    def start(
        self,
        stage: str,
        work: Callable[[Progress], T],
        done: Callable[[T], object] = lambda _: None,
    ) -> None:
        """Run `work`, then pass its result to `done`."""
        results: list[T] = []
        self.stream(stage, lambda p: [work(p)], results.append, lambda: done(results[0]))

    def stream(
        self,
        stage: str,
        work: Callable[[Progress], Iterable[T]],
        each: Callable[[T], object],
        done: Callable[[], object] = lambda: None,
    ) -> None:
        """Run `work`, passing on each item as it comes."""
        self.abandon()
        self._stop, self.error = threading.Event(), ""
        self._report(stage, 0, 0)
        threading.Thread(target=self._run, args=(self._stop, work, each, done), name=stage).start()

    def when_free(self, launch: Callable[[], object]) -> None:
        """Call `launch` now, or after the present run. Of the calls that wait, the last counts.

        This keeps a slider or a camera live: results keep coming, and work never piles up.
        """
        if self.running:
            self._next = launch
        else:
            launch()

    def cancel(self) -> None:
        """Stop at the user's wish."""
        if self.running:
            self.reset()
            self.cancelled.emit()

    def reset(self) -> None:
        """Stop, and forget any error."""
        self.fail("")

    def fail(self, message: str) -> None:
        """Stop, and show `message` as the error."""
        self.abandon()
        self.error = message
        self.changed.emit()

    def abandon(self) -> None:
        """Stop without a signal, as when the window is gone."""
        if self._stop is not None:
            self._stop.set()
        self._stop = self._next = None

    def _run(
        self,
        stop: threading.Event,
        work: Callable[[Progress], Iterable[T]],
        each: Callable[[T], object],
        done: Callable[[], object],
    ) -> None:
        last_report = ("", 0.0)

        def post(function: Callable[..., object], *arguments: Any) -> None:
            if stop.is_set():
                raise Cancelled
            self._posted.emit(stop, lambda: function(*arguments))

        def progress(stage: str, steps: int, total: int) -> None:
            nonlocal last_report
            now = time.monotonic()
            due = stage != last_report[0] or now - last_report[1] > _SECONDS_BETWEEN_REPORTS
            if due or stop.is_set():
                last_report = (stage, now)
                post(self._report, stage, steps, total)

        try:
            for item in work(progress):
                post(each, item)
            post(self._finish, done)
        except Exception as error:
            if stop.is_set():  # Cancelled, or its slide was closed under it.
                return
            if isinstance(error, SpliceError):
                message = str(error)
            else:
                logging.getLogger(__name__).exception("Background work failed")
                message = f"Something unexpected went wrong ({type(error).__name__}: {error})."
            self._posted.emit(stop, lambda: self._finish(lambda: self.fail(message)))

    def _deliver(self, stop: threading.Event, call: Callable[[], object]) -> None:
        if stop is self._stop:
            call()

    def _report(self, stage: str, steps: int, total: int) -> None:
        self.stage, self.steps = stage, (steps, total)
        self.changed.emit()

    def _finish(self, done: Callable[[], object]) -> None:
        launch = self._next
        self._stop = self._next = None
        done()
        if launch is not None:
            self.when_free(launch)
        self.changed.emit()
