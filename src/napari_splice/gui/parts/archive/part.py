"""The Archive part's controls."""

from pathlib import Path

from qtpy.QtCore import QModelIndex
from qtpy.QtWidgets import QLineEdit, QPlainTextEdit

from napari_splice.archive import Archive
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.opening import SlideOpener
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.task import timer
from napari_splice.gui.parts.archive.adding import TABLE_SUFFIXES, AddingForm, choose_case_table
from napari_splice.gui.parts.archive.evaluation import EvaluationWindow
from napari_splice.gui.parts.archive.table import CaseTable
from napari_splice.gui.parts.part import Part
from napari_splice.gui.widgets.controls import Bold, Fold, Text, button, column, row, toggle
from napari_splice.gui.widgets.dialogs import choose_archive, choose_folder, choose_output, confirm
from napari_splice.gui.widgets.forms import EncoderForm
from napari_splice.gui.widgets.task_bar import TaskBar
from napari_splice.progress import Progress
from napari_splice.words import counted

_MOST_REPORT_LINES = 4


class ArchivePart(Part):
    def __init__(self, opener: SlideOpener, canvas: Canvas, model: ArchiveModel) -> None:
        super().__init__(opener)
        self.model, self._canvas = model, canvas
        self.evaluation = EvaluationWindow(self, canvas, model)
        self.summary = Bold()
        self.advice = Text(
            "An archive is one file that indexes your diagnosed slides, so that Find similar can "
            "search them. The slides stay where they are. Start a new one, or open yours."
        )
        self.new = button("New archive…", self._create)
        self.open = button("Open archive…", self._open)
        self.form = AddingForm(model)
        self.form.hide()
        self.add = toggle("Add slides", self.form.setVisible)
        self.label = button("Import diagnoses…", self._label, "From a CSV, TSV or Excel table")
        self.bar = TaskBar(model.working)
        self.report = QPlainTextEdit(readOnly=True)
        self.report.hide()
        self.table = CaseTable(model)
        self.table.doubleClicked.connect(self._open_case)
        self.filter = QLineEdit(placeholderText="Filter the cases", clearButtonEnabled=True)
        typed = timer(self, 150, lambda: self.table.rows.filter(self.filter.text()))
        self.filter.textChanged.connect(lambda: typed.start())
        self.remove = button("Remove", self._remove, "From the archive; the files stay")
        self.relink = button("Find moved slides…", self._relink)
        self.evaluate = button("How often is the vote right?", self.evaluation.present)
        self.uses = Text()
        self.encoder = EncoderForm()
        self.reembed = button("Index again with this encoder", self._reembed)
        self._cases = column(
            row(self.add, self.label),
            self.form,
            self.bar,
            self.report,
            self.filter,
            self.table,
            Text("Double-click to open a slide or to correct a cell."),
            row(self.remove, self.relink),
            self.evaluate,
            grow=self.table,
        )
        self.opening = TaskBar(model.opening)
        self.lay_out(
            self.summary,
            self.advice,
            row(self.new, self.open),
            self.opening,
            self._cases,
            Fold("Expert settings", self.uses, self.encoder, self.reembed),
            grow=self._cases,
        )
        for signal in (model.changed, model.working.changed, model.opening.changed):
            signal.connect(self._refresh)
        model.opened.connect(self._offer_adding)
        model.reported.connect(self._show_report)
        self._refresh()

    def receive(self, dropped: list[Path]) -> None:
        """Here a folder or a table is meant for the archive, and so fills the form."""
        for path in list(dropped) if self.model.archive else ():
            if path.is_dir() or path.suffix.lower() in TABLE_SUFFIXES:
                self.form.fill(**{"folder" if path.is_dir() else "table": path})
                self.add.setChecked(True)
                self.form.show()
                dropped.remove(path)
        super().receive(dropped)

    def _refresh(self) -> None:
        archive = self.model.archive
        # An archive that finishes opening would end any work on the one before.
        idle = not (self.model.working.running or self.model.opening.running)
        self.summary.setText(self.model.summary)
        self.uses.setText("" if archive is None else f"This archive uses {self.model.encoder}.")
        self.advice.setVisible(archive is None)
        self._cases.setVisible(archive is not None)
        for control in (self.new, self.open, self.form):
            control.setEnabled(idle)
        for control in (self.label, self.remove, self.relink, self.reembed, self.evaluate):
            control.setEnabled(idle and bool(self.model.cases))

    def _offer_adding(self) -> None:
        self.add.setChecked(not self.model.cases)
        self.form.setVisible(not self.model.cases)

    def _show_report(self, text: str) -> None:
        self.report.setPlainText(text)
        lines = min(_MOST_REPORT_LINES, 1 + text.count("\n") + len(text) // 45)
        self.report.setFixedHeight(lines * self.report.fontMetrics().lineSpacing() + 14)
        self.report.setVisible(bool(text))

    def _create(self) -> None:
        if path := choose_output(self, "New archive", "archive", {"Archives": ".splice"}):
            self.model.create(path, self.encoder.encoder)

    def _open(self) -> None:
        if path := choose_archive(self):
            self.model.open(path)

    def _open_case(self, index: QModelIndex) -> None:
        if index.column() == 0:
            self._canvas.open_with(self.model.opener(self.table.rows.cases[index.row()]))

    def _label(self) -> None:
        if (table := choose_case_table(self)) is None:
            return

        def work(archive: Archive, _: Progress) -> str:
            report = archive.label(table)
            return "\n".join([f"{counted(report.labelled, 'slide')} labelled.", *report.problems])

        self.model.change("Importing diagnoses", work)

    def _remove(self) -> None:
        cases = self.table.selected()
        if not cases:
            self._show_report("Select the slides to remove in the table first.")
            return
        which = cases[0].name if len(cases) == 1 else f"{len(cases):,} slides"

        def work(archive: Archive, _: Progress) -> str:
            archive.remove([case.id for case in cases])
            return f"Removed {which}."

        if confirm(
            self, f"Remove {which} from the archive, with the diagnosis? No file is deleted."
        ):
            self.model.change("Removing", work)

    def _relink(self) -> None:
        if (folder := choose_folder(self, "Where are the slides now?")) is None:
            return

        def work(archive: Archive, progress: Progress) -> str:
            report = archive.relink([folder], progress)
            counts = f"{len(report.relinked):,} found again, {len(report.missing):,} still missing."
            return "\n".join([counts, *(case.location for case in report.missing)])

        self.model.change("Looking for moved slides", work)

    def _reembed(self) -> None:
        encoder = self.encoder.encoder

        def work(archive: Archive, progress: Progress) -> str:
            if failed := archive.reembed(encoder, progress).failed:
                return "\n".join(["The archive keeps its encoder:", *(f.reason for f in failed)])
            return f"Indexed again with {encoder}. The diagnoses are kept."

        if confirm(self, f"Index all {len(self.model.cases):,} slides again with {encoder}?"):
            self.model.change("Indexing again", work)
