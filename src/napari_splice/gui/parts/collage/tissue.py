"""The tissue layer, and the user's corrections: painting the mask and drawing a region."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from napari.layers import Shapes
from numpy.typing import ArrayLike
from qtpy.QtCore import QObject, Qt, Signal
from qtpy.QtGui import QKeyEvent

from napari_splice.errors import SpliceError
from napari_splice.export import read_annotation
from napari_splice.gui.canvas import tools
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.overlays import Overlay, Tint, line_width, tinted_labels
from napari_splice.gui.models.collage import CollageModel
from napari_splice.gui.models.task import timer
from napari_splice.gui.parts.collage.layers import EXPORTED_AS
from napari_splice.gui.widgets.controls import ACCENT
from napari_splice.patching import clear_corrections, save_mask, save_region
from napari_splice.slide import Slide

Tool = Literal["paint", "erase", "region"]
TISSUE, DROPPED = 1, 2
_COLOURS = ("#1fbf4b", "#ff9500")
_BRUSH_ON_SCREEN = 28
_PAUSE_BEFORE_SAVING = 500  # Milliseconds.


class _Correcting(tools.Tool):
    """Stands for napari's brush or lasso, so that no other tool is in hand meanwhile."""

    takes_mouse = False

    def __init__(self, canvas: Canvas) -> None:
        super().__init__("Correct the tissue", hint="Drag with the right button to move.")
        self._tools = canvas.tools

    def key_pressed(self, event: QKeyEvent) -> bool:
        if escape := event.key() == Qt.Key.Key_Escape:
            self._tools.use(None)
        return escape


class TissueEditor(QObject):
    """Edits are stored as soon as the user pauses, and the collage follows."""

    tool_changed = Signal()

    def __init__(self, canvas: Canvas, model: CollageModel) -> None:
        super().__init__(canvas)
        self.mask = Tint(canvas, kept=True)
        self.region = Overlay(canvas)
        self._canvas, self._model = canvas, model
        self._correcting = _Correcting(canvas)
        self._stored_mask: Any = None
        self._stored_region: list[Any] = []
        self._paused = timer(self, _PAUSE_BEFORE_SAVING, self._save_and_redraw)
        model.surveyed.connect(self._show)
        model.region_read.connect(self.show_region)
        canvas.current.leaving.connect(self._save)
        canvas.current.changed.connect(self._put_down)
        canvas.viewer.layers.events.removing.connect(self._save_if_ours)
        canvas.viewer.layers.selection.events.active.connect(self._announce_tool)

    @property
    def tool(self) -> Tool | None:
        active = self._canvas.viewer.layers.selection.active
        if active is None or active.mode == "pan_zoom":
            return None
        if active is self.mask.layer:
            return "erase" if active.mode == "erase" else "paint"
        return "region" if active is self.region.layer else None

    def use(self, tool: Tool | None) -> None:
        viewer = self._canvas.viewer
        if tool is None or self.mask.layer is None:
            self._canvas.tools.use(None)
        elif tool == "region":
            layer = self.region.layer or self._add_region_layer([])
            layer.current_edge_width = line_width(viewer)
            self._activate(layer, "add_polygon_lasso")
        else:
            layer = self.mask.layer
            layer.selected_label = TISSUE
            layer.brush_size = max(1, _BRUSH_ON_SCREEN / viewer.scene.camera.zoom / layer.scale[0])
            self.mask.hide_others()
            self._activate(layer, tool)
        self._announce_tool()

    def import_region(self, path: Path) -> None:
        self._replace(lambda slide: save_region(slide, read_annotation(path, slide)))

    def clear(self) -> None:
        """Forget the painted mask and the region."""
        self._replace(clear_corrections)

    def _replace(self, change: Callable[[Slide], object]) -> None:
        if (shown := self._canvas.shown) is None:
            return
        self._save()
        try:
            change(shown.slide)
        except SpliceError as error:
            self._model.surveying.fail(str(error))
            return
        self._put_down()
        self.mask.clear()
        self.region.clear()
        self._canvas.current.corrected.emit()

    def _put_down(self) -> None:
        if self._canvas.tools.current is self._correcting:
            self._canvas.tools.use(None)

    def _activate(self, layer: Any, mode: str) -> None:
        self._canvas.tools.use(self._correcting)
        layer.visible = True
        self._canvas.viewer.layers.selection.active = layer
        layer.mode = mode

    def _show(self) -> None:
        shown, found = self._canvas.shown, self._model.survey
        assert shown is not None and found is not None
        tissue = found.tissue
        # An existing layer holds the user's strokes and their undo history, so it is left alone.
        if self.mask.layer is None or self.mask.layer.data.shape != tissue.mask.shape:
            labels = tissue.dropped.astype(np.uint8) * DROPPED
            labels[tissue.mask] = TISSUE
            self._stored_mask = tissue.mask
            placement = shown.frame.placement(tissue.downsample)
            if not self.mask.reuse(labels, placement):
                marks = {"name": "Tissue", "metadata": {EXPORTED_AS: "tissue"}}
                layer = tinted_labels(labels, _COLOURS, visible=False, **marks, **placement)
                self._watch(layer, layer.events.paint, layer.events.set_data)
                self.mask.show(layer)
        self.show_region()

    def show_region(self, polygons: Sequence[ArrayLike] = ()) -> None:
        """A stored region decides what is searched, so it is outlined under every tab."""
        polygons = polygons or self._model.region
        if (shown := self._canvas.shown) and polygons and self.region.layer is None:
            self._add_region_layer([shown.frame.to_world(polygon) for polygon in polygons])

    def _add_region_layer(self, polygons: list[Any]) -> Shapes:
        assert self._canvas.shown is not None
        layer = Shapes(
            polygons or None,
            ndim=2,
            shape_type="polygon",
            name="Collage region",
            face_color="transparent",
            edge_color=ACCENT,
            edge_width=line_width(self._canvas.viewer),
            opacity=1,
            units=self._canvas.shown.frame.units,
        )
        self._watch(layer, layer.events.data)
        self.region.show(layer)
        self._stored_region = self._drawn_region()
        return layer

    def _watch(self, layer: Any, *edits: Any) -> None:
        for edit in edits:
            edit.connect(self._on_edit)
        layer.events.mode.connect(self._announce_tool)

    def _drawn_region(self) -> list[Any]:
        assert self._canvas.shown is not None
        frame, layer = self._canvas.shown.frame, self.region.layer
        outlines = (
            _ellipse(corners) if kind == "ellipse" else corners
            for corners, kind in zip(layer.data, layer.shape_type, strict=True)
            if kind in ("polygon", "rectangle", "ellipse") and len(corners) >= 3
        )
        return [frame.to_slide(outline).tolist() for outline in outlines]

    def _on_edit(self) -> None:
        self._paused.start()

    def _save_if_ours(self, event: Any) -> None:
        if self._canvas.viewer.layers[event.index] in (self.mask.layer, self.region.layer):
            self._save_and_redraw()

    def _save_and_redraw(self) -> None:
        if self._save():
            self._canvas.current.corrected.emit()

    def _save(self) -> bool:
        """Store what has changed, and say whether anything had."""
        shown, changed = self._canvas.shown, False
        if shown is None:
            return False
        try:
            if self.mask.layer is not None:
                painted = self.mask.layer.data == TISSUE
                if not np.array_equal(painted, self._stored_mask):
                    save_mask(shown.slide, painted, self.mask.layer.scale[0] / shown.frame.step)
                    self._stored_mask, changed = painted, True
            if self.region.layer is not None and self._drawn_region() != self._stored_region:
                save_region(shown.slide, self._drawn_region())
                self._stored_region, changed = self._drawn_region(), True
        except SpliceError as error:
            self._canvas.notice.say(str(error))
        return changed

    def _announce_tool(self) -> None:
        self.tool_changed.emit()


def _ellipse(corners: Any) -> Any:
    """The outline of the ellipse within four corners, which is how napari stores one."""
    turn = np.linspace(0, 2 * np.pi, 64, endpoint=False)[:, None]
    axes = (corners[1] - corners[0]) / 2, (corners[3] - corners[0]) / 2
    return corners.mean(axis=0) + np.cos(turn) * axes[0] + np.sin(turn) * axes[1]
