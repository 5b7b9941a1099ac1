"""The circled patches, on the slide."""

import numpy as np

from napari_splice.gui.controls import ACCENT, timer
from napari_splice.gui.latent_map.model import MapModel
from napari_splice.gui.overlay import Tint, tinted_labels
from napari_splice.gui.workspace import Workspace

_CELLS_A_SIDE = 2048


class Highlight(Tint):
    """Labels, since thousands of shapes would take napari seconds."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._model = workspace.model(MapModel)
        self._model.circled.connect(self._draw)
        # napari may be in the middle of adding the slide's layer.
        workspace.current_changed.connect(timer(self, 0, self._draw).start)

    def _draw(self) -> None:
        found, shown = self._model.map, self._workspace.current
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
