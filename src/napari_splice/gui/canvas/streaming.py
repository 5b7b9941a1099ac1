"""Shows a slide's layer without blocking the window, and never on a black canvas.

napari slices in the background only if the user has switched that on for every layer, in their
saved settings. So our layers are given their own slicing threads here. What is in view is read
first, over the coarsest level; a margin around it follows, so that panning stays sharp.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Image
from napari.qt import QtViewer
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal
from vispy import scene

from napari_splice.gui.canvas import private
from napari_splice.gui.canvas.coordinates import Frame
from napari_splice.gui.models.task import Task, timer
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide
from napari_splice.slide.box import Grid

_STAGE = "Reading the slide"
_MARGIN = 384  # Pixels of the level in view.
_PIECE = 1024  # Reading ahead can be given up after each square of this side.
# A scan at 0.26 µm a pixel would otherwise be read four times too finely at 20×, 10× and 5×.
_TOLERATED_ENLARGEMENT = 1.06
_SECONDS_A_FRAME_WAITS = 0.04
_MILLISECONDS_AT_REST = 150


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


class Area(NamedTuple):
    """A box of one level, in that level's pixels."""

    level: int
    box: Box
    extent: Box

    def grown(self, margin: int) -> "Area":
        return Area(self.level, self.box.grown(margin, self.extent), self.extent)

    def shared_with(self, other: "Area | None") -> Box | None:
        return self.box.intersection(other.box) if other and other.level == self.level else None

    def lies_in(self, other: "Area | None") -> bool:
        return self.shared_with(other) == self.box


class _Backdrop(scene.visuals.Image):
    """The coarsest level, drawn only while the view has not arrived."""

    def __init__(self, stream: "Stream", parent: Any) -> None:
        self._stream, self._compiled = stream, False
        super().__init__(interpolation="linear", parent=parent)
        self.order, self.visible = -1, False
        self.set_gl_state("translucent", depth_test=False)

    def draw(self) -> None:
        if not (self._stream.sharp and self._compiled):  # Else the first zoom would compile it.
            super().draw()
            self._compiled = True


class Stream(QObject):
    """Feeds one slide layer in one canvas. Only the latest view asked for is ever read."""

    sliced = Signal()

    def __init__(self, view: QtViewer, layer: Image, parent: QObject) -> None:
        super().__init__(parent)
        self.layer = layer
        self.task, self._ahead = Task(self), Task(self)
        self.task.changed.connect(self._note_if_loaded)
        self._view, self._viewer = view, view.viewer
        self._slicing = private.Slicing(layer, self._read_again, self._see)
        self._backdrop = _Backdrop(self, private.scene_root(view))
        self._at_rest = timer(self, _MILLISECONDS_AT_REST, self._read_ahead)
        self._start_over()
        private.draw_event(view).connect(self._before_frame, position="first")
        for event in self._backdrop_events():
            event.connect(self._place_backdrop)

    @property
    def sharp(self) -> bool:
        """Whether all that is in view is shown at full detail."""
        return self._shown is not None and (not self._needed or self._needed.lies_in(self._shown))

    @property
    def seconds_waited(self) -> float:
        """How long the present read has kept the view from being sharp."""
        return monotonic() - self._begun if self.task.running and not self.sharp else 0

    def show(self, slide: Slide, frame: Frame) -> None:
        """Put another slide into the layer: to add or remove one blocks the window."""
        self.stop()
        layer, placement = self.layer, frame.placement()
        with self._slicing.paused():
            layer.metadata["slide"], layer.name = slide, slide.name
            private.set_source(layer, str(slide.path))
            layer.data = slide.padded_levels
            if tuple(layer.scale) != placement["scale"]:
                layer.scale = placement["scale"]
            if self._is_moved():
                layer.affine = np.eye(3)
            if layer.visible and not slide.prepared:
                layer.visible = False
        self._read_again()

    def stop(self) -> None:
        """Show and read no more of the present slide."""
        self.task.reset()
        self._ahead.reset()
        self._start_over()
        self._slicing.clear()

    def close(self) -> None:
        self.task.abandon()
        self._ahead.abandon()
        self._at_rest.stop()
        for event in self._backdrop_events():
            event.disconnect(self._place_backdrop)
        private.draw_event(self._view).disconnect(self._before_frame)
        self._backdrop.parent = None
        self._slicing.stop()
        self.deleteLater()

    def _start_over(self) -> None:
        self._needed: Area | None = None
        self._asked: Area | None = None
        self._shown: Area | None = None
        self._begun = monotonic()
        self._step = (0, 0)  # Of the last pan.
        self._arrival: SimpleQueue[tuple[Area, Any]] | None = None
        self._response: Any = None
        self._has_backdrop = self._backdrop.visible = False

    def _before_frame(self, event: object) -> None:
        """napari asks for tiles after a frame. To wait for a quick read saves a blurred one."""
        if self.layer.visible:
            private.update_visible_tiles(self._view)
            arrival, self._arrival = self._arrival, None
            if arrival is not None:
                with suppress(Empty):
                    self._show(arrival.get(timeout=_SECONDS_A_FRAME_WAITS))

    def _see(self, corners: NDArray[np.integer], level: int | None) -> None:
        """`corners` are those of the view, as level-0 y, x. `level` is one that the user chose."""
        if not self.layer.visible or (needed := self._area(corners, level)) == self._needed:
            return
        before, self._needed = self._needed, needed
        if needed is None:
            return
        panning = before is not None and needed.shared_with(before) is not None
        self._step = (0, 0)
        if before is not None and panning:
            self._step = needed.box.x - before.box.x, needed.box.y - before.box.y
        if not needed.lies_in(self._asked):
            self._ahead.reset()
            self.task.when_free(self._read)
        elif panning and self.sharp:
            self._read_ahead()
        self._at_rest.start()

    def _area(self, corners: NDArray[np.integer], level: int | None) -> Area | None:
        layer = self.layer
        if level is None:
            screen_pixel = (
                layer.scale_factor / self._view.devicePixelRatioF() / abs(layer.scale[-1])
            )
            level = math.floor(math.log2(screen_pixel * _TOLERATED_ENLARGEMENT))
            level = min(max(level, 0), len(layer.data) - 1)
        (top, left), (bottom, right) = (corners >> level).tolist()
        extent = Box(0, 0, *layer.data[level].shape[1::-1])
        box = Box(left, top, right - left + 1, bottom - top + 1).intersection(extent)
        return box and Area(level, box, extent)

    def _read_again(self) -> None:
        self._asked = None
        if self.layer.visible:
            private.canvas_widget(self._view).update()
            self.task.when_free(self._read)

    def _read(self) -> None:
        if not self._has_backdrop:
            top = self.layer.data[-1]
            self.task.start(_STAGE, lambda _: np.asarray(top), self._show_backdrop)
        elif (area := self._needed) is not None and not area.lies_in(self._asked):
            if area.shared_with(self._asked) and max(map(abs, self._step)) < _MARGIN // 4:
                area = area.grown(_MARGIN // 2)  # A drag, which has outrun the margin.
            self._ahead.reset()
            self._asked, request = area, self._slicing.request(area.level, area.box)
            self._begun = monotonic()
            arrival = self._arrival = SimpleQueue()

            def work(_: Progress) -> tuple[Area, Any]:
                arrival.put(found := (area, request()))
                return found

            self.task.start(_STAGE, work, self._show)

    def _read_ahead(self) -> None:
        """Show a margin around the view, and fetch where one more such step would lead."""
        needed = self._needed
        if needed is None or self.task.running or self.task.error or self._ahead.running:
            return
        if not self.layer.visible or needed.grown(_MARGIN // 2).lies_in(self._asked):
            return
        wide, box = needed.grown(_MARGIN), needed.box
        beyond = Box(box.x + self._step[0], box.y + self._step[1], box.width, box.height)
        request, level = self._slicing.request(wide.level, wide.box), self.layer.data[wide.level]
        pieces = Grid(*needed.extent[2:], _PIECE, _PIECE)

        def fetch(box: Box, progress: Progress) -> None:
            for cell in pieces.cells(box):
                progress("Reading ahead", 0, 0)
                np.asarray(level[(cell.intersection(box) or cell).within(needed.extent)])

        def work(progress: Progress) -> Iterator[tuple[Area, Any]]:
            fetch(wide.box, progress)
            yield wide, request()
            if beyond.intersection(wide.box) != beyond:
                fetch(beyond, progress)

        self._ahead.stream("Reading ahead", work, self._show_wider, self._at_rest.start)

    def _show_wider(self, found: tuple[Area, Any]) -> None:
        if self._needed is None or self._needed.lies_in(found[0]):
            self._asked = found[0]
            self._show(found)

    def _show(self, found: tuple[Area, Any]) -> None:
        area, response = found
        if response is not self._response:
            self._shown, self._response, self._arrival = area, response, None
            self._slicing.show(response, area.level, area.box)
            self._note_if_loaded()
            self._at_rest.start()
            self.sliced.emit()

    def _show_backdrop(self, pixels: Any) -> None:
        self._backdrop.set_data(pixels)
        self._has_backdrop = True
        self._place_backdrop()
        private.update_visible_tiles(self._view)
        self.task.when_free(self._read)

    def _note_if_loaded(self) -> None:
        self._slicing.set_loaded(self.sharp or not self.task.running)

    def _backdrop_events(self) -> list[Any]:
        layer = self.layer.events
        changes = (layer.visible, layer.opacity, layer.scale, layer.translate, layer.affine)
        return [*changes, self._viewer.canvas.grid.events.enabled, self._viewer.dims.events.order]

    def _is_moved(self) -> bool:
        return not np.array_equal(self.layer.affine.affine_matrix, np.eye(3))

    def _place_backdrop(self) -> None:
        layer, viewer = self.layer, self._viewer
        upright = viewer.dims.displayed[-2] < viewer.dims.displayed[-1]
        plain = (
            upright and layer.opacity == 1 and not (self._is_moved() or viewer.canvas.grid.enabled)
        )
        self._backdrop.visible = self._has_backdrop and layer.visible and plain
        self._backdrop.transform = scene.STTransform(
            scale=(layer.scale * layer.downsample_factors[-1])[::-1],
            translate=(layer.translate - layer.scale / 2)[::-1],
        )
