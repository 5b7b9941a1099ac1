"""The form that adds a folder of slides."""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtWidgets import QLineEdit, QWidget

from napari_splice.archive import Archive
from napari_splice.errors import SpliceError
from napari_splice.gui.archive.model import ArchiveModel
from napari_splice.gui.calibration import MppField
from napari_splice.gui.controls import button, column, row
from napari_splice.gui.dialogs import choose_file, choose_folder
from napari_splice.progress import Progress


def choose_case_table(parent: QWidget) -> Path | None:
    return choose_file(parent, "Choose the case table", "Tables (*.csv *.tsv *.txt *.xlsx *.xls)")


class AddingForm(QWidget):
    def __init__(self, model: ArchiveModel) -> None:
        super().__init__()
        self._model = model
        self.folder, self.table, self.mpp = QLineEdit(), QLineEdit(), MppField()
        self.folder.setPlaceholderText("Folder of slides")
        self.table.setPlaceholderText("Case table: slide, diagnosis, patient (optional)")
        self.start = button("Add these slides", self._add)
        self.start.setEnabled(False)
        self.folder.textChanged.connect(lambda text: self.start.setEnabled(bool(text.strip())))
        column(
            _with_chooser(self.folder, lambda: choose_folder(self, "Choose a folder of slides")),
            _with_chooser(self.table, lambda: choose_case_table(self)),
            row("µm/px where a slide has none", self.mpp),
            self.start,
            on=self,
        )

    def _add(self) -> None:
        try:
            mpp = self.mpp.value() if self.mpp.text().strip() else None
        except SpliceError as error:
            self._model.working.fail(str(error))
            return
        folder, table = _typed_path(self.folder), _typed_path(self.table)
        assert folder is not None

        def work(archive: Archive, progress: Progress) -> str:
            report = archive.add([folder], labels=table, mpp=mpp, progress=progress)
            counts = (
                f"{len(report.added):,} added, {len(report.unchanged):,} already there, "
                f"{len(report.failed):,} failed."
            )
            return "\n".join([counts, *(fail.reason for fail in report.failed), *report.problems])

        self._model.change("Adding slides", work)


def _typed_path(field: QLineEdit) -> Path | None:
    text = field.text().strip().strip('"')  # Windows copies paths in quotes.
    return Path(text).expanduser() if text else None


def _with_chooser(field: QLineEdit, choose: Callable[[], Path | None]) -> QWidget:
    line = row(field, button("Choose…", lambda: field.setText(str(choose() or field.text()))))
    line.layout().setStretch(0, 4)
    return line
