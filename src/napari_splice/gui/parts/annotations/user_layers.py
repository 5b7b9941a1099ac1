"""The user's own Shapes and Points layers: kept on their own slide, and measured right."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from napari.layers import Layer, Points, Shapes
from qtpy.QtCore import QEvent, QObject, Signal
from qtpy.QtWidgets import QApplication

from napari_splice.annotation import Annotation, Measurement, measure
from napari_splice.annotation.annotation import UNCLASSIFIED, EmptyShapeError
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.coordinates import Frame
from napari_splice.gui.models.annotations import AnnotationModel, SlideAnnotations
from napari_splice.gui.models.task import timer
from napari_splice.gui.parts.annotations.layer import SHOWS_ANNOTATIONS, raise_above_pictures
from napari_splice.gui.parts.annotations.shapes import (
    IN_PIXELS,
    LINE,
    POINT_RADIUS,
    all_on_slide,
    from_layer,
    from_shape,
)
from napari_splice.location import Location

_MEASURE_COLUMNS = ["_perimeter", "_area"]  # Of napari's Layers > Measure.


@dataclass
class _Home:
    """The slide that a layer was put on."""

    path: Location
    frame: Frame
    drawn_by_hand: bool
    annotations: SlideAnnotations | None = None
    was_visible: bool | None = None
    """None while that slide is shown."""


class UserLayers(QObject):
    changed = Signal()
    """`unsaved` may be others."""

    def __init__(self, canvas: Canvas, model: AnnotationModel) -> None:
        super().__init__(canvas)
        self._canvas, self._model, self._pane = canvas, model, canvas.main
        self._homes: WeakKeyDictionary[Layer, _Home] = WeakKeyDictionary()
        self._watched: WeakSet[Layer] = WeakSet()
        self._measured: WeakSet[Layer] = WeakSet()
        self._just_removed: list[Layer] = []  # To close, napari first removes every layer.
        self._soon = timer(self, 0, self._tidy)
        # Any event would come after napari has warned that the layer lacks the slide's units.
        canvas.viewer.layers.insert = partial(self._insert, canvas.viewer.layers.insert)
        canvas.viewer.layers.events.removed.connect(self._note_removed)
        canvas.window.installEventFilter(self)
        QApplication.instance().aboutToQuit.connect(self._keep_drawn_by_hand)
        self._pane.slide_changed.connect(self._follow)
        model.changed.connect(self._note_annotations)
        for layer in canvas.viewer.layers:
            self._take(layer)

    def unsaved(self) -> list[Layer]:
        """The user's layers on the shown slide that hold anything."""
        return [layer for layer, home in self._listed() if self._is_here(home) and len(layer.data)]

    def keep(self) -> None:
        """Make their shapes and points annotations, in place of the layers."""
        if annotations := self._model.of(self._pane.slide):
            layers = self.unsaved()
            annotations.change([each for layer in layers for each in self.annotations_in(layer)])
            for layer in layers:
                del self._homes[layer]
                self._pane.discard(layer)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Hide and not event.spontaneous():  # Closed, not minimised.
            self._keep_drawn_by_hand()
        return False

    def _keep_drawn_by_hand(self) -> None:
        """A layer from a file or a script can be made again."""
        for layer in (*self._pane.viewer.layers, *self._just_removed):
            home = self._homes.get(layer)
            if home is not None and home.drawn_by_hand and home.annotations is not None:
                home.drawn_by_hand = False
                home.annotations.saved.change(from_layer(layer, home.frame))

    def _note_removed(self, event: Any) -> None:
        self._just_removed.append(event.value)
        self._soon.start()

    def can_convert(self, layer: Layer) -> bool:
        """Whether it is a drawing on the shown slide."""
        here = layer not in self._homes or self._is_here(self._homes[layer])
        return here and layer in self._watched

    def annotations_in(self, layer: Layer) -> list[Annotation]:
        return list(from_layer(layer, self._frame(layer)))

    def _listed(self) -> list[tuple[Layer, _Home]]:
        return [
            (each, self._homes[each]) for each in self._pane.viewer.layers if each in self._homes
        ]

    def _is_here(self, home: _Home) -> bool:
        return self._pane.slide is not None and self._pane.slide.path == home.path

    def _frame(self, layer: Layer) -> Frame:
        return self._homes[layer].frame if layer in self._homes else self._pane.frame

    def _insert(self, insert: Callable[[int, Layer], None], index: int, layer: Layer) -> None:
        self._take(layer)
        insert(index, layer)
        self._soon.start()

    def _take(self, layer: Layer) -> None:
        slide, frame = self._pane.slide, self._pane.frame
        drawing = isinstance(layer, Shapes | Points) and layer.ndim == 2
        if not drawing or slide is None or layer in self._watched:
            return
        self._watched.add(layer)
        if "as_layer_data_tuple" not in vars(layer):
            layer.as_layer_data_tuple = partial(self._in_pixels, layer)
        if isinstance(layer, Shapes):
            layer.text.events.string.connect(partial(self._follow_measure, layer))
        if layer in self._pane.own_layers:
            return
        layer.metadata.pop(SHOWS_ANNOTATIONS, None)  # A duplicate is the user's own.
        from_csv, empty = str(layer.source.path).lower().endswith(".csv"), not len(layer.data)
        if from_csv:
            layer.scale = frame.placement()["scale"]
        if from_csv or (empty and layer.source.widget is None):
            self._make_visible(layer)
        layer.units = frame.units  # Else napari strips the scale bar's unit.
        self._pane.own_layers.add(layer)
        self._homes[layer] = _Home(slide.path, frame, empty, self._model.of(slide))
        layer.events.visible.connect(self._refuse_elsewhere)
        layer.events.data.connect(self._announce)

    def _make_visible(self, layer: Layer) -> None:
        """napari's widths are in the layer's pixels, of which hundreds may make one on screen."""
        pixel = 1 / (self._pane.viewer.scene.camera.zoom * abs(layer.scale[0]))
        if isinstance(layer, Shapes):
            style = {"edge_width": LINE * pixel, "edge_color": UNCLASSIFIED}
            style["face_color"] = "transparent"
        else:
            style = {"size": 1.5 * POINT_RADIUS * pixel, "face_color": UNCLASSIFIED}
        for name, value in style.items():
            setattr(layer, f"current_{name}", value)
            if len(layer.data):
                setattr(layer, name, value)

    def _in_pixels(self, layer: Layer) -> tuple[Any, dict[str, Any], str]:
        """What napari saves or duplicates. Its CSV has no scale, so that is always the slide's."""
        _, state, kind = type(layer).as_layer_data_tuple(layer)
        frame = self._frame(layer)
        data: Any = [IN_PIXELS.to_world(xy) for xy in all_on_slide(layer, frame)]
        width = "size" if kind == "points" else "edge_width"
        state[width] = (np.multiply(state[width], abs(layer.scale[0]) / frame.step)).tolist()
        state.update(frame.placement(), rotate=None, shear=None, affine=None)
        return (np.reshape(data, (-1, 2)) if kind == "points" else data), state, kind

    def _follow(self) -> None:
        frame = self._pane.frame
        for layer, home in self._listed():
            if not self._is_here(home):
                if home.was_visible is None:
                    home.was_visible, layer.visible = layer.visible, False
                continue
            if (factor := frame.step / home.frame.step) != 1:
                layer.scale, layer.translate = layer.scale * factor, layer.translate * factor
                moved = layer.affine.affine_matrix.copy()
                moved[:2, 2] *= factor
                layer.affine = moved
            visible, home.was_visible, home.frame = home.was_visible, None, frame
            if visible:
                layer.visible = True
        for layer in self._measured:
            self._measure(layer)
        self._soon.start()

    def _note_annotations(self) -> None:
        for _, home in self._listed():
            if self._is_here(home):
                home.annotations = self._model.of(self._pane.slide) or home.annotations

    def _announce(self) -> None:
        self._soon.start()

    def _refuse_elsewhere(self, event: Any) -> None:
        if event.source.visible and not self.can_convert(event.source):
            self._soon.start()

    def _tidy(self) -> None:
        self._just_removed.clear()
        for layer, home in self._listed():
            if self._is_here(home):
                raise_above_pictures(self._pane, layer)
            elif layer.visible:
                layer.visible = False
                self._canvas.notice.say(f"{layer.name} was drawn on {home.path.name}, not here.")
        self.changed.emit()

    def _follow_measure(self, layer: Shapes, event: object) -> None:
        """napari's Measure counts the layer's pixels, and overrates any concave area."""
        string = layer.text.string
        if _MEASURE_COLUMNS[0] in getattr(string, "format", ""):
            self._measured.add(layer)
            layer.events.set_data.connect(self._measure_again, position="last")
            self._measure(layer)
        elif not hasattr(string, "array"):
            self._measured.discard(layer)

    def _measure_again(self, event: Any) -> None:
        if event.source in self._measured:
            self._measure(event.source)

    def _measure(self, layer: Shapes) -> None:
        frame, texts, figures = self._frame(layer), [], []
        for kind, xy in zip(layer.shape_type, all_on_slide(layer, frame), strict=True):
            try:
                size = measure(from_shape(kind, xy), frame.mpp)
            except EmptyShapeError:
                size = Measurement("px")
            texts.append("\n".join(f"{k} {v}" for k, v in list(size.figures().items())[:2]))
            figures.append((size.perimeter or size.length or 0, size.area or 0))
        if len(figures) == len(layer.features):
            layer.features[_MEASURE_COLUMNS] = np.reshape(figures, (-1, 2))
        # Ours are labelled already, and hold arrowheads and holes as shapes.
        layer.text.string = [""] * len(texts) if SHOWS_ANNOTATIONS in layer.metadata else texts
