"""The archive that a window searches."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from qtpy.QtCore import QObject, Signal

from napari_splice.archive import Archive, Case
from napari_splice.embedding import make_recipe
from napari_splice.errors import SpliceError
from napari_splice.files import cache_folder, writing
from napari_splice.gui.task import Task
from napari_splice.gui.workspace import Workspace
from napari_splice.progress import Progress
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
    """One for a window: `workspace.model(ArchiveModel)`. It reopens the last archive used."""

    opened = Signal()
    """Another archive is open."""
    changed = Signal()
    """The cases are other ones."""
    reported = Signal(str)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.archive: Archive | None = None
        self.cases: list[Case] = []
        self.values: dict[str, list[str]] = {}
        self.encoder = ""
        self._warming = Task(self)
        self.opening = Task(self)
        self.working = Task(self)
        self.loading = Task(self)
        self._workspace = workspace
        workspace.ask_before_closing(self.working, "Work on the archive is not finished.")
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

    def show_case(self, case: Case) -> None:
        """Make its slide the current one."""
        if (archive := self.archive) is not None:
            self._workspace.open_with(lambda: archive.open_case(case))

    def _reload(self) -> None:
        if (archive := self.archive) is not None:
            self.loading.start("Reading the cases", lambda _: Contents.of(archive), self._take)

    def _open(self, stage: str, opener: Callable[[Progress], Archive], remember: bool) -> None:
        def work(progress: Progress) -> tuple[Archive, Contents]:
            archive = opener(progress)
            if remember:
                memory = {"version": _MEMORY_VERSION, "archive": str(archive.path.resolve())}
                with suppress(SpliceError), writing(_memory(), overwrite=True) as partial:
                    partial.write_text(json.dumps(memory))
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
