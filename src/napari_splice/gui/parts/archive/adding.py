"""Adding to the archive: a folder of slides, a case table, or the slide that is open."""

from pathlib import Path
from typing import Any

from magicgui.widgets import FileEdit
from qtpy.QtWidgets import QPlainTextEdit, QWidget

from napari_splice.archive import ROLES, TablePreview
from napari_splice.errors import SpliceError
from napari_splice.gui.models.archive import ArchiveModel, heading, in_groups
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.importing import ImportModel
from napari_splice.gui.widgets.controls import (
    Bold,
    Text,
    TextTable,
    button,
    column,
    complete,
    narrow_list,
    row,
    show_choice,
)
from napari_splice.gui.widgets.dialogs import ToolWindow
from napari_splice.gui.widgets.forms import MPP_EXAMPLES, Form, choice_field, parse_mpp, text_field
from napari_splice.gui.widgets.task_bar import TaskBar
from napari_splice.location import as_location, is_url

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls")
_TYPED_COLUMNS = ("diagnosis", "patient", "site")


class AddingWindow(ToolWindow):
    """Shows how a table is read and what the slides lack, before anything is written."""

    def __init__(self, parent: QWidget, archives: ArchiveModel) -> None:
        super().__init__(parent, "Add slides or diagnoses", (1000, 620))
        model = self.model = ImportModel(archives, self)
        tables = f"Tables (*{' *'.join(TABLE_SUFFIXES)})"
        self.form = Form(
            folder=_path_field(
                "Slides", "A folder or a URL; leave it empty to import only a table", mode="d"
            ),
            table=_path_field(
                "Case table", "A CSV, TSV or Excel table, if you have one", filter=tables
            ),
            mpp=text_field("µm/px where a slide has none", MPP_EXAMPLES),
        )
        self.form.edited.connect(self._choose)
        self.encoding = narrow_list()
        self.encoding.activated.connect(lambda: model.choose_encoding(self.encoding.currentData()))
        self._encoding_row = row("The table reads", self.encoding)
        self.columns, self.rows = Form(), TextTable()
        self._choices = column(Text("Which column is which? The archive remembers it."))
        self._choices.setFixedWidth(290)
        self._preview = row(self._choices, self.rows, grow=self.rows)
        self.counts, self.problems = Bold(), QPlainTextEdit(readOnly=True, maximumHeight=110)
        self.start = button("", self._start)
        self._shown: TablePreview | None = None
        middle = column(self._preview, grow=self._preview)
        self.lay_out(
            self.form,
            self._encoding_row,
            middle,
            TaskBar(model.task),
            self.counts,
            self.problems,
            row(self.start, button("Close", self.reject)),
            grow=middle,
        )
        for signal in (model.changed, model.task.changed, archives.working.changed):
            signal.connect(self._refresh)
        archives.opened.connect(self.reject)
        model.task.cancelled.connect(self.reject)
        self.finished.connect(lambda: model.task.reset())

    def present(self) -> None:
        super().present()
        self.model.choose(None, None, None)  # The files may have changed since.
        self._choose()

    def _choose(self) -> bool:
        """Pass on what is typed, and say whether the model had it already."""
        model, typed = self.model, self.form["mpp"].value.strip()
        try:
            mpp = parse_mpp(typed) if typed else None
            text = self.form["folder"].line_edit.value
            folder = as_location(text) if is_url(text) else _typed_path(self.form["folder"])
        except SpliceError as error:
            model.task.fail(str(error))
            return False
        chosen = folder, _typed_path(self.form["table"]), mpp
        same = chosen == (model.folder, model.table and model.table.path, model.mpp)
        if not same or model.task.error:
            model.choose(*chosen)
        return same

    def _choose_column(self) -> None:
        assert self.model.table is not None
        for role, name in self.columns.values().items():
            if name != self.model.table.columns[role]:
                self.model.choose_column(role, name)
                return

    def _start(self) -> None:
        if self._choose():
            self.model.start()
            self.accept()

    def _refresh(self) -> None:
        model, plan, table = self.model, self.model.plan, self.model.table
        self.encoding.clear()
        self.encoding.addItem("(choose the one that is spelt rightly)", None)
        for encoding, sample in model.readings.items():
            self.encoding.addItem(sample, encoding)
        show_choice(self.encoding, table and table.encoding)
        self._encoding_row.setVisible(bool(model.readings))
        self._preview.setVisible(model.preview is not None)
        if model.preview is not None and table is not None:
            if model.preview is not self._shown:
                self._show_preview(model.preview)
            self.columns.fill(**table.columns)
        self.counts.setText(plan.summary if plan else "")
        self.problems.setPlainText(in_groups([*plan.failed, *plan.problems]) if plan else "")
        self.problems.setVisible(bool(self.problems.toPlainText()))
        self.start.setText(
            "Import the diagnoses" if table and model.slides is None else "Add these slides"
        )
        self.start.setEnabled(model.ready)

    def _show_preview(self, preview: TablePreview) -> None:
        self._shown = preview
        self.rows.fill(preview.headings, preview.rows)
        options = {"(none)": ""} | {name: name for name in preview.headings if name}
        self.columns.deleteLater()
        self.columns = Form(**{role: choice_field(heading(role), options) for role in ROLES})
        self.columns.edited.connect(self._choose_column)
        self._choices.layout().insertWidget(1, self.columns)
        self._choices.layout().setStretch(self._choices.layout().count() - 1, 1)


def _path_field(label: str, placeholder: str, **options: Any) -> FileEdit:
    field = FileEdit(
        label=label, nullable=True, **options
    )  # Else "" would mean the working folder.
    field.choose_btn.text = "Choose…"
    field.line_edit.native.setPlaceholderText(placeholder)
    return field


def _typed_path(field: FileEdit) -> Path | None:
    text = field.line_edit.value.strip().strip('"')  # Windows copies paths in quotes.
    return Path(text).expanduser() if text else None


class ThisSlideForm(QWidget):
    """Adds the current slide. What was typed for one slide never reaches the next."""

    def __init__(self, current: CurrentSlide, archives: ArchiveModel) -> None:
        super().__init__()
        self._current, self._archives, self._slide = current, archives, current.slide
        self.form = Form(**{name: text_field(heading(name), "") for name in _TYPED_COLUMNS})
        self.start = button("Add it to the archive", self._add)
        self.title = Text()
        column(self.title, self.form, self.start, on=self)
        current.changed.connect(self._follow)
        archives.changed.connect(self._follow)
        self._follow()

    def _add(self) -> None:
        assert self._slide is not None
        self._archives.add_slide(self._slide, self.form.values())

    def _follow(self) -> None:
        if (slide := self._current.slide) is not self._slide:
            self._slide = slide
            self.form.fill(**dict.fromkeys(_TYPED_COLUMNS, ""))
        for name in _TYPED_COLUMNS:
            complete(self.form[name].native, self._archives.values.get(name, []))
        obstacle = self._obstacle()
        self.start.setEnabled(not obstacle)
        if slide is None or obstacle:
            self.title.setText(obstacle)
        elif str(slide.path) in (case.location for case in self._archives.cases):
            self.title.setText(
                f"{slide.name} is in the archive. What you type replaces its values."
            )
        else:
            self.title.setText(slide.name)

    def _obstacle(self) -> str:
        if self._current.slide is None:
            return "Open a slide first."
        if self._current.is_pasted:
            return "A pasted image has no file. Save it as one, and open that."
        return (
            "Enter its µm per pixel first, under Slide." if self._current.needs_calibration else ""
        )
