"""Layers of ours on top of the shown slide: outlines and tints."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Shapes
from napari.utils.colormaps import CyclicLabelColormap
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal

from napari_splice.gui.canvas import private
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.coordinates import Frame
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.canvas.view import corners_of
from napari_splice.gui.models.task import timer
from napari_splice.slide import Box

_LINE_ON_SCREEN = 2.5
_ROOM_FOR_A_NUMBER = 28


class Overlay(QObject):
    """Holds at most one layer, which goes when the slide changes. The user may delete it.

    If it is `kept`, it is only emptied then, for `reuse`: that spares the window a long block.
    """

    changed = Signal()
    """The layer came, went, or was shown or hidden."""
    deleted = Signal()
    """The user has deleted it."""

    def __init__(self, canvas: Canvas, pane: Pane | None = None, *, kept: bool = False) -> None:
        super().__init__(canvas)
        self._spare: Any = None
        self.layer: Any = None
        self.pane = pane or canvas.main
        self._canvas = canvas
        self.pane.viewer.layers.events.removed.connect(self._forget)
        self.pane.slide_changed.connect(self._keep if kept else self.clear)

    @property
    def visible(self) -> bool:
        return self.layer is not None and self.layer.visible

    def set_visible(self, visible: bool) -> None:
        if (layer := self.layer or self._spare) is not None:
            layer.visible = visible

    def reuse(self, data: Any, placement: dict[str, Any]) -> bool:
        """Give the emptied layer new contents, if there is one."""
        if (layer := self._spare) is None:
            return False
        self.layer, self._spare = layer, None
        for name in ("scale", "translate"):
            if tuple(getattr(layer, name)) != placement[name]:
                setattr(layer, name, placement[name])
        if data is not None:
            _set_labels(layer, data)
        self.changed.emit()
        return True

    def show(self, layer: Layer) -> None:
        """Add `layer` in place of the one before."""
        self.clear()
        self.layer = layer
        self.pane.add_overlay(layer)
        layer.events.visible.connect(self._announce)
        self.changed.emit()

    def clear(self) -> None:
        if self._spare is not None:
            spare, self._spare = self._spare, None
            self.pane.discard(spare)
        if self.layer is not None:
            layer, self.layer = self.layer, None
            self.pane.discard(layer)
            self.changed.emit()

    def _keep(self) -> None:
        if self.pane.shown is None:
            self.clear()
        elif self.layer is not None:
            self._spare, self.layer = self.layer, None
            if isinstance(self._spare, Labels):
                _set_labels(self._spare, np.zeros((1, 1), self._spare.data.dtype))
            else:
                set_boxes(self._spare, self.pane.frame, [], "", 1)
            self.changed.emit()

    def _forget(self, event: Any) -> None:
        if event.value is self._spare:
            self._spare = None
        if event.value is self.layer:
            self.layer = None
            self.deleted.emit()
            self.changed.emit()

    def _announce(self) -> None:
        self.changed.emit()


def _set_labels(layer: Labels, data: NDArray[Any]) -> None:
    """Undo must not bring back strokes from another slide: locking a layer forgets them."""
    editable, layer.editable = layer.editable, False
    layer.data = data
    layer.editable = editable


class Tint(Overlay):
    """An overlay that changes the tissue's colours, and so must give way to a comparison."""

    def hide_others(self) -> None:
        """Their colours would mix with this one's."""
        for tint in self._canvas.findChildren(Tint):
            if tint is not self and tint.pane is self.pane:
                tint.set_visible(False)


def tinted_labels(data: NDArray[Any], colours: Sequence[str], **arguments: Any) -> Labels:
    """A layer that is clear at 0, and has `colours` in turn from 1."""
    layer = Labels(data, opacity=0.35, colormap=label_colours(colours), **arguments)
    private.defer_painting_aids(layer)
    return layer


def label_colours(colours: Sequence[str]) -> CyclicLabelColormap:
    # Cyclic, because napari spends seconds compiling a direct colormap.
    return CyclicLabelColormap(colors=["transparent", *colours])


def line_width(viewer: ViewerModel) -> float:
    """The width in world units of a line that is easy to see at the present zoom."""
    return _LINE_ON_SCREEN / viewer.scene.camera.zoom


def outline_layer(frame: Frame, name: str) -> Shapes:
    return Shapes(ndim=2, name=name, opacity=1, **_outline_placement(frame))


def _outline_placement(frame: Frame) -> dict[str, Any]:
    """The layer's coordinates are level-0 y, x, which is also what napari saves."""
    return frame.placement(1, -0.5, -0.5)


def set_boxes(layer: Shapes, frame: Frame, boxes: list[Box], colour: str, width: float) -> None:
    """Make `layer` hold unfilled rectangles exactly on `boxes`. `width` is in world units."""
    # Each step would otherwise redraw the layer and measure the whole scene again.
    with layer.events.blocker_all():
        layer.data = []
        if boxes:
            rectangles = [corners_of(box)[:, ::-1] for box in boxes]
            layer.add_rectangles(
                rectangles,
                face_color="transparent",
                edge_color=colour,
                edge_width=width / frame.step,
            )
    layer.editable = False
    layer.refresh(thumbnail=False)


class Outline(Overlay):
    """Rectangles on the current slide, whose lines keep their width on screen at every zoom."""

    def __init__(
        self,
        canvas: Canvas,
        name: str,
        colour: str,
        pane: Pane | None = None,
        *,
        kept: bool = False,
    ) -> None:
        super().__init__(canvas, pane, kept=kept)
        self._name, self._colour = name, colour
        self._zoomed = timer(self, 120, self._fit_lines)
        self.pane.viewer.scene.camera.events.zoom.connect(self._on_zoom)

    def draw(self, boxes: list[Box], numbered: bool = False) -> None:
        if self.pane.shown is None:
            return
        if self.layer is None and not self.reuse(None, _outline_placement(self.pane.frame)):
            layer = outline_layer(self.pane.frame, self._name)
            layer.text = {"string": [], "anchor": "upper_left", "color": self._colour, "size": 9}
            self.show(layer)
        set_boxes(self.layer, self.pane.frame, boxes, self._colour, line_width(self.pane.viewer))
        if numbered and boxes:
            self.layer.text.translation = self._number_offset()
            self.layer.text.string = [str(number) for number in range(1, len(boxes) + 1)]

    def _number_offset(self) -> NDArray[np.float64]:
        """A number stands above its box, or inside it where there is room."""
        zoom = self.pane.view.scale
        roomy = np.ptp(self.layer.data[0], axis=0).min() * zoom > _ROOM_FOR_A_NUMBER
        return np.array((18, 4) if roomy else (-1, 0)) / zoom

    def _on_zoom(self) -> None:
        if self.layer is not None:
            self._zoomed.start()

    def _fit_lines(self) -> None:
        if self.layer is not None and self.layer.nshapes:
            self.layer.edge_width = _LINE_ON_SCREEN / self.pane.view.scale
            self.layer.text.translation = self._number_offset()
            self.layer.refresh()
