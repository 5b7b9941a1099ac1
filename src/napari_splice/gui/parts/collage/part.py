"""The Collage part's controls."""

from dataclasses import asdict
from functools import partial

from magicgui.widgets import SpinBox
from qtpy.QtCore import QModelIndex, QSignalBlocker
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QCheckBox, QFormLayout, QPushButton, QWidget
from superqt import QLabeledSlider

from napari_splice.export import write_collage
from napari_splice.gui.canvas.opening import SlideOpener
from napari_splice.gui.canvas.overlays import Overlay
from napari_splice.gui.models.collage import CollageModel
from napari_splice.gui.parts.collage.layers import CollageLayers
from napari_splice.gui.parts.collage.patches import Barcodes, PatchList
from napari_splice.gui.parts.collage.tissue import TissueEditor, Tool
from napari_splice.gui.parts.part import Part
from napari_splice.gui.widgets.controls import SMALL_STYLE, Bold, Fold, Text, button, row, toggle
from napari_splice.gui.widgets.dialogs import choose_file, choose_output, confirm
from napari_splice.gui.widgets.floating import Notice
from napari_splice.gui.widgets.forms import CalibrationEntry, EncoderForm, Form, choice_field
from napari_splice.gui.widgets.task_bar import TaskBar
from napari_splice.patching import PAPER_SETTINGS, CollageSettings
from napari_splice.progress import Progress
from napari_splice.slide import open_slide
from napari_splice.words import counted

_METHODS = {
    "SPLICE": "splice",
    "Yottixel mosaic, 5%": "mosaic 0.05",
    "Yottixel mosaic, 10%": "mosaic 0.1",
    "Yottixel mosaic, nine patches": "mosaic 0",
}
_ORDERS = {"Typical fields first": "typical", "Row by row (the paper)": "rows"}
_DESCRIPTORS = {
    "Of the tissue only": "tissue",
    "Of the whole field (the paper)": "histogram",
    "Mean and spread (its code)": "moments",
}
_UNUSUAL = "These are not the standard settings. A search follows those of its archive."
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

    def __init__(
        self,
        opener: SlideOpener,
        notice: Notice,
        model: CollageModel,
        editor: TissueEditor,
        layers: CollageLayers,
    ) -> None:
        super().__init__(opener)
        self.model, self.editor, self.layers, self._notice = model, editor, layers, notice
        self.calibration = CalibrationEntry(self._current)
        self.summary = Bold()
        self.draw_button = button("Draw collage", self.model.draw)
        self.bar = TaskBar(self.model.surveying)
        self.shown = {
            self._switch("Tissue", self.editor.mask): self.editor.mask,
            self._switch("Passes", self.layers.passes): self.layers.passes,
            self._switch("Patches", self.layers.patches): self.layers.patches,
        }
        self.legend = Text()
        self.percentile, self.replay = QLabeledSlider(), QLabeledSlider()
        self.percentile.setRange(5, 95)
        self.percentile.setToolTip("A higher percentile gives fewer patches")
        self.percentile.valueChanged.connect(self._set_percentile)
        self.replay.setToolTip("Step through the passes")
        self.replay.valueChanged.connect(self.model.replay)
        self.patches = PatchList(self._current, model)
        self.patches.clicked.connect(self._go_to_patch)
        self.patches.activated.connect(self._go_to_patch)
        self.tools: dict[Tool, QPushButton] = {
            tool: toggle(text, partial(self._use, tool), tip)
            for tool, (text, tip) in _TOOLS.items()
        }
        self.reset = button("Reset", self._reset, "Forget the painted mask and the region")
        self.barcodes = Barcodes(model)
        self.encoder = EncoderForm()
        self.embed = button("Show barcodes", self._embed, "The fingerprints that a search compares")
        self.export = button("Export…", self._export, "For QuPath, CLAM or TRIDENT; or as images")
        self.settings = Form(
            method=choice_field("Method", _METHODS),
            order=choice_field("Order", _ORDERS),
            descriptor=choice_field("Colour", _DESCRIPTORS),
            field_um=SpinBox(label="Field, µm", min=64, max=1024, step=64),
        )
        self.standard = button("Standard", lambda: model.configure(**asdict(CollageSettings())))
        self.paper = button("As in the paper", lambda: model.configure(**asdict(PAPER_SETTINGS)))
        self.unusual = Text(style=SMALL_STYLE)
        self.settings.edited.connect(self._configure)
        self.lay_out_for_slide(
            "to see which few patches stand for it",
            self.calibration,
            self.summary,
            self.bar,
            self.draw_button,
            row("Show", *self.shown),
            self.legend,
            self.unusual,
            _sliders(Percentile=self.percentile, Replay=self.replay),
            self.patches,
            row(*self.tools.values(), self.reset),
            row(self.embed, self.export),
            TaskBar(model.embedding),
            self.barcodes,
            Fold(
                "Expert settings",
                self.settings,
                row(self.standard, self.paper),
                self.encoder,
                button("Take the region from QuPath…", self._import_region),
            ),
            grow=self.patches,
        )
        for signal in (self.model.changed, self.model.replayed, self.model.surveying.changed):
            signal.connect(self._refresh)
        for signal in (self.editor.tool_changed, self.editor.region.changed):
            signal.connect(self._refresh)
        model.configured.connect(self._refresh)
        self._current.changed.connect(self._draw_if_looked_at)
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._draw_if_looked_at()

    def _draw_if_looked_at(self) -> None:
        slide, task = self._current.slide, self.model.surveying
        wanted = self.isVisible() and self.model.survey is None and not (task.running or task.error)
        if wanted and slide is not None and not self._current.needs_calibration:
            self.model.draw()

    def _switch(self, text: str, overlay: Overlay) -> QCheckBox:
        box = QCheckBox(text)
        box.clicked.connect(overlay.set_visible)
        overlay.changed.connect(self._refresh)
        return box

    def _configure(self) -> None:
        chosen = self.settings.values()
        method, _, fraction = chosen.pop("method").partition(" ")
        fraction = float(fraction or self.model.settings.mosaic_fraction)
        self.model.configure(method=method, mosaic_fraction=fraction, **chosen)

    def _show_settings(self) -> None:
        settings = self.model.settings
        mosaic = f"mosaic {settings.mosaic_fraction:g}"
        self.settings.fill(
            method="splice" if settings.method == "splice" else mosaic,
            order=settings.order,
            descriptor=settings.descriptor,
            field_um=round(settings.field_um),
        )

    def _set_percentile(self, percentile: int) -> None:
        self.model.configure(percentile=percentile)

    def _go_to_patch(self, index: QModelIndex) -> None:
        self.layers.go_to(index.row())

    def _use(self, tool: Tool, wanted: bool) -> None:
        self.editor.use(tool if wanted else None)

    def _reset(self) -> None:
        if confirm(self, "Forget the painted mask and the drawn region of this slide?"):
            self.editor.clear()

    def _import_region(self) -> None:
        if path := choose_file(self, "Open a QuPath annotation", "GeoJSON (*.geojson *.json)"):
            self.editor.import_region(path)

    def _embed(self) -> None:
        self.model.embed(self.encoder.encoder)

    def _export(self) -> None:
        slide, collage = self._current.slide, self.model.collage
        assert slide is not None and collage is not None
        recipe, patches = self.model.recipe, self.model.patches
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

        self._notice.save(path, write)

    def _refresh(self) -> None:
        model, collage = self.model, self.model.collage
        count = 0 if collage is None else len(collage.fields)
        self.summary.setText(self._summarise())
        complete = all(overlay.layer is not None for overlay in self.shown.values())
        region_seen = self.editor.region.layer is not None or not model.region
        settled = model.survey is not None and complete and region_seen
        self.draw_button.setVisible(not settled and not model.surveying.running)
        self.draw_button.setEnabled(not self._current.needs_calibration)
        for box, overlay in self.shown.items():
            box.setEnabled(overlay.layer is not None)
            box.setChecked(overlay.visible)
        self.legend.setText(self._explain_tissue())
        self._show_settings()
        self.unusual.setText(_UNUSUAL * (model.settings != CollageSettings()))
        splice = model.settings.method == "splice"
        with QSignalBlocker(self.percentile), QSignalBlocker(self.replay):
            self.percentile.setValue(round(model.settings.percentile))
            self.replay.setMaximum(count)
            self.replay.setValue(model.passes_shown)
        self.percentile.setEnabled(splice)
        self.replay.setEnabled(splice and count > 0)
        for tool, control in self.tools.items():
            control.setEnabled(self.editor.mask.layer is not None)
            control.setChecked(self.editor.tool == tool)
        corrected = model.survey is not None and model.survey.tissue.corrected
        self.reset.setEnabled(corrected or bool(model.surveying.error))
        self.embed.setEnabled(count > 0)
        self.export.setEnabled(count > 0)

    def _explain_tissue(self) -> str:
        if self.editor.mask.visible:
            return "Green is tissue. Orange was left out as pen, edges or dust."
        if self.model.survey is not None and self.model.survey.tissue.dropped.any():
            return "Pen, edges or dust were left out. Tick Tissue to see."
        return ""

    def _summarise(self) -> str:
        if (collage := self.model.collage) is None:
            return ""
        patches, fields = len(collage.fields), len(collage.passes)
        stand = "1 patch stands" if patches == 1 else f"{patches:,} patches stand"
        yours = ", as you corrected it" if collage.lattice.tissue.corrected else ""
        yours = ", within your region" if self.model.region else yours
        return f"{stand} for {counted(fields, 'field')} of tissue{yours}"


def _sliders(**sliders: QLabeledSlider) -> QWidget:
    box = QWidget()
    layout = QFormLayout(box, verticalSpacing=2)
    layout.setContentsMargins(0, 0, 0, 0)
    for caption, slider in sliders.items():
        layout.addRow(caption, slider)
    return box
