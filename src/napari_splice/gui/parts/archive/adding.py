"""The form that adds a folder of slides."""

from pathlib import Path
from typing import Any

from magicgui.widgets import FileEdit
from qtpy.QtWidgets import QWidget

from napari_splice.archive import Archive
from napari_splice.errors import SpliceError
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.widgets.controls import button
from napari_splice.gui.widgets.dialogs import choose_file
from napari_splice.gui.widgets.forms import MPP_EXAMPLES, Form, parse_mpp, text_field
from napari_splice.progress import Progress

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")
TABLES = f"Tables (*{' *'.join(TABLE_SUFFIXES)})"


def choose_case_table(parent: QWidget) -> Path | None:
    return choose_file(parent, "Choose the case table", TABLES)


class AddingForm(Form):
    def __init__(self, model: ArchiveModel) -> None:
        super().__init__(
            folder=_path_field("Slides", "A folder of slides", mode="d"),
            table=_path_field("Case table", "Optional", filter=TABLES),
            mpp=text_field("µm/px if unstated", MPP_EXAMPLES),
        )
        self._model = model
        self.start = button("Add these slides", self._add)
        self.layout().insertWidget(1, self.start)

    def _add(self) -> None:
        folder, table = _typed_path(self["folder"]), _typed_path(self["table"])
        try:
            mpp = parse_mpp(typed) if (typed := self["mpp"].value.strip()) else None
            if folder is None:
                raise SpliceError("Choose a folder of slides first.")
        except SpliceError as error:
            self._model.working.fail(str(error))
            return

        def work(archive: Archive, progress: Progress) -> str:
            report = archive.add([folder], labels=table, mpp=mpp, progress=progress)
            counts = (
                f"{len(report.added):,} added, {len(report.unchanged):,} already there, "
                f"{len(report.failed):,} failed."
            )
            return "\n".join([counts, *(fail.reason for fail in report.failed), *report.problems])

        self._model.change("Adding slides", work)


def _typed_path(field: FileEdit) -> Path | None:
    text = field.line_edit.value.strip().strip('"')  # Windows copies paths in quotes.
    return Path(text).expanduser() if text else None


def _path_field(label: str, placeholder: str, **options: Any) -> FileEdit:
    field = FileEdit(label=label, **options)
    field.choose_btn.text = "Choose…"
    field.line_edit.native.setPlaceholderText(placeholder)
    return field
