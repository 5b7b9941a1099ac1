"""Shows a slide's layer without blocking the window, and never on a black canvas.

napari slices in the background only if the user has switched that on for every layer, in their
saved settings. So our layers are given their own slicing thread here, and the coarsest level is
drawn beneath them while sharper tiles load.
"""

from typing import Any

import numpy as np
from napari.layers import Image
from napari.qt import QtViewer
from qtpy.QtCore import QObject, Signal
from vispy import scene

from napari_splice.gui.canvas import private
from napari_splice.gui.canvas.coordinates import Frame
from napari_splice.gui.models.task import Task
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

    def __init__(self, view: QtViewer, layer: Image, parent: QObject) -> None:
        super().__init__(parent)
        self.task = Task(self)
        self.task.changed.connect(self._note_if_loaded)
        self._view, self._viewer, self._layer = view, view.viewer, layer
        self._slicing = private.Slicing(layer, self._want)
        self._backdrop = _Backdrop(self.task, private.scene_root(view))
        self._has_backdrop = False
        private.draw_event(view).connect(self._ask_early, position="first")
        for event in self._backdrop_events():
            event.connect(self._place_backdrop)

    def close(self) -> None:
        self.task.abandon()
        for event in self._backdrop_events():
            event.disconnect(self._place_backdrop)
        private.draw_event(self._view).disconnect(self._ask_early)
        self._backdrop.parent = None
        self._slicing.stop()
        self.deleteLater()

    def _backdrop_events(self) -> list[Any]:
        layer = self._layer.events
        changes = (layer.visible, layer.opacity, layer.scale, layer.translate, layer.affine)
        return [*changes, self._viewer.canvas.grid.events.enabled, self._viewer.dims.events.order]

    def _ask_early(self, event: object) -> None:
        """napari asks for tiles after drawing a frame. Asked before, they load meanwhile."""
        if self._layer.visible:
            private.update_visible_tiles(self._view)

    def _want(self) -> None:
        self.task.when_free(self._read)

    def _read(self) -> None:
        if self._has_backdrop:
            request = self._slicing.request()
            self.task.start(_STAGE, lambda _: request(), self._show_slice)
        else:
            top = self._layer.data[-1]
            self.task.start(_STAGE, lambda _: np.asarray(top), self._show_backdrop)

    def _show_backdrop(self, pixels: Any) -> None:
        self._backdrop.set_data(pixels)
        self._has_backdrop = True
        self._place_backdrop()
        self._want()

    def _show_slice(self, response: Any) -> None:
        self._slicing.show(response)
        self.sliced.emit()

    def _note_if_loaded(self) -> None:
        self._slicing.set_loaded(not self.task.running)

    def _place_backdrop(self) -> None:
        layer, viewer = self._layer, self._viewer
        upright = viewer.dims.displayed[-2] < viewer.dims.displayed[-1]
        unmoved = np.array_equal(layer.affine.affine_matrix, np.eye(3))
        plain = upright and unmoved and layer.opacity == 1 and not viewer.canvas.grid.enabled
        self._backdrop.visible = self._has_backdrop and layer.visible and plain
        self._backdrop.transform = scene.STTransform(
            scale=(layer.scale * layer.downsample_factors[-1])[::-1],
            translate=(layer.translate - layer.scale / 2)[::-1],
        )
