"""What is about to be added to an archive: slides, a case table, and what they lack."""

from pathlib import Path

from qtpy.QtCore import QObject, Signal

from napari_splice.archive import (
    EncodingError,
    IndexPlan,
    Table,
    TablePreview,
    plan_indexing,
    preview_table,
)
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.task import Task
from napari_splice.location import Location, is_url
from napari_splice.progress import Progress
from napari_splice.slide.finding import slide_files


class ImportModel(QObject):
    """Reads and counts whenever a choice changes. Only `start` writes to the archive."""

    changed = Signal()

    def __init__(self, archives: ArchiveModel, parent: QObject) -> None:
        super().__init__(parent)
        self.folder: Location | None = None
        self.mpp: float | None = None
        self.table: Table | None = None
        self.preview: TablePreview | None = None
        self.readings: dict[str, str] = {}
        """A sample of the table in each encoding, if its letters can be read in several ways."""
        self.plan: IndexPlan | None = None
        self.task = Task(self)
        self._archives = archives

    def choose(self, folder: Location | None, table: Path | None, mpp: float | None) -> None:
        if table != (self.table and self.table.path):
            self.table = Table(table) if table else None
            self.preview, self.readings = None, {}
        self.folder, self.mpp = folder, mpp
        self._read()

    def choose_encoding(self, encoding: str | None) -> None:
        assert self.table is not None
        self.table, self.preview = Table(self.table.path, encoding=encoding), None
        self._read()

    def choose_column(self, role: str, heading: str) -> None:
        """A column serves one purpose, so it leaves any other that it had."""
        assert self.table is not None
        others = {r: "" if h == heading else h for r, h in self.table.columns.items()}
        self.table = Table(self.table.path, others | {role: heading}, self.table.encoding)
        self._read()

    @property
    def slides(self) -> list[Location] | None:
        """What to index. An empty list stands for the table's URLs, and None for nothing."""
        if self.folder is not None:
            return [self.folder]
        heading = self.table.columns.get("slide") if self.table else None
        if self.preview is None or heading not in self.preview.headings:
            return None
        column = self.preview.headings.index(heading)
        return (
            []
            if self.preview.rows and all(is_url(row[column]) for row in self.preview.rows)
            else None
        )

    @property
    def ready(self) -> bool:
        if self.task.running or self.task.error or not self._archives.idle:
            return False
        if self.slides is not None:
            return self.plan is not None and self.plan.slides > 0
        return self.table is not None and bool(self.table.columns.get("slide"))

    def start(self) -> None:
        if self.slides is not None:
            self._archives.add(self.slides, self.table, self.mpp)
        elif self.table is not None:
            self._archives.label(self.table)

    def _read(self) -> None:
        archive, folder, table, mpp = self._archives.archive, self.folder, self.table, self.mpp
        assert archive is not None
        self.plan = None
        self.task.reset()
        if table is not None and self.preview is None:

            def read(_: Progress) -> TablePreview | dict[str, str]:
                slides = slide_files(folder, []) if folder else []
                try:
                    return preview_table(table.path, archive, slides, table.encoding)
                except EncodingError as error:
                    return error.readings

            self.task.start("Reading the table", read, self._take_preview)
        elif table is not None and not table.columns["slide"]:
            self.task.fail("Choose the column that names the slides.")
        elif (chosen := self.slides) is not None:
            self.task.start(
                "Checking the slides",
                lambda p: plan_indexing(chosen, archive, labels=table, mpp=mpp, progress=p),
                self._take_plan,
            )
        self.changed.emit()

    def _take_preview(self, found: TablePreview | dict[str, str]) -> None:
        assert self.table is not None
        if isinstance(found, dict):
            self.readings = found
            self.task.fail("The letters of this table can be read in several ways. Choose one.")
            self.changed.emit()
            return
        self.table, self.preview = Table(self.table.path, found.columns, self.table.encoding), found
        self._read()

    def _take_plan(self, plan: IndexPlan) -> None:
        self.plan = plan
        self.changed.emit()
