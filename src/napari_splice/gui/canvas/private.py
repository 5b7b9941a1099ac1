"""Every use of napari's private names and classes. A new napari may need changes here only."""

from collections.abc import Callable
from typing import Any

import napari
from napari.layers import Image
from napari.qt import QtViewer
from napari.utils.task_status import Status
from qtpy.QtWidgets import QMainWindow, QWidget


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


class Slicing:
    """Takes a multiscale layer's slicing from napari, which calls `wanted` instead."""

    def __init__(self, layer: Image, wanted: Callable[[], None]) -> None:
        self._layer, self._state, self._wanted = layer, layer._slicing_state, wanted
        self._state._set_view_slice = wanted
        layer.refresh = self._refresh

    def stop(self) -> None:
        self._state._set_view_slice = lambda: None  # Its slide may be closed by now.
        del self._layer.refresh

    def read_coarsest(self) -> Any:
        """For a worker. Making a request reads this level, so it is fetched first."""
        return self._layer._level_materializer(len(self._layer.data) - 1)

    def request(self) -> Callable[[], Any]:
        """What reads the present view on a worker, for `show`."""
        state = self._state
        return state._make_slice_request_internal(
            slice_input=state._slice_input,
            data_slice=state.data_slice,
            dask_indexer=state.dask_optimized_slicing,
        )

    def show(self, response: Any) -> None:
        first = self._state._slice.empty
        self._state._update_slice_response(response)
        self._layer._refresh_sync(data_displayed=True, thumbnail=first)

    def set_loaded(self, loaded: bool) -> None:
        self._state._set_loaded(loaded)

    def _refresh(self, event: object = None, *, extent: bool = True, **_: bool) -> None:
        self._layer._refresh_sync(extent=extent, force=True)
        if self._layer.visible:
            self._wanted()
