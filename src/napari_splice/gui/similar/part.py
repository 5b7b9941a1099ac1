"""The Find similar part's controls."""

import napari
from qtpy.QtWidgets import QCheckBox, QLineEdit, QSpinBox

from napari_splice.evaluation import write_search_report
from napari_splice.export import write_matches
from napari_splice.gui.archive.choice import open_archive
from napari_splice.gui.archive.model import ArchiveModel
from napari_splice.gui.calibration import CalibrationRequest
from napari_splice.gui.controls import (
    ACCENT,
    SMALL_STYLE,
    Bold,
    Fold,
    Text,
    button,
    choice,
    column,
    row,
    show_choice,
    show_number,
    toggle,
)
from napari_splice.gui.dialogs import choose_output
from napari_splice.gui.part import Part
from napari_splice.gui.picker import Picker
from napari_splice.gui.saving import save
from napari_splice.gui.similar.comparison import Comparison
from napari_splice.gui.similar.filters import Filters
from napari_splice.gui.similar.gallery import Gallery
from napari_splice.gui.similar.heat_map import LikeTissue
from napari_splice.gui.similar.model import SearchModel
from napari_splice.gui.similar.pasting import Pasting
from napari_splice.gui.task_bar import TaskBar
from napari_splice.progress import Progress

_RANKINGS = {"Refined": "refined", "Barcodes only (the paper's)": "barcode"}
_SAVED_AS = {"One-page report": ".html", "Table": ".csv"}
_SPOT = 2  # Level-0 px. A search grows a click to the smallest region that it can judge.


class SimilarPart(Part):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        self.archives = workspace.model(ArchiveModel)
        self.model = workspace.model(SearchModel)
        self.comparison = workspace.model(Comparison)
        self.like_tissue = workspace.model(LikeTissue)
        self._picker = workspace.model(Picker)
        self.no_archive = column(
            Text("Open your archive of diagnosed cases, or start one under Archive."),
            button("Open archive…", lambda: open_archive(self, self.archives)),
        )
        self.request = CalibrationRequest(workspace)
        self.find_button = button("Find similar", self._find, "Search with the whole slide")
        self.find_button.setStyleSheet(
            f"QPushButton:enabled {{ background: {ACCENT}; color: black; font-weight: bold; }}"
        )
        self.pick = toggle("Search a region", self._pick, "Click a spot, or drag a box")
        self.paste = button("Paste image", self._paste, "A photomicrograph from the clipboard")
        self.hint = Text()
        self.patient = QLineEdit(placeholderText="to leave out their own slides")
        self.patient.editingFinished.connect(self._name_patient)
        self.filters = Filters(self.archives, self.model)
        self.ranking = choice(_RANKINGS, self.model.question.ranking, self._set_options)
        self.top = QSpinBox(minimum=1, maximum=50, keyboardTracking=False)
        self.top.valueChanged.connect(self._set_options)
        self.bar, self.match_bar = TaskBar(self.model.task), TaskBar(self.comparison.task)
        self.verdict, self.notes = Bold(), Text(style=SMALL_STYLE)
        self.heat = QCheckBox("Map like tissue in this slide")
        self.heat.setToolTip("Yellow is most alike, then green, then blue")
        self.heat.clicked.connect(self.like_tissue.show)
        self.linked = QCheckBox("Move both slides together")
        self.linked.clicked.connect(self.comparison.link)
        self.save = button("Save this result…", self._save)
        self.gallery = Gallery()
        self.gallery.chosen.connect(self.comparison.open)
        self.lay_out_for_slide(
            "to find cases like it",
            self.no_archive,
            TaskBar(self.archives.opening),
            self.request,
            row(self.find_button, self.pick, self.paste),
            row("Patient", self.patient),
            Fold(
                "Filters and options",
                self.filters,
                row("Ranking", self.ranking),
                row("Cases shown", self.top),
            ),
            self.hint,
            self.bar,
            self.verdict,
            self.notes,
            self.heat,
            TaskBar(self.like_tissue.task),
            self.linked,
            self.match_bar,
            self.gallery,
            self.save,
            grow=self.gallery,
        )
        self.advice.layout().insertWidget(2, button("Paste a photomicrograph", self._paste))
        self.model.changed.connect(self._show_result)
        workspace.leaving.connect(self._name_patient)
        workspace.current_changed.connect(self._show_patient)
        self._show_patient()
        self.comparison.changed.connect(self._show_comparison)
        for signal in (
            self.archives.changed,
            self.model.task.changed,
            self._picker.changed,
            self.like_tissue.overlay.changed,
            self.like_tissue.task.changed,
        ):
            signal.connect(self._refresh)
        self._show_result()

    def _find(self) -> None:
        self._picker.stop()
        self._take_typing()
        self.model.find()

    def _pick(self, wanted: bool) -> None:
        self._take_typing()
        if wanted:
            self._picker.pick(self.model.find, _SPOT)
        else:
            self._picker.stop()

    def _paste(self) -> None:
        self.workspace.model(Pasting).paste()

    def _save(self) -> None:
        shown, result, archive = self.workspace.current, self.model.result, self.archives.archive
        assert shown is not None and result is not None and archive is not None
        stem = f"{shown.slide.path.stem} matches"
        if (path := choose_output(self, "Save this result", stem, _SAVED_AS)) is None:
            return

        def write(_: Progress) -> None:
            if path.suffix.lower() == ".csv":
                write_matches(path, result, overwrite=True)
            else:
                write_search_report(path, archive, shown.slide.name, result, overwrite=True)

        save(self.workspace, path, write)

    def _take_typing(self) -> None:
        """On macOS a click on a button does not end the editing of a field."""
        self._name_patient()
        self.top.interpretText()
        self.filters.apply()

    def _name_patient(self) -> None:
        self.model.refine(patient=self.patient.text().strip())

    def _show_patient(self) -> None:
        self._named = self.model.question.patient
        self.patient.setText(self._named)

    def _set_options(self) -> None:
        self.model.refine(top=self.top.value(), ranking=self.ranking.currentData())

    def _show_result(self) -> None:
        result, question = self.model.result, self.model.question
        self.verdict.setText(result.verdict if result else "")
        self.notes.setText(" ".join([*result.notes, "For research only."]) if result else "")
        self.gallery.show_matches(
            result.matches + result.further_voters if result else [], question.top
        )
        if question.patient != self._named:
            self._show_patient()
        known = result.patient if result else None
        self.patient.setPlaceholderText(known or "to leave out their own slides")
        show_choice(self.ranking, question.ranking)
        show_number(self.top, question.top)
        self._show_comparison()
        self._refresh()

    def _show_comparison(self) -> None:
        self.gallery.mark(self.comparison.case)
        self.linked.setVisible(self.comparison.case is not None)
        self.linked.setChecked(self.comparison.linked)

    def _refresh(self) -> None:
        ready, result = self.archives.archive is not None, self.model.result
        picking = self._picker.receiver == self.model.find
        self.no_archive.setVisible(not ready)
        self.find_button.setEnabled(ready)
        self.pick.setEnabled(ready)
        self.pick.setChecked(picking)
        if picking:
            self.hint.setText("Click a spot on the slide, or drag a box around the region.")
        else:
            waiting = ready and result is None and not self.model.task.running
            self.hint.setText(f"Searches {self.archives.summary}." if waiting else "")
        self.save.setVisible(result is not None and result.complete)
        self.heat.setVisible(result is not None and self.model.question.region is not None)
        self.heat.setChecked(self.like_tissue.task.running or self.like_tissue.overlay.visible)
