"""The archive that a window searches."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from qtpy.QtCore import QObject, Signal

from napari_splice.archive import Archive, Case
from napari_splice.embedding import make_recipe
from napari_splice.errors import SpliceError
from napari_splice.files import cache_folder, writing
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.task import Task
from napari_splice.progress import Progress
from napari_splice.slide import Slide
from napari_splice.words import counted

_MEMORY_VERSION = 1


class Contents(NamedTuple):
    """What the window shows of an archive, read once so that it never waits for the file."""

    cases: list[Case]
    values: dict[str, list[str]]
    """The distinct values of each column."""
    encoder: str

    @classmethod
    def of(cls, archive: Archive) -> "Contents":
        values = {column: archive.values(column) for column in archive.columns()}
        return cls(archive.cases(), values, archive.recipe.encoder)


class ArchiveModel(QObject):
    """It reopens the last archive used, and gives the current slide the archive's µm/px."""

    opened = Signal()
    """Another archive is open."""
    changed = Signal()
    """The cases are other ones."""
    reported = Signal(str)

    def __init__(self, current: CurrentSlide) -> None:
        super().__init__(current)
        self.archive: Archive | None = None
        self.cases: list[Case] = []
        self.values: dict[str, list[str]] = {}
        self.encoder = ""
        self.opening, self.working, self.loading = Task(self), Task(self), Task(self)
        self._warming, self._calibrating = Task(self), Task(self)
        self._current = current
        current.changed.connect(self._calibrate)
        self.changed.connect(self._calibrate)
        self.working.cancelled.connect(self._report_cancelled)
        self.working.changed.connect(self._reload_after_failure)
        with suppress(OSError, ValueError, KeyError):
            memory = json.loads(_memory().read_bytes())
            if memory["version"] == _MEMORY_VERSION:
                self.open(Path(memory["archive"]))

    @property
    def summary(self) -> str:
        if self.archive is None:
            return ""
        return f"{self.archive.path.name}: {counted(len(self.cases), 'slide')}"

    def open(self, path: Path, *, remember: bool = True) -> None:
        self._open("Opening the archive", lambda _: Archive.open(path), remember)

    def create(self, path: Path, encoder: str) -> None:
        def work(progress: Progress) -> Archive:
            return Archive.create(path, make_recipe(encoder, progress=progress), progress)

        self._open("Creating the archive", work, remember=True)

    def change(self, stage: str, work: Callable[[Archive, Progress], str]) -> None:
        """Alter the archive in the background. `work` returns what to tell the user."""
        if (archive := self.archive) is not None and not self.working.running:
            self.reported.emit("")
            self.working.start(stage, lambda progress: work(archive, progress), self._report)

    def set_value(self, case: Case, column: str, value: str) -> None:
        """Correct one cell. Each edit has a task of its own, so that nothing displaces it."""
        if (archive := self.archive) is None:
            return

        def store(_: Progress) -> str:
            try:
                archive.set_value(case.id, column, value)
            except SpliceError as error:
                return str(error)
            return ""

        task = Task(self)
        task.stream("Saving", lambda progress: [store(progress)], self._report, task.deleteLater)

    def opener(self, case: Case) -> Callable[[], Slide]:
        """What opens a case's slide, on any thread."""
        assert self.archive is not None
        return partial(self.archive.open_case, case)

    def _calibrate(self) -> None:
        self._calibrating.reset()
        if (archive := self.archive) and (slide := self._current.slide) is not None:
            self._calibrating.start(
                "Reading the scale", lambda _: archive.calibration_of(slide), self._current.use
            )

    def _reload(self) -> None:
        if (archive := self.archive) is not None:
            self.loading.start("Reading the cases", lambda _: Contents.of(archive), self._take)

    def _open(self, stage: str, opener: Callable[[Progress], Archive], remember: bool) -> None:
        def work(progress: Progress) -> tuple[Archive, Contents]:
            archive = opener(progress)
            if remember:
                memory = {"version": _MEMORY_VERSION, "archive": str(archive.path.resolve())}
                with suppress(SpliceError), writing(_memory(), overwrite=True) as file:
                    file.write_text(json.dumps(memory))
            return archive, Contents.of(archive)

        def adopt(found: tuple[Archive, Contents]) -> None:
            self.working.reset()
            self.loading.reset()
            self.archive = found[0]
            self.reported.emit("")
            self._take(found[1])
            self.opened.emit()
            self._warming.start("Preparing to search", lambda _: found[0].warm_up())

        self.opening.start(stage, work, adopt)

    def _take(self, contents: Contents) -> None:
        self.cases, self.values, self.encoder = contents
        self.changed.emit()

    def _report(self, message: str) -> None:
        if message:
            self.reported.emit(message)
        self._reload()

    def _reload_after_failure(self) -> None:
        if self.working.error:
            self._reload()

    def _report_cancelled(self) -> None:
        self._report("Cancelled. Slides that were finished are kept.")


def _memory() -> Path:
    return cache_folder("window") / "last-archive.json"


def heading(column: str) -> str:
    return "Organ" if column == "site" else column[:1].upper() + column[1:]


def diagnosis_of(case: Case) -> str:
    return case.diagnosis or "No diagnosis"
