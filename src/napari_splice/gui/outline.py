"""Rectangles drawn on a slide."""

import numpy as np
from napari.components import ViewerModel
from napari.layers import Shapes
from numpy.typing import NDArray

from napari_splice.gui.controls import timer
from napari_splice.gui.frame import Frame
from napari_splice.gui.overlay import Overlay
from napari_splice.gui.task import Task
from napari_splice.gui.workspace import Workspace
from napari_splice.slide import Box

_SCREEN_WIDTH = 2.5
_ROOM_FOR_A_NUMBER = 28


def line_width(viewer: ViewerModel) -> float:
    """The width in world units of a line that is easy to see at the present zoom."""
    return _SCREEN_WIDTH / viewer.scene.camera.zoom


def outline_layer(frame: Frame, name: str) -> Shapes:
    return Shapes(ndim=2, name=name, opacity=1, units=frame.units)


def set_boxes(layer: Shapes, frame: Frame, boxes: list[Box], colour: str, width: float) -> None:
    """Make `layer` hold unfilled rectangles exactly on `boxes`."""
    # Each step would otherwise redraw the layer and measure the whole scene again.
    with layer.events.blocker_all():
        layer.data = []
        if boxes:
            rectangles = [frame.rectangle(box) for box in boxes]
            layer.add_rectangles(
                rectangles, face_color="transparent", edge_color=colour, edge_width=width
            )
    layer.editable = False
    layer.refresh(thumbnail=False)


class _Rehearsal(Task):
    """Makes one Shapes layer on a worker, since napari compiles code for its first."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.start("Preparing to draw", lambda _: Shapes())


class Outline(Overlay):
    """Rectangles on the current slide, whose lines keep their width on screen at every zoom."""

    def __init__(self, workspace: Workspace, name: str, colour: str) -> None:
        super().__init__(workspace)
        self._name, self._colour = name, colour
        workspace.model(_Rehearsal)
        self._zoomed = timer(self, 120, self._fit_lines)
        workspace.viewer.scene.camera.events.zoom.connect(self._on_zoom)

    def draw(self, boxes: list[Box], numbered: bool = False) -> None:
        if (shown := self._workspace.current) is None:
            return
        if self.layer is None:
            layer = outline_layer(shown.frame, self._name)
            layer.text = {"string": [], "anchor": "upper_left", "color": self._colour, "size": 9}
            self.show(layer)
        set_boxes(self.layer, shown.frame, boxes, self._colour, line_width(self._workspace.viewer))
        if numbered and boxes:
            self.layer.text.translation = self._number_offset()
            self.layer.text.string = [str(number) for number in range(1, len(boxes) + 1)]

    def _number_offset(self) -> NDArray[np.float64]:
        """A number stands above its box, or inside it where there is room."""
        zoom = self._workspace.viewer.scene.camera.zoom
        roomy = np.ptp(self.layer.data[0], axis=0).min() * zoom > _ROOM_FOR_A_NUMBER
        return np.array((18, 4) if roomy else (-1, 0)) / zoom

    def _on_zoom(self) -> None:
        if self.layer is not None:
            self._zoomed.start()

    def _fit_lines(self) -> None:
        if self.layer is not None and self.layer.nshapes:
            self.layer.edge_width = line_width(self._workspace.viewer)
            self.layer.text.translation = self._number_offset()
            self.layer.refresh()
