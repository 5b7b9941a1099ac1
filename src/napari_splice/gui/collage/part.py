"""The Collage part's controls."""

from functools import partial

import napari
from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QCheckBox, QComboBox, QLabel, QPushButton, QSlider, QSpinBox, QWidget

from napari_splice.export import write_collage
from napari_splice.gui.calibration import CalibrationRequest
from napari_splice.gui.collage.barcodes import Barcodes
from napari_splice.gui.collage.layers import CollageLayers
from napari_splice.gui.collage.model import CollageModel
from napari_splice.gui.collage.strip import Strip
from napari_splice.gui.collage.tissue import TissueEditor, Tool
from napari_splice.gui.controls import Bold, Fold, Text, button, row, show_number, toggle
from napari_splice.gui.dialogs import choose_file, choose_output, confirm
from napari_splice.gui.encoders import EncoderChoice
from napari_splice.gui.overlay import Overlay
from napari_splice.gui.part import Part
from napari_splice.gui.saving import save
from napari_splice.gui.task_bar import TaskBar
from napari_splice.progress import Progress
from napari_splice.slide import open_slide
from napari_splice.words import counted

Options = dict[str, dict[str, object]]
"""For each entry of a list, the collage settings that it stands for."""
_METHODS: Options = {
    "SPLICE": {"method": "splice"},
    "Yottixel mosaic, 5%": {"method": "mosaic", "mosaic_fraction": 0.05},
    "Yottixel mosaic, 10%": {"method": "mosaic", "mosaic_fraction": 0.1},
    "Yottixel mosaic, nine patches": {"method": "mosaic", "mosaic_fraction": 0},
}
_DESCRIPTORS: Options = {
    "Histogram (the paper)": {"descriptor": "histogram"},
    "Mean and spread (its code)": {"descriptor": "moments"},
}
_EXPORTS = {
    "QuPath annotations": ".geojson",
    "CLAM or TRIDENT": ".h5",
    "Table": ".csv",
    "Picture of the collage": ".png",
    "Folder of patch images": "",
}
_TOOLS: dict[Tool, tuple[str, str]] = {
    "paint": ("Add tissue", "Paint over tissue that was missed"),
    "erase": ("Erase", "Paint over what should not count"),
    "region": ("Draw region", "Draw around the only part that should count"),
}


class CollagePart(Part):
    """Draws the current slide's collage whenever it is looked at."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        self.model = workspace.model(CollageModel)
        self.editor = workspace.model(TissueEditor)
        self.layers = workspace.model(CollageLayers)
        self.request = CalibrationRequest(workspace)
        self.summary = Bold()
        self.draw_button = button("Draw collage", self.model.draw)
        self.bar = TaskBar(self.model.surveying)
        self.shown = {
            self._switch("Tissue", self.editor.mask): self.editor.mask,
            self._switch("Passes", self.layers.passes): self.layers.passes,
            self._switch("Patches", self.layers.patches): self.layers.patches,
        }
        self.legend = Text()
        self.percentile, self._percentile_value = _slider(5, 95), _reading()
        self.percentile.setToolTip("How much of the pool each pass excludes. Higher: fewer patches")
        self.percentile.valueChanged.connect(self._set_percentile)
        self.replay, self._replay_value = _slider(0, 0), _reading()
        self.replay.setToolTip("Step through the passes")
        self.replay.valueChanged.connect(self.model.replay)
        self.strip = Strip(workspace)
        self.tools: dict[Tool, QPushButton] = {
            tool: toggle(text, partial(self._use, tool), tip)
            for tool, (text, tip) in _TOOLS.items()
        }
        self.reset = button("Reset", self._reset, "Forget the painted mask and the region")
        self.barcodes = Barcodes(workspace)
        self.encoder = EncoderChoice()
        self.embed = button("Show barcodes", self._embed, "The fingerprints that a search compares")
        self.export = button("Export…", self._export, "For QuPath, CLAM or TRIDENT; or as images")
        self.method, self.colour = self._choice(_METHODS), self._choice(_DESCRIPTORS)
        self.field = QSpinBox(minimum=64, maximum=1024, singleStep=64, suffix=" µm")
        self.field.setKeyboardTracking(False)
        self.field.valueChanged.connect(self._set_field)
        self.lay_out_for_slide(
            "to see which few patches stand for it",
            self.request,
            self.summary,
            self.bar,
            self.draw_button,
            row("Show", *self.shown),
            self.legend,
            _slider_row("Percentile", self.percentile, self._percentile_value),
            _slider_row("Replay", self.replay, self._replay_value),
            self.strip,
            row(*self.tools.values(), self.reset),
            row(self.embed, self.export),
            self.barcodes,
            Fold(
                "Expert settings",
                row("Method", self.method),
                row("Colour", self.colour),
                row("Field size", self.field),
                self.encoder,
                button("Take the region from QuPath…", self._import_region),
            ),
            grow=self.strip,
        )
        for signal in (self.model.changed, self.model.replayed, self.model.surveying.changed):
            signal.connect(self._refresh)
        for signal in (self.editor.tool_changed, self.editor.region.changed):
            signal.connect(self._refresh)
        workspace.current_changed.connect(self._draw_if_looked_at)
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._draw_if_looked_at()

    def _draw_if_looked_at(self) -> None:
        shown, task = self.workspace.current, self.model.surveying
        wanted = self.isVisible() and self.model.survey is None and not (task.running or task.error)
        if wanted and shown is not None and (shown.slide.mpp or not shown.slide.brightfield):
            self.model.draw()

    def _switch(self, text: str, overlay: Overlay) -> QCheckBox:
        box = QCheckBox(text)
        box.clicked.connect(overlay.set_visible)
        overlay.changed.connect(self._refresh)
        return box

    def _choice(self, options: Options) -> QComboBox:
        choice = QComboBox()
        choice.addItems(list(options))
        choice.currentTextChanged.connect(lambda text: self.model.configure(**options[text]))
        return choice

    def _show_expert_settings(self) -> None:
        settings = self.model.settings
        show_number(self.field, round(settings.field_um))
        for choice, options in ((self.method, _METHODS), (self.colour, _DESCRIPTORS)):
            for text, changes in options.items():
                if all(getattr(settings, name) == to for name, to in changes.items()):
                    with QSignalBlocker(choice):
                        choice.setCurrentText(text)

    def _set_percentile(self, percentile: int) -> None:
        self._percentile_value.setText(str(percentile))
        self.model.configure(percentile=percentile)

    def _set_field(self, microns: int) -> None:
        self.model.configure(field_um=microns)

    def _use(self, tool: Tool, wanted: bool) -> None:
        self.editor.use(tool if wanted else None)

    def _reset(self) -> None:
        if confirm(self, "Forget the painted mask and the drawn region of this slide?"):
            self.editor.clear()

    def _import_region(self) -> None:
        if path := choose_file(self, "Open a QuPath annotation", "GeoJSON (*.geojson *.json)"):
            self.editor.import_region(path)

    def _embed(self) -> None:
        self.barcodes.embed(self.encoder.name)

    def _export(self) -> None:
        shown, collage = self.workspace.current, self.model.collage
        assert shown is not None and collage is not None
        slide, recipe, patches = shown.slide, self.barcodes.recipe, list(self.barcodes.patches)
        if len(patches) < len(collage.fields):
            recipe, patches = None, []
        if (path := choose_output(self, "Export the collage", slide.path.stem, _EXPORTS)) is None:
            return

        def write(progress: Progress) -> None:
            # Its own handle, since the user may move on to the next slide meanwhile.
            with open_slide(slide.path, slide.mpp) as own:
                agreed = path.is_file()
                write_collage(
                    path, own, collage, patches, recipe, overwrite=agreed, progress=progress
                )

        save(self.workspace, path, write)

    def _refresh(self) -> None:
        model, collage = self.model, self.model.collage
        count = 0 if collage is None else len(collage.fields)
        self.summary.setText(self._summarise())
        complete = all(overlay.layer is not None for overlay in self.shown.values())
        region_seen = self.editor.region.layer is not None or not self._has_region()
        settled = model.survey is not None and complete and region_seen
        self.draw_button.setVisible(not settled and not model.surveying.running)
        self.draw_button.setEnabled(not self.request.needed)
        for box, overlay in self.shown.items():
            box.setEnabled(overlay.layer is not None)
            box.setChecked(overlay.visible)
        self.legend.setText(self._explain_tissue())
        self._show_expert_settings()
        splice = model.settings.method == "splice"
        with QSignalBlocker(self.percentile), QSignalBlocker(self.replay):
            self.percentile.setValue(round(model.settings.percentile))
            self.replay.setMaximum(count)
            self.replay.setValue(model.passes_shown)
        self.percentile.setEnabled(splice)
        self.replay.setEnabled(splice and count > 0)
        self._percentile_value.setText(f"{model.settings.percentile:g}")
        self._replay_value.setText(f"{model.passes_shown} of {count}")
        for tool, control in self.tools.items():
            control.setEnabled(self.editor.mask.layer is not None)
            control.setChecked(self.editor.tool == tool)
        corrected = model.survey is not None and model.survey.tissue.corrected
        self.reset.setEnabled(corrected or bool(model.surveying.error))
        self.embed.setEnabled(count > 0)
        self.export.setEnabled(count > 0)

    def _explain_tissue(self) -> str:
        if self.editor.mask.visible:
            return "Green is tissue. Orange was dropped: pen, edges or dust."
        if self.model.survey is not None and self.model.survey.tissue.dropped.any():
            return "Pen, edges or dust were dropped: tick Tissue to see."
        return ""

    def _has_region(self) -> bool:
        return self.model.survey is not None and bool(self.model.survey.tissue.region)

    def _summarise(self) -> str:
        if (collage := self.model.collage) is None:
            return ""
        patches, fields = len(collage.fields), len(collage.passes)
        stand = "1 patch stands" if patches == 1 else f"{patches:,} patches stand"
        yours = ", as you corrected it" if collage.lattice.tissue.corrected else ""
        yours = ", within your region" if self._has_region() else yours
        return f"{stand} for {counted(fields, 'field')} of tissue{yours}"


def _slider(low: int, high: int) -> QSlider:
    slider = QSlider(Qt.Orientation.Horizontal)
    slider.setRange(low, high)
    return slider


def _reading() -> QLabel:
    label = QLabel()
    label.setMinimumWidth(64)
    return label


def _slider_row(caption: str, slider: QSlider, reading: QLabel) -> QWidget:
    line = row(caption, slider, reading)
    line.layout().itemAt(0).widget().setMinimumWidth(72)
    line.layout().setStretch(2, 0)
    return line
