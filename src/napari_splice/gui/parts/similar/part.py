"""The Find similar part's controls."""

from functools import partial

from qtpy.QtWidgets import QCheckBox, QWidget

from napari_splice.annotation.measuring import length_in_words
from napari_splice.archive import SearchResult
from napari_splice.evaluation import write_search_report
from napari_splice.export import write_matches
from napari_splice.gui.canvas.opening import SlideOpener
from napari_splice.gui.canvas.tools import Tool
from napari_splice.gui.models.archive import heading
from napari_splice.gui.parts.part import Part
from napari_splice.gui.parts.similar.asking import HOW_TO_PICK
from napari_splice.gui.parts.similar.differential import Differential
from napari_splice.gui.parts.similar.examples import Examples
from napari_splice.gui.parts.similar.feature import FindSimilar
from napari_splice.gui.parts.similar.heat import HeatLegend
from napari_splice.gui.parts.similar.options import PatientField, SearchOptions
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
from napari_splice.gui.widgets.dialogs import choose_archive, choose_output, confirm
from napari_splice.gui.widgets.floating import Notice
from napari_splice.gui.widgets.forms import CalibrationEntry
from napari_splice.gui.widgets.task_bar import TaskBar
from napari_splice.progress import Progress

_SAVED_AS = {"One-page report": ".html", "Table, with patients and file names": ".csv"}
_ARMED_STYLE = f"QPushButton:checked {{ background: {ACCENT}; color: black; }}"


class SimilarPart(Part):
    def __init__(self, opener: SlideOpener, notice: Notice, similar: FindSimilar) -> None:
        super().__init__(opener)
        self.archives, self.model, self.matches = similar.archives, similar.search, similar.matches
        self.gallery, self.match_pane = similar.gallery, similar.match_pane
        self._notice, self._asking = notice, similar.asking
        self._tool_buttons: dict[Tool, QWidget] = {}
        self.examples = Examples(self._current, self.archives, self.model, similar.pictures)
        self.lay_out_for_slide(
            "to find cases like it",
            *self._asking_controls(opener),
            *self._refining_controls(),
            *self._result_controls(),
            spare := QWidget(),
            grow=spare,
        )
        self.advice.layout().insertWidget(2, button("Paste a photomicrograph", opener.paste))
        self.model.changed.connect(self._show_result)
        self._asking.about_to_ask.connect(self._take_typing)
        for signal in (
            self.archives.changed,
            self.archives.working.changed,
            self.model.task.changed,
            self.matches.listed,
            self.matches.chosen,
            self.matches.mapping_changed,
            self._asking.tools.changed,
            self._asking.annotations.selection_changed,
        ):
            signal.connect(self._refresh)
        self._show_result()

    def _asking_controls(self, opener: SlideOpener) -> list[QWidget]:
        asking = self._asking
        self.no_archive = column(
            Text("Open your archive of diagnosed cases, or start one under Archive."),
            button("Open archive…", self._open_archive),
        )
        self.calibration = CalibrationEntry(self._current)
        self.outdated = Text(
            "This archive was indexed in an older way. Index it again under Archive.",
            SMALL_STYLE + WARNING_STYLE,
        )
        self.pick = self._tool_button("Spot or outline", asking.tool, f"{HOW_TO_PICK} (key S)")
        self.this_view = button("This view", asking.with_view, "Search with the tissue on screen")
        self.annotation = button("Annotation", asking.with_annotation, "Select an annotation first")
        self.find_button = button("Whole slide", asking.ask, "Search with the slide's collage")
        self.paste = button("Paste image", opener.paste, "Open the photomicrograph that you copied")
        self.patient = PatientField(self._current, self.model)
        self.options = SearchOptions(self.archives, self.model)
        self.hint = Text()
        return [
            self.no_archive,
            TaskBar(self.archives.opening),
            self.calibration,
            self.outdated,
            Bold("Search with"),
            row(self.pick, self.this_view, self.annotation),
            row(self.find_button, self.paste),
            self.patient,
            self.options,
            self.hint,
        ]

    def _refining_controls(self) -> list[QWidget]:
        model, matches, tools = self.model, self.matches, self._asking.example_tools
        self.back = button("◀ Back", partial(model.go, -1), "The search before (Alt+Left)")
        self.forward = button("Forward ▶", partial(model.go, 1), "The search after (Alt+Right)")
        self.clear = button("Close", model.clear, "Put this search away. Back brings it again.")
        title = Bold("This search")
        self._history = row(title, self.back, self.forward, self.clear, grow=title)
        self._history.layout().setContentsMargins(0, 8, 0, 0)
        self.like = self._tool_button("More like…", tools[True], "Show an example on your slide")
        self.unlike = self._tool_button("Not like…", tools[False], "Show one on your slide")
        self.heat, self.legend = QCheckBox("Map like tissue"), HeatLegend()
        self.heat.setToolTip("Colour your slide and the open match by likeness (key H)")
        self.heat.clicked.connect(matches.map_like_tissue)
        self._heat = row(self.heat, self.legend, grow=self.legend)
        self._refining = column(row(self.like, self.unlike), self.examples, self._heat)
        self.previous = button("◀", partial(matches.step, -1), "The previous match (comma key)")
        self.next = button("▶", partial(matches.step, 1), "The next match (full stop key)")
        self.place = button(
            "", matches.next_place, "Go to the next place that matched in this slide"
        )
        self.position = Text()
        self._stepping = row(
            self.position, self.place, self.previous, self.next, grow=self.position
        )
        return [self._history, self._refining, self._stepping]

    def _result_controls(self) -> list[QWidget]:
        self.bar, self.match_bar = TaskBar(self.model.task), TaskBar(self.match_pane.task)
        self.heading, self.differential = Bold(), Differential()
        self.verdict, self.notes = Text(), Text(style=SMALL_STYLE)
        self.save = button("Save this result…", self._save)
        self.identify = QCheckBox("Name other patients and their files in the report")
        self.clear_region = button("Clear that region…", self._clear_region)
        self._saving = column(self.save, self.identify)
        self.heading.setContentsMargins(0, 8, 0, 0)
        return [
            self.bar,
            self.heading,
            self.differential,
            self.verdict,
            self.notes,
            self.clear_region,
            TaskBar(self.archives.working),
            self._saving,
            self.match_bar,
            TaskBar(self.matches.own_heat.task),
            TaskBar(self.matches.match_heat.task),
        ]

    def _tool_button(self, text: str, tool: Tool, tip: str) -> QWidget:
        control = toggle(text, lambda on: self._asking.tools.use(tool if on else None), tip)
        control.setStyleSheet(_ARMED_STYLE)
        self._tool_buttons[tool] = control
        return control

    def _open_archive(self) -> None:
        if path := choose_archive(self):
            self.archives.open(path)

    def _clear_region(self) -> None:
        slide = self._current.slide
        assert slide is not None
        question = (
            f"Make the collage of {slide.name} from all its tissue? If the slide is in the "
            "archive, it is indexed again, for your colleagues too."
        )
        if confirm(self, question):
            self.archives.clear_region(slide)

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
        self.patient.apply()
        self.options.apply()

    def _show_result(self) -> None:
        result, voted = self.model.result, self.model.options.column
        self.verdict.setText(result.verdict if result else "")
        self.verdict.restyle("font-weight: bold;" if result and result.vote else "")
        self.notes.setText(_notes(result) if result else "")
        title = "Differential" if voted == "diagnosis" else heading(voted)
        self.heading.setText(title if result and result.differential else "")
        self.differential.fill(result)
        self._refresh()

    def _refresh(self) -> None:
        model, archives, current = self.model, self.archives, self._asking.tools.current
        ready, asked = not self._asking.obstacle, model.question is not None
        self.no_archive.setVisible(archives.archive is None)
        self.outdated.setVisible(bool(archives.recipe and archives.recipe.outdated))
        for control in (self.pick, self.this_view, self.find_button):
            control.setEnabled(ready)
        self.annotation.setEnabled(ready and bool(self._asking.annotations.selected_region()))
        for tool, control in self._tool_buttons.items():
            control.setChecked(tool is current)
        if current in self._tool_buttons:
            self.hint.setText(current.hint)
        else:
            waiting = archives.archive is not None and not asked
            self.hint.setText(f"This searches {archives.summary}." if waiting else "")
        self._history.setVisible(len(model.history.steps) > 1)
        self.back.setEnabled(model.history.can_go(-1))
        self.forward.setEnabled(model.history.can_go(1))
        self.clear.setEnabled(asked)
        self._refining.setVisible(asked)
        self._heat.setVisible(self.matches.can_map)
        self.heat.setChecked(self.matches.mapping)
        self.legend.setVisible(self.matches.mapping)
        self.clear_region.setVisible(bool(model.result and len(model.result.collage_region)))
        self.clear_region.setEnabled(archives.idle)
        self._saving.setVisible(model.result is not None and model.result.complete)
        self._show_position()

    def _show_position(self) -> None:
        matches, count = self.matches, len(self.matches.matches)
        position, places = matches.position, len(matches.match.pairs) if matches.match else 0
        self._stepping.setVisible(self.model.question is not None)
        if position is None:
            self.position.setText("Click a match to open it." if count else " ")
        else:
            self.position.setText(f"Match {position + 1} of {count}")
        self.previous.setEnabled(bool(position))
        self.next.setEnabled(count > (0 if position is None else position + 1))
        self.place.setVisible(places > 1)
        self.place.setText(f"Place {matches.place + 1} of {places}")


def _notes(result: SearchResult) -> str:
    side = result.scale_um
    scale = f"Fields {length_in_words(side, 'µm')} across were compared." if side else None
    return " ".join(filter(None, [scale, *result.notes, "This is for research only."]))
