"""The Archive part's controls."""

from pathlib import Path
from typing import Any

from qtpy.QtCore import QModelIndex
from qtpy.QtWidgets import QCheckBox, QLineEdit, QPlainTextEdit, QWidget

from napari_splice.demo.atlas import atlas_notice
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.opening import SlideOpener
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.collage import CollageModel
from napari_splice.gui.models.task import timer
from napari_splice.gui.parts.archive.adding import TABLE_SUFFIXES, AddingWindow, ThisSlideForm
from napari_splice.gui.parts.archive.evaluation import EvaluationWindow
from napari_splice.gui.parts.archive.history import HistoryWindow, SpellingsWindow
from napari_splice.gui.parts.archive.table import CaseTable
from napari_splice.gui.parts.archive.tiles import TileIndexing
from napari_splice.gui.parts.part import Part
from napari_splice.gui.widgets.controls import (
    WARNING_STYLE,
    Bold,
    Fold,
    Text,
    button,
    column,
    row,
    toggle,
)
from napari_splice.gui.widgets.dialogs import choose_archive, choose_folder, choose_output, confirm
from napari_splice.gui.widgets.forms import EncoderForm, Form, choice_field
from napari_splice.gui.widgets.task_bar import TaskBar
from napari_splice.patching import CollageSettings
from napari_splice.words import counted

_OUTDATED = (
    "This archive was indexed in an older way, whose matches follow the stain and the scanner "
    "more than the tissue. It can still be searched."
)
_COLOURS = {"Without stain and scanner": "normalised", "As scanned (the paper)": "as scanned"}


class ReportView(QWidget):
    """What came of the last change, with the ways to answer it."""

    def __init__(self, model: ArchiveModel) -> None:
        super().__init__()
        self._model = model
        self.summary, self.details = Text(), QPlainTextEdit(readOnly=True)
        self.details.setFixedHeight(5 * self.fontMetrics().lineSpacing() + 20)
        self.accept = button("Take the table's values", model.accept_conflicts)
        self.undo = button("Undo", lambda: model.undo(model.report.change or 0), "Its labels only")
        line = row(self.summary, self.undo, grow=self.summary)
        column(line, self.details, self.accept, on=self)
        model.reported.connect(self._show)
        self._show()

    def _show(self) -> None:
        report = self._model.report
        self.summary.setText(report.summary)
        self.summary.restyle(WARNING_STYLE if report.conflicts else "")
        self.details.setPlainText(report.details)
        self.details.setVisible(bool(report.details))
        self.accept.setVisible(bool(report.conflicts))
        self.undo.setVisible(report.change is not None)


class ArchivePart(Part):
    def __init__(
        self, opener: SlideOpener, canvas: Canvas, model: ArchiveModel, collage: CollageModel
    ) -> None:
        super().__init__(opener)
        self.model, self._canvas, self._collage = model, canvas, collage
        self.adding, self.history = AddingWindow(self, model), HistoryWindow(self, model)
        self.spellings = SpellingsWindow(self, model)
        self.evaluation = EvaluationWindow(self, canvas, model)
        self.summary, self.uses, self.warning = Bold(), Text(), Text(style=WARNING_STYLE)
        self.advice = Text(
            "An archive is one file that indexes your diagnosed slides, so that Find similar can "
            "search them. The slides stay where they are. Start a new one, or open yours."
        )
        self.new = button("New archive…", self._create)
        self.open = button("Open archive…", self._open)
        self.atlas = button("Start with cases from the Pathology Atlas…", self._start_atlas)
        self.own_collage = QCheckBox("Give a new archive the Collage tab's settings")
        self.renew = button("Index it again in today's way…", self._renew)
        self.add = button("Add slides or diagnoses…", self.adding.present)
        self.this_slide = ThisSlideForm(self._current, model)
        self.this_slide.hide()
        self.add_this = toggle("Add this slide", self.this_slide.setVisible)
        self.bar, self.opening = TaskBar(model.working), TaskBar(model.opening)
        self.report, self.table = ReportView(model), CaseTable(model)
        self.tiles = TileIndexing(model)
        self.table.doubleClicked.connect(self._open_case)
        self.filter = QLineEdit(placeholderText="Filter the cases", clearButtonEnabled=True)
        typed = timer(self, 150, lambda: self.table.rows.filter(self.filter.text()))
        self.filter.textChanged.connect(lambda: typed.start())
        self.remove = button("Remove", self._remove, "From the archive; the files stay")
        self.relink = button("Find moved slides…", self._relink)
        self.check = button("Check for damage", model.check, "Damaged cases are indexed again")
        self.show_history = button("History…", self.history.present, "Every change, with undo")
        self.merge = button("Merge spellings…", self.spellings.present)
        self.evaluate = button("How often is the vote right?", self.evaluation.present)
        self.encoder, self.colour = EncoderForm(), Form(colour=choice_field("Colour", _COLOURS))
        self.reembed = button("Index this archive again with these…", self._reembed)
        self._upkeep = column(
            row(self.show_history, self.merge, self.remove),
            row(self.relink, self.check),
            self.evaluate,
        )
        self._cases = column(
            self.warning,
            self.renew,
            row(self.add, self.add_this, grow=self.add),
            self.this_slide,
            self.filter,
            self.table,
            Text("Double-click to open a slide or to correct a cell."),
            self.bar,  # Under the table, so that no row moves while the user corrects cells.
            self.report,
            self.tiles,
            self._upkeep,
            grow=self.table,
        )
        self.lay_out(
            self.summary,
            self.advice,
            row(self.new, self.open),
            self.atlas,
            self.own_collage,
            self.opening,
            self._cases,
            Fold("Expert settings", self.uses, self.encoder, self.colour, self.reembed),
            grow=self._cases,
        )
        for signal in (
            model.changed,
            model.working.changed,
            model.opening.changed,
            collage.configured,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def receive(self, dropped: list[Path]) -> None:
        """Here a folder or a table is meant for the archive."""
        tables = [path for path in dropped if path.suffix.lower() in TABLE_SUFFIXES]
        folders = [path for path in dropped if path.is_dir()]
        if self.model.archive and (tables or folders):
            self.adding.form.fill(folder=next(iter(folders), None), table=next(iter(tables), None))
            self.adding.present()
        else:
            super().receive(dropped)

    def _refresh(self) -> None:
        model, recipe = self.model, self.model.recipe
        outdated = bool(recipe and recipe.outdated)
        damaged = sum(case.damaged for case in model.cases)
        repair = f"Searches leave out {counted(damaged, 'damaged case')}. Click Check for damage."
        self.summary.setText(model.summary)
        self.warning.setText(repair if damaged else _OUTDATED * outdated)
        self.renew.setVisible(outdated and not damaged)
        own = ", and its own collage" * bool(recipe and recipe.collage != CollageSettings())
        self.uses.setText(
            f"This archive uses {recipe.encoder}, colour {recipe.colour}{own}." if recipe else ""
        )
        self.own_collage.setVisible(self._collage.settings != CollageSettings())
        self.advice.setVisible(model.archive is None)
        self.atlas.setVisible(model.offers_atlas and model.idle)
        self._cases.setVisible(model.archive is not None)
        for control in (self.new, self.open, self.add, self.this_slide, self.renew, self.report):
            control.setEnabled(model.idle)
        for control in (self._upkeep, self.reembed):
            control.setEnabled(model.idle and bool(model.cases))

    def _settings(self) -> dict[str, Any]:
        collage = self._collage.settings if self.own_collage.isChecked() else None
        return {"collage": collage, **self.colour.values()}

    def _create(self) -> None:
        if path := choose_output(self, "New archive", "archive", {"Archives": ".splice"}):
            self.model.create(path, self.encoder.encoder, **self._settings())

    def _open(self) -> None:
        if path := choose_archive(self):
            self.model.open(path)

    def _start_atlas(self) -> None:
        if confirm(self, f"{atlas_notice()} Go ahead?"):
            self.model.start_atlas()

    def _open_case(self, index: QModelIndex) -> None:
        if index.column() == 0:
            self._canvas.open_with(self.model.opener(self.table.rows.cases[index.row()]))

    def _remove(self) -> None:
        cases = self.table.selected()
        which = cases[0].name if len(cases) == 1 else f"{len(cases):,} slides"
        question = f"Remove {which} from the archive, with the diagnosis? No file is deleted."
        if not cases:
            self.model.working.fail("Select the slides to remove in the table first.")
        elif confirm(self, question):
            self.model.remove(cases)

    def _relink(self) -> None:
        if folder := choose_folder(self, "Where are the slides now?"):
            self.model.relink(folder)

    def _renew(self) -> None:
        if self._confirm_indexing("in today's way"):
            self.model.reembed()

    def _reembed(self) -> None:
        if self._confirm_indexing(f"with {self.encoder.encoder}"):
            self.model.reembed(self.encoder.encoder, **self._settings())

    def _confirm_indexing(self, how: str) -> bool:
        slides = counted(len(self.model.cases), "slide")
        return confirm(
            self,
            f"Index {slides} again {how}? Their files must be within reach. The diagnoses are "
            "kept, and the present encoder serves until every slide is done. As after any change, "
            "release 0.1.0 can no longer open the file.",
        )
