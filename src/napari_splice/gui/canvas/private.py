"""Every use of napari's private names and classes. A new napari may need changes here only."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Labels, Layer
from napari.qt import QtViewer
from napari.utils.task_status import Status
from numpy.typing import NDArray
from qtpy.QtWidgets import QMainWindow, QWidget

from napari_splice.gui.models.task import timer
from napari_splice.slide import Box


def unwrapped(viewer: napari.Viewer) -> napari.Viewer:
    """Plugin widgets are given a proxy that warns of every private name."""
    return getattr(viewer, "__wrapped__", viewer)


def main_window(viewer: napari.Viewer) -> QMainWindow:
    return viewer.window._qt_window


def qt_viewer(viewer: napari.Viewer) -> QtViewer:
    return viewer.window._qt_viewer


def canvas_widget(view: QtViewer) -> QWidget:
    return view.canvas.native


def scene_root(view: QtViewer) -> Any:
    """The vispy node that holds the layers."""
    return view.canvas.view.scene


def draw_event(view: QtViewer) -> Any:
    return view.canvas._scene_canvas.events.draw


def update_visible_tiles(view: QtViewer) -> None:
    view.canvas.on_draw()


def closing_warning(viewer: napari.Viewer, warning: str) -> Callable[[bool], object]:
    """A switch: while it is on, napari shows `warning` to a user who closes the window."""
    statuses = viewer.window._task_status_manager
    entry = statuses.register_task_status("SPLICE", Status.COMPLETED, "")
    return lambda on: statuses.update_task_status(
        entry, Status.BUSY if on else Status.COMPLETED, warning
    )


def intercept_opening(view: QtViewer, take: Callable[[list[str]], list[str]]) -> None:
    """Pass what is dropped or opened to `take`, which returns what napari should still read."""
    napari_open = view._qt_open

    def open_rest(filenames: list[str], stack: Any, **options: Any) -> None:
        if rest := filenames if options.get("choose_plugin") else take(filenames):
            napari_open(rest, stack, **options)

    view._qt_open = open_rest


class Turning:
    """Turns and mirrors all that a canvas shows about its middle, as napari's 2D camera cannot.

    The world stays as it is, so that no layer has to change, and napari's own tools still work.
    """

    def __init__(self, view: QtViewer) -> None:
        self.matrix: NDArray[np.float64] = np.eye(2)
        """From x, y on the screen as napari would draw it to the screen as it is drawn."""
        self._canvas, self._viewer = view.canvas, view.viewer
        camera = self._camera = view.canvas.camera._2D_camera
        self._place_scene, camera._set_scene_transform = camera._set_scene_transform, self._place
        self._pan_camera, camera.pan = camera.pan, self._pan
        self._zoom_camera, camera.zoom = camera.zoom, self._zoom
        self._to_world = self._viewer.canvas_to_world
        vars(self._viewer)["canvas_to_world"] = self._canvas_to_world
        # napari reads the tiles between two corners, which on a slant leaves out the other two.
        corners = {"_viewbox_corners_in_world": property(lambda _: self._corners())}
        view.canvas.__class__ = type("TurningCanvas", (type(view.canvas),), corners)

    def set(self, matrix: NDArray[np.float64]) -> None:
        self.matrix = matrix
        self._camera.view_changed()

    def _place(self, transform: Any) -> None:
        middle, turn = np.divide(self._canvas.view.size, 2), np.eye(4)
        turn[:2, :2], turn[3, :2] = self.matrix.T, middle - self.matrix @ middle
        transform.matrix = transform.matrix @ turn
        self._place_scene(transform)

    def _pan(self, shift: NDArray[np.float64]) -> None:
        flips = np.sign(self._camera.transform.scale[:2])
        self._pan_camera(flips * (self.matrix.T @ (flips * shift[:2])))
        self._tell_napari()

    def _zoom(self, factor: Any, centre: Any = None) -> None:
        self._zoom_camera(factor, centre)
        self._tell_napari()

    def _tell_napari(self) -> None:
        """It would hear of the mouse's move at the next frame, and linked panes one later."""
        self._canvas.camera.on_draw(None)

    def _canvas_to_world(self, yx: Any, viewbox: Any = None) -> NDArray[np.float64]:
        if self._viewer.dims.ndisplay == 2 and not self._viewer.canvas.grid.enabled:
            middle = np.divide(self._viewer.canvas.size, 2)
            yx = middle + self.matrix[::-1, ::-1].T @ (yx - middle)
        return self._to_world(yx, viewbox)

    def _corners(self) -> NDArray[np.float64]:
        height, width = self._viewer.canvas.viewbox_size(self._viewer.layers)
        corners = [self._canvas_to_world((y, x)) for y in (0, height) for x in (0, width)]
        return np.array([np.min(corners, axis=0), np.max(corners, axis=0)])


def set_source(layer: Image, path: str) -> None:
    layer._source = type(layer.source)(path=path, reader_plugin="napari-splice")


def defer_painting_aids(layer: Labels) -> None:
    """Their visuals take as long to build as the layer's own, so they wait for a tool."""
    aids = [layer._overlays[name] for name in ("polygon", "brush_stroke")]

    def show(_: object = None) -> None:
        for aid in aids:
            aid.visible = layer.mode != "pan_zoom"

    show()
    layer.events.mode.connect(show)


class _ControlsOnDemand(dict[Layer, QWidget]):
    def __init__(self, controls: Any) -> None:
        super().__init__(controls.widgets)
        self._controls = controls

    def __missing__(self, layer: Layer) -> QWidget:
        self._controls._add(SimpleNamespace(value=layer))
        return self[layer]


def defer_layer_controls(view: QtViewer) -> None:
    """Build a layer's controls when they are looked at. napari does so for every new layer."""
    controls, layers = view.controls, view.viewer.layers
    controls.widgets = _ControlsOnDemand(controls)
    soon = timer(controls, 0, lambda: controls.isVisible() and controls._populate())
    layers.events.inserted.disconnect(controls._add)
    layers.events.removed.disconnect(controls._remove)
    layers.selection.events.changed.disconnect(controls._populate)
    layers.events.removed.connect(lambda e: e.value in controls.widgets and controls._remove(e))
    layers.selection.events.changed.connect(lambda _: soon.start())
    view.dockLayerControls.visibilityChanged.connect(lambda _: soon.start())


def before_saving_layout(window: QMainWindow, action: Callable[[], object]) -> None:
    """napari may keep a closing window's docks as the user's own choice."""
    save = window._save_current_window_settings
    window._save_current_window_settings = lambda: (action(), save())


class Slicing:
    """Takes a multiscale layer's slicing from napari.

    It calls `stale` when it wants the layer read again, and `seen` with the corners of each
    frame, in level-0 pixels, and the level if that is not free to choose.
    """

    def __init__(
        self,
        layer: Image,
        stale: Callable[[], None],
        seen: Callable[[NDArray[np.integer], int | None], None],
    ) -> None:
        self._layer, self._state, self._stale, self._seen = layer, layer._slicing_state, stale, seen
        self._state._set_view_slice = lambda: self._stale()
        layer.refresh, layer._update_level_and_corners = self._refresh, self._see

    def stop(self) -> None:
        self._stale = lambda: None  # Its slide may be closed by now.
        self._layer._update_level_and_corners = lambda *_: None
        del self._layer.refresh

    @contextmanager
    def paused(self) -> Iterator[None]:
        stale, self._stale = self._stale, lambda: None
        try:
            yield
        finally:
            self._stale = stale

    def request(self, level: int, box: Box) -> Callable[[], Any]:
        """What reads a box of a level on a worker, for `show`."""
        state = self._state
        request = state._make_slice_request_internal(
            slice_input=state._slice_input, data_slice=state.data_slice, dask_indexer=nullcontext
        )
        return replace(request, data_level=level, corner_pixels=_corner_pixels(box))

    def show(self, response: Any, level: int, box: Box) -> None:
        first = self._state._slice.empty
        self._layer._data_level, self._layer.corner_pixels = level, _corner_pixels(box)
        self._state._update_slice_response(response)
        self._layer._refresh_sync(data_displayed=True, thumbnail=first)

    def clear(self) -> None:
        state = self._state
        state._slice = state._slice.make_empty(slice_input=state._slice_input, rgb=True)
        self._layer._refresh_sync(data_displayed=True, force=True)

    def set_loaded(self, loaded: bool) -> None:
        self._state._set_loaded(loaded)

    def _see(self, corners: NDArray[np.integer], _: object, axes: list[int]) -> None:
        layer = self._layer
        if self._state._slice_input.ndisplay == 3:
            self._seen(np.array([(0, 0), layer.level_shapes[0]]), len(layer.data) - 1)
        else:
            self._seen(corners[:, np.argsort(axes)], layer.locked_data_level)

    def _refresh(self, event: object = None, *, extent: bool = True, **_: bool) -> None:
        self._layer._refresh_sync(extent=extent, force=True)
        self._stale()


def _corner_pixels(box: Box) -> NDArray[np.integer]:
    return np.array([(box.y, box.x), (box.bottom - 1, box.right - 1)])
