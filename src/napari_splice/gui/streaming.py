"""Shows a slide's layer without blocking the window, and never on a black canvas.

napari slices in the background only if the user has switched that on for every layer, in their
saved settings. So our layers are given their own slicing thread here, through napari's private
slice requests, and the coarsest level is drawn beneath them while sharper tiles load.
"""

from typing import Any

import numpy as np
from napari.layers import Image
from napari.qt import QtViewer
from qtpy.QtCore import QObject, Signal
from vispy import scene

from napari_splice.gui.frame import Frame, is_transposed
from napari_splice.gui.task import Task
from napari_splice.slide import Slide

_STAGE = "Reading the slide"


def slide_layer_arguments(slide: Slide) -> dict[str, Any]:
    """What napari needs, beside `slide.padded_levels`, to make a slide's layer."""
    return {
        "name": slide.name,
        "rgb": True,
        "multiscale": True,
        "cache": False,  # The slide has its own, bounded.
        "contrast_limits": (0, 255),
        "interpolation2d": "linear",
        "metadata": {"slide": slide},
        **Frame(slide.mpp).placement(),
    }


def with_levels(slide: Slide) -> Slide:
    """Build the slide's arrays now, on a worker: the first time, importing dask takes a second."""
    _ = slide.padded_levels
    return slide


class _Backdrop(scene.visuals.Image):
    """The coarsest level, drawn only while `reading` has not delivered the view."""

    def __init__(self, reading: Task, parent: Any) -> None:
        self._reading = reading
        super().__init__(interpolation="linear", parent=parent)
        self.order, self.visible = -1, False
        self.set_gl_state("translucent", depth_test=False)

    def draw(self) -> None:
        if self._reading.running or self._reading.error:
            super().draw()


class Stream(QObject):
    """Feeds one slide layer in one canvas. Only the latest view asked for is ever read."""

    sliced = Signal()

    def __init__(self, canvas: QtViewer, layer: Image, parent: QObject) -> None:
        super().__init__(parent)
        self.task = Task(self)
        self.task.changed.connect(self._note_if_loaded)
        self._canvas, self._viewer, self._layer = canvas.canvas, canvas.viewer, layer
        self._state = layer._slicing_state
        self._backdrop = _Backdrop(self.task, self._canvas.view.scene)
        self._has_backdrop = False
        self._state._set_view_slice = self._want
        layer.refresh = self._refresh
        self._canvas._scene_canvas.events.draw.connect(self._ask_early, position="first")
        for event in self._backdrop_events():
            event.connect(self._place_backdrop)

    def close(self) -> None:
        self.task.abandon()
        for event in self._backdrop_events():
            event.disconnect(self._place_backdrop)
        self._canvas._scene_canvas.events.draw.disconnect(self._ask_early)
        self._backdrop.parent = None
        self._state._set_view_slice = lambda: None  # Its slide may be closed by now.
        del self._layer.refresh
        self.deleteLater()

    def _backdrop_events(self) -> list[Any]:
        layer = self._layer.events
        changes = (layer.visible, layer.opacity, layer.scale, layer.translate, layer.affine)
        return [*changes, self._viewer.canvas.grid.events.enabled, self._viewer.dims.events.order]

    def _ask_early(self, event: object) -> None:
        """napari asks for tiles after drawing a frame. Asked before, they load meanwhile."""
        if self._layer.visible:
            self._canvas.on_draw()

    def _refresh(self, event: object = None, *, extent: bool = True, **_: bool) -> None:
        self._layer._refresh_sync(extent=extent, force=True)
        if self._layer.visible:
            self._want()

    def _want(self) -> None:
        self.task.when_free(self._read)

    def _read(self) -> None:
        layer, state = self._layer, self._state
        if not self._has_backdrop:
            # Making a slice request reads the coarsest level, so that is fetched first.
            read_level, top = layer._level_materializer, len(layer.data) - 1
            self.task.start(_STAGE, lambda _: read_level(top), self._show_backdrop)
            return
        request = state._make_slice_request_internal(
            slice_input=state._slice_input,
            data_slice=state.data_slice,
            dask_indexer=state.dask_optimized_slicing,
        )
        self.task.start(_STAGE, lambda _: request(), self._show_slice)

    def _show_backdrop(self, pixels: Any) -> None:
        self._backdrop.set_data(pixels)
        self._has_backdrop = True
        self._place_backdrop()
        self._want()

    def _show_slice(self, response: Any) -> None:
        first = self._state._slice.empty
        self._state._update_slice_response(response)
        self._layer._refresh_sync(data_displayed=True, thumbnail=first)
        self.sliced.emit()

    def _note_if_loaded(self) -> None:
        self._state._set_loaded(not self.task.running)

    def _place_backdrop(self) -> None:
        layer, viewer = self._layer, self._viewer
        upright = not is_transposed(viewer)
        unmoved = np.array_equal(layer.affine.affine_matrix, np.eye(3))
        plain = upright and unmoved and layer.opacity == 1 and not viewer.canvas.grid.enabled
        self._backdrop.visible = self._has_backdrop and layer.visible and plain
        self._backdrop.transform = scene.STTransform(
            scale=(layer.scale * layer.downsample_factors[-1])[::-1],
            translate=(layer.translate - layer.scale / 2)[::-1],
        )
