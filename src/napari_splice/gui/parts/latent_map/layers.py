"""The map's patches on the canvas."""

import numpy as np

from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.overlays import Tint, tinted_labels
from napari_splice.gui.models.latent_map import MapModel
from napari_splice.gui.models.task import timer
from napari_splice.gui.widgets.controls import ACCENT

_CELLS_A_SIDE = 2048


class MapLayers(Tint):
    """Colours the circled patches as labels: thousands of shapes would take napari seconds."""

    def __init__(self, canvas: Canvas, model: MapModel) -> None:
        super().__init__(canvas)
        self._model = model
        self._model.circled.connect(self._draw)
        # napari may be in the middle of adding the slide's layer.
        canvas.current.changed.connect(timer(self, 0, self._draw).start)

    def go_to(self, point: int) -> None:
        assert self._model.map is not None
        canvas, box = self._canvas, self._model.map.boxes[point]
        if len(self._model.on_screen(np.array([point]))):
            canvas.go_to(box)
        else:
            canvas.open_with(self._model.opener(point), then=lambda: canvas.go_to(box))

    def _draw(self) -> None:
        found, shown = self._model.map, self._canvas.shown
        points = self._model.on_screen(self._model.selection)
        if found is None or shown is None or not len(points):
            self.clear()
            return
        width, height = shown.slide.size
        cell = 2 ** (max(width, height) // _CELLS_A_SIDE).bit_length()
        labels = np.zeros((-(-height // cell), -(-width // cell)), np.uint8)
        for box in (found.boxes[point] for point in points):
            labels[
                box.y // cell : -(-box.bottom // cell), box.x // cell : -(-box.right // cell)
            ] = 1
        self.hide_others()
        if self.layer is not None:
            self.layer.data, self.layer.visible = labels, True
            return
        layer = tinted_labels(
            labels, [ACCENT], name="Circled on the map", **shown.frame.placement(cell)
        )
        layer.editable = False
        self.show(layer)
