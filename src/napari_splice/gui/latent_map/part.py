"""The Latent map part's controls."""

from typing import TYPE_CHECKING

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QSpinBox

from napari_splice.errors import SpliceError
from napari_splice.evaluation.latent_map import MOST_POINTS
from napari_splice.export.maps import write_map
from napari_splice.extras import require_extra
from napari_splice.gui.archive.model import ArchiveModel
from napari_splice.gui.archive.table import heading
from napari_splice.gui.calibration import CalibrationRequest
from napari_splice.gui.controls import (
    WARNING_STYLE,
    Fold,
    TaskBar,
    Text,
    button,
    choice,
    column,
    row,
    toggle,
)
from napari_splice.gui.dialogs import choose_output
from napari_splice.gui.latent_map.highlight import Highlight
from napari_splice.gui.latent_map.model import MapModel
from napari_splice.gui.latent_map.preview import Preview
from napari_splice.gui.part import Part
from napari_splice.gui.task import Task
from napari_splice.words import counted

if TYPE_CHECKING:
    from napari_splice.gui.latent_map.plot import Plot

_SCOPES = {"This slide": "slide", "The archive": "archive", "Slide and archive": "both"}
_FEATURES = {"What compression keeps (VAE)": "vae", "What a search compares": "encoder"}
_SAVED_AS = {"Picture": ".png", "Table": ".csv"}


class LatentMapPart(Part):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        model = self.model = workspace.model(MapModel)
        self.highlight = workspace.model(Highlight)
        self._archives = workspace.model(ArchiveModel)
        self._saving = Task(workspace)
        self.plot: Plot | None = None
        self.scope = choice(_SCOPES, model.scope, self._take_settings)
        self.features = choice(_FEATURES, model.features, self._take_settings)
        self.points = QSpinBox(minimum=100, maximum=MOST_POINTS, singleStep=1000)
        self.seed = QSpinBox(maximum=9999)
        self.points.setValue(model.points)
        self.seed.setValue(model.seed)
        self.draw = button("Draw the map", self._draw)
        self.advice, self.status, self.separation = Text(), Text(), Text(style="font-size: 8pt;")
        self.warning = Text(style=WARNING_STYLE)
        self.colour = QComboBox()
        self.colour.activated.connect(self._colour)
        self.lasso = toggle("Lasso", self._arm, "Draw around points to see them on the slide")
        self.save = button("Save…", self._save, "As a picture or a table")
        self.preview = Preview(workspace)
        tools = row("Colour", self.colour, self.lasso, self.save)
        tools.layout().setStretch(1, 2)
        self._result = column(tools, self.preview, self.status, self.separation)
        self.bar = TaskBar(model.task)
        self.lay_out(
            row(self.scope, self.draw),
            self.advice,
            CalibrationRequest(workspace),
            self.bar,
            self.warning,
            self._result,
            TaskBar(self._saving),
            Fold(
                "Expert settings",
                row("Likeness", self.features),
                row("Patches", self.points, "Seed", self.seed),
            ),
            grow=self._result,
        )
        model.changed.connect(self._show_map)
        for signal in (model.circled, workspace.current_changed):
            signal.connect(self._show_selection)
        for signal in (model.measured, model.task.changed, self._archives.changed):
            signal.connect(self._refresh)
        self._show_map()

    def _take_settings(self) -> None:
        model = self.model
        model.scope, model.features = self.scope.currentData(), self.features.currentData()
        for box in (self.points, self.seed):
            box.interpretText()
        model.points, model.seed = self.points.value(), self.seed.value()
        self._refresh()

    def _draw(self) -> None:
        self._take_settings()
        try:
            require_extra("pyqtgraph", "map", "The latent map")
        except SpliceError as error:
            self.model.task.fail(str(error))
        else:
            self.model.draw()

    def _colour(self) -> None:
        self.model.colour(self.colour.currentData())

    def _arm(self, armed: bool) -> None:
        assert self.plot is not None
        self.plot.lasso = armed
        self.plot.setCursor(Qt.CursorShape.CrossCursor if armed else Qt.CursorShape.ArrowCursor)
        if not armed:
            self.model.circle(self.model.selection[:0])
        self._refresh()

    def _save(self) -> None:
        found, colour = self.model.map, self.model.column
        if found is not None and (path := choose_output(self, "Save the map", "map", _SAVED_AS)):
            self._saving.start(
                "Saving",
                lambda _: write_map(path, found, colour, overwrite=True),
                lambda _: self.workspace.notice.saved(path),
            )

    def _add_plot(self) -> "Plot":
        """At the first map: pyqtgraph is an extra, and slow to import."""
        from napari_splice.gui.latent_map.plot import Plot

        plot = Plot()
        plot.hovered.connect(self.preview.show_point)
        plot.clicked.connect(self.model.go_to)
        plot.circled.connect(self.model.circle)
        self._result.layout().insertWidget(1, plot, 100)
        return plot

    def _show_map(self) -> None:
        found = self.model.map
        self._result.setVisible(found is not None)
        groups = found.groups(self.model.column) if found else []
        self.preview.show_groups(groups)
        if found is not None:
            self.colour.clear()
            for name in found.columns:
                self.colour.addItem(heading(name)[:24], name)
            self.colour.setCurrentIndex(found.columns.index(self.model.column))
            self.plot = self.plot or self._add_plot()
            self.plot.show_groups(found.places, groups)
        self._show_selection()

    def _show_selection(self) -> None:
        if self.plot is not None:
            self.plot.mark(self.model.selection)
        self._refresh()

    def _refresh(self) -> None:
        model, missing = self.model, self._missing()
        self.draw.setEnabled(not missing and not model.task.running)
        waiting = model.map is None and not model.task.running
        purpose = "Each point will be a patch of tissue, and like patches lie together."
        self.advice.setText(missing or (purpose if waiting else ""))
        failed = model.map.failed if model.map else []
        left_out = f"Left out: {counted(len(failed), 'slide')}. "
        self.warning.setText(left_out + failed[0].reason if failed else "")
        self.separation.setText(model.separation)
        circled, here = len(model.selection), len(model.on_screen(model.selection))
        hint = "Draw around some points." if self.lasso.isChecked() else "Scroll to zoom."
        self.status.setText(f"{circled:,} circled, {here:,} on this slide." if circled else hint)

    def _missing(self) -> str:
        if self.model.scope != "archive" and self.workspace.current is None:
            return "Drop a slide on the window to map its tissue, or choose the archive."
        if self.model.scope != "slide" and not self._archives.cases:
            return "Open an archive with some slides first, under Archive."
        return ""
