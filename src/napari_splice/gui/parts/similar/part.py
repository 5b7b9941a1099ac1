"""The Find similar part's controls."""

from qtpy.QtWidgets import QCheckBox, QLineEdit

from napari_splice.evaluation import write_search_report
from napari_splice.export import write_matches
from napari_splice.gui.canvas.opening import SlideOpener
from napari_splice.gui.canvas.picker import Picker
from napari_splice.gui.models.archive import ArchiveModel, heading
from napari_splice.gui.models.search import SearchModel
from napari_splice.gui.parts.part import Part
from napari_splice.gui.parts.similar.gallery import Differential, Gallery
from napari_splice.gui.parts.similar.layers import MatchPane, SearchLayers
from napari_splice.gui.parts.similar.options import SearchOptions
from napari_splice.gui.widgets.controls import (
    ACCENT,
    SMALL_STYLE,
    WARNING_STYLE,
    Bold,
    Text,
    button,
    column,
    row,
    toggle,
)
from napari_splice.gui.widgets.dialogs import choose_archive, choose_output
from napari_splice.gui.widgets.floating import Notice
from napari_splice.gui.widgets.forms import CalibrationEntry
from napari_splice.gui.widgets.task_bar import TaskBar
from napari_splice.progress import Progress

_SAVED_AS = {"One-page report": ".html", "Table, with patients and file names": ".csv"}
_SPOT = 2  # Level-0 px. A search grows a click to the smallest region that it can judge.


class SimilarPart(Part):
    def __init__(
        self,
        opener: SlideOpener,
        notice: Notice,
        archives: ArchiveModel,
        model: SearchModel,
        picker: Picker,
        layers: SearchLayers,
        match_pane: MatchPane,
    ) -> None:
        super().__init__(opener)
        self.archives, self.model, self.match_pane = archives, model, match_pane
        self._notice, self._picker, self._layers = notice, picker, layers
        self.no_archive = column(
            Text("Open your archive of diagnosed cases, or start one under Archive."),
            button("Open archive…", self._open_archive),
        )
        self.calibration = CalibrationEntry(self._current)
        self.find_button = button("Find similar", self._find, "Search with the whole slide")
        self.find_button.setStyleSheet(
            f"QPushButton:enabled {{ background: {ACCENT}; color: black; font-weight: bold; }}"
        )
        self.pick = toggle("Search a region", self._pick, "Click a spot, or drag a box")
        self.paste = button("Paste image", opener.paste, "A photomicrograph from the clipboard")
        self.hint = Text()
        self.outdated = Text(
            "This archive was indexed in an older way. Index it again under Archive.",
            SMALL_STYLE + WARNING_STYLE,
        )
        self.patient = QLineEdit(placeholderText="to leave out their own slides")
        self.patient.editingFinished.connect(self._name_patient)
        self.options = SearchOptions(archives, model)
        self.bar, self.match_bar = TaskBar(self.model.task), TaskBar(self.match_pane.task)
        self.heading, self.differential = Bold(), Differential()
        self.verdict, self.notes = Text(), Text(style=SMALL_STYLE)
        self.heat = QCheckBox("Map like tissue in this slide")
        self.heat.setToolTip("Yellow is most alike, then green, then blue")
        self.heat.clicked.connect(model.map_like_tissue)
        self.linked = QCheckBox("Move both slides together")
        self.linked.clicked.connect(self.match_pane.link)
        self.save = button("Save this result…", self._save)
        self.identify = QCheckBox("Name other patients and their files in the report")
        self._saving = column(self.save, self.identify)
        self.gallery = Gallery()
        self.gallery.chosen.connect(self.match_pane.open)
        self.lay_out_for_slide(
            "to find cases like it",
            self.no_archive,
            TaskBar(self.archives.opening),
            self.calibration,
            self.outdated,
            row(self.find_button, self.pick, self.paste),
            row("Patient", self.patient),
            self.options,
            self.hint,
            self.bar,
            self.heading,
            self.differential,
            self.verdict,
            self.notes,
            self.heat,
            TaskBar(self.model.mapping),
            self.linked,
            self.match_bar,
            self.gallery,
            self._saving,
            grow=self.gallery,
        )
        self.advice.layout().insertWidget(2, button("Paste a photomicrograph", opener.paste))
        self.model.changed.connect(self._show_result)
        self._current.leaving.connect(self._name_patient)
        self._current.changed.connect(self._show_patient)
        self._show_patient()
        self.match_pane.changed.connect(self._mark_open_match)
        for signal in (
            self.archives.changed,
            self.model.task.changed,
            self._picker.changed,
            self._layers.heat.changed,
            self.model.mapping.changed,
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

    def _open_archive(self) -> None:
        if path := choose_archive(self):
            self.archives.open(path)

    def _save(self) -> None:
        slide, result, archive = self._current.slide, self.model.result, self.archives.archive
        assert slide is not None and result is not None and archive is not None
        stem, named = f"{slide.path.stem} matches", self.identify.isChecked()
        if (path := choose_output(self, "Save this result", stem, _SAVED_AS)) is None:
            return

        def write(_: Progress) -> None:
            if path.suffix.lower() == ".csv":
                write_matches(path, result, overwrite=True)
            else:
                write_search_report(
                    path, archive, slide.name, result, overwrite=True, identify=named
                )

        self._notice.save(path, write)

    def _take_typing(self) -> None:
        """On macOS a click on a button does not end the editing of a field."""
        self._name_patient()
        self.options.apply()

    def _name_patient(self) -> None:
        self.model.refine(patient=self.patient.text().strip())

    def _show_patient(self) -> None:
        self._named = self.model.query.patient
        self.patient.setText(self._named or "")

    def _show_result(self) -> None:
        result, query = self.model.result, self.model.query
        self.verdict.setText(result.verdict if result else "")
        self.notes.setText(" ".join([*result.notes, "For research only."]) if result else "")
        self.verdict.restyle("font-weight: bold;" if result and result.vote else "")
        title = "Differential" if query.column == "diagnosis" else heading(query.column)
        self.heading.setText(title if result and result.differential else "")
        self.differential.fill(result)
        self.gallery.fill(result)
        if query.patient != self._named:
            self._show_patient()
        known = result.patient if result else None
        self.patient.setPlaceholderText(known or "to leave out their own slides")
        self._mark_open_match()
        self._refresh()

    def _mark_open_match(self) -> None:
        self.gallery.mark(self.match_pane.case)
        self.linked.setVisible(self.match_pane.case is not None)
        self.linked.setChecked(self.match_pane.linked)

    def _refresh(self) -> None:
        ready, result = self.archives.archive is not None, self.model.result
        picking = self._picker.receiver == self.model.find
        self.no_archive.setVisible(not ready)
        self.outdated.setVisible(bool(self.archives.recipe and self.archives.recipe.outdated))
        for control in (self.find_button, self.pick):
            control.setEnabled(ready and not self._current.needs_calibration)
        self.pick.setChecked(picking)
        if picking:
            self.hint.setText("Click a spot on the slide, or drag a box around the region.")
        else:
            waiting = ready and result is None and not self.model.task.running
            self.hint.setText(f"Searches {self.archives.summary}." if waiting else "")
        self._saving.setVisible(result is not None and result.complete)
        self.heat.setVisible(result is not None and self.model.query.region is not None)
        self.heat.setChecked(self.model.mapping.running or self._layers.heat.visible)
