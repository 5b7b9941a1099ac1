"""The Latent map part's controls."""

from typing import TYPE_CHECKING

from magicgui.widgets import SpinBox
from qtpy.QtCore import Qt

from napari_splice.evaluation.latent_map import MOST_POINTS
from napari_splice.export.maps import write_map
from napari_splice.gui.canvas.opening import SlideOpener
from napari_splice.gui.models.archive import heading
from napari_splice.gui.models.latent_map import MapModel
from napari_splice.gui.parts.latent_map.layers import MapLayers
from napari_splice.gui.parts.latent_map.preview import Preview
from napari_splice.gui.parts.part import Part
from napari_splice.gui.widgets.controls import (
    SMALL_STYLE,
    WARNING_STYLE,
    Fold,
    Text,
    button,
    choice,
    column,
    narrow_list,
    row,
    show_choice,
    toggle,
)
from napari_splice.gui.widgets.dialogs import choose_output
from napari_splice.gui.widgets.floating import Notice
from napari_splice.gui.widgets.forms import CalibrationEntry, Form, choice_field
from napari_splice.gui.widgets.task_bar import TaskBar
from napari_splice.words import counted

if TYPE_CHECKING:
    from napari_splice.gui.parts.latent_map.plot import Plot

_SCOPES = {"This slide": "slide", "The archive": "archive", "Slide and archive": "both"}
_FEATURES = {"What compression keeps (VAE)": "vae", "What a search compares": "encoder"}
_HINT = "Scroll to zoom. Double-click to see all."
_SAVED_AS = {"Picture": ".png", "Table": ".csv"}


class LatentMapPart(Part):
    def __init__(
        self, opener: SlideOpener, notice: Notice, model: MapModel, layers: MapLayers
    ) -> None:
        super().__init__(opener)
        self.model, self._notice, self._layers = model, notice, layers
        self.plot: Plot | None = None
        self.scope = choice(_SCOPES, model.scope, self._take_settings)
        other = "Another number gives other patches and another layout"
        self.settings = Form(
            features=choice_field("Likeness", _FEATURES),
            points=SpinBox(label="Patches", min=100, max=MOST_POINTS, step=1000),
            seed=SpinBox(label="Random seed", max=9999, tooltip=other),
        )
        self.settings.edited.connect(self._take_settings)
        self._show_settings()
        self.draw = button("Draw the map", self._draw)
        self.advice, self.status, self.separation = Text(), Text(), Text(style=SMALL_STYLE)
        self.warning = Text(style=WARNING_STYLE)
        self.colour = narrow_list()
        self.colour.activated.connect(self._colour)
        self.lasso = toggle("Lasso", self._arm, "Draw around points to see them on the slide")
        self.save = button("Save…", self._save, "As a picture or a table")
        self.preview = Preview(model)
        tools = row("Colour", self.colour, self.lasso, self.save, grow=self.colour)
        self._result = column(tools, self.preview, self.status, self.separation)
        self.bar = TaskBar(model.task)
        self.lay_out(
            row(self.scope, self.draw),
            self.advice,
            CalibrationEntry(self._current),
            self.bar,
            self.warning,
            self._result,
            Fold("Expert settings", self.settings),
            grow=self._result,
        )
        model.changed.connect(self._show_map)
        model.configured.connect(self._show_settings)
        for signal in (model.circled, self._current.changed):
            signal.connect(self._show_selection)
        for signal in (model.configured, model.measured, model.task.changed):
            signal.connect(self._refresh)
        self._show_map()

    def _take_settings(self) -> None:
        self.model.configure(self.scope.currentData(), **self.settings.values())

    def _show_settings(self) -> None:
        model = self.model
        show_choice(self.scope, model.scope)
        self.settings.fill(features=model.features, points=model.points, seed=model.seed)

    def _draw(self) -> None:
        self._take_settings()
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
            self._notice.save(path, lambda _: write_map(path, found, colour, overwrite=True))

    def _add_plot(self) -> "Plot":
        """At the first map: pyqtgraph is slow to import."""
        from napari_splice.gui.parts.latent_map.plot import Plot

        plot = Plot()
        plot.hovered.connect(self.preview.show_point)
        plot.clicked.connect(self._layers.go_to)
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
                self.colour.addItem(heading(name), name)
            show_choice(self.colour, self.model.column)
            self.plot = self.plot or self._add_plot()
            self.plot.show_groups(found.places, groups)
        self._show_selection()

    def _show_selection(self) -> None:
        if self.plot is not None:
            self.plot.mark(self.model.selection)
        self._refresh()

    def _refresh(self) -> None:
        model, missing = self.model, self.model.lacking
        uncalibrated = self._current.needs_calibration and model.scope != "archive"
        self.draw.setEnabled(not (missing or uncalibrated or model.task.running))
        waiting = model.map is None and not model.task.running
        purpose = (
            "Each point will be a patch, and like patches lie together. Point at one to see it."
        )
        self.advice.setText(missing or (purpose if waiting else ""))
        failed = model.map.failed if model.map else []
        left_out = f"Left out: {counted(len(failed), 'slide')}. "
        self.warning.setText(left_out + failed[0].reason if failed else "")
        self.separation.setText(model.separation)
        circled, here = len(model.selection), len(model.on_screen(model.selection))
        hint = "Draw around some points." if self.lasso.isChecked() else _HINT
        self.status.setText(f"{circled:,} circled, {here:,} on this slide." if circled else hint)
