"""The layers that show the passes and the collage, and what hovering over them says."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QObject

from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.overlays import Outline, Tint, label_colours, tinted_labels
from napari_splice.gui.canvas.panes import SideBySide
from napari_splice.gui.models.collage import CollageModel
from napari_splice.gui.widgets.controls import Text
from napari_splice.gui.widgets.floating import Floating
from napari_splice.patching import Collage, pass_colour

COLLAGE_COLOUR = "#101010"
EXPORTED_AS = "splice_part"
"""In a layer's metadata: which part of an export the layer shows."""
_FIELD_SHARE = 0.5  # Of the pane.


def _colours(passes: int) -> list[str]:
    """With some to spare, since a layer is slow to take other colours."""
    return [pass_colour(position) for position in range(max(63, 2 * passes))]


class CollageLayers(QObject):
    def __init__(self, canvas: Canvas, panes: SideBySide, model: CollageModel) -> None:
        super().__init__(canvas)
        self.passes = Tint(canvas, kept=True)
        self.patches = Outline(canvas, "Collage", COLLAGE_COLOUR, kept=True)
        self.hover = Text()
        self._hover_box = Floating(canvas.widget, self.hover, top=True, widest=400)
        self._opacity = 0.0  # Of the passes, before they were taken off the stain.
        self._canvas, self._panes, self._model = canvas, panes, model
        self._model.surveyed.connect(self._add)
        self._model.changed.connect(self._update)
        self._model.replayed.connect(self._update)
        canvas.view_changed.connect(self._uncover)
        canvas.viewer.mouse_move_callbacks.append(self._name_pass)
        canvas.viewer.events.mouse_over_canvas.connect(self._hide_hover)

    def go_to(self, patch: int) -> None:
        assert self._model.collage is not None
        self._canvas.go_to(self._model.collage.boxes[patch])

    def _add(self) -> None:
        shown, found = self._canvas.shown, self._model.survey
        assert shown is not None and found is not None
        empty, placement = shown.fit_grid(
            np.zeros(found.lattice.shape, np.uint16), found.lattice.size
        )
        self.passes.reuse(empty, placement)
        layer = self.passes.layer
        if layer is None or tuple(layer.scale) != placement["scale"]:
            layer = tinted_labels(
                empty, _colours(1), name="Passes", metadata={EXPORTED_AS: "passes"}, **placement
            )
            layer.editable = False
            self.passes.show(layer)
        self.patches.draw([])
        self.patches.layer.metadata[EXPORTED_AS] = "collage"

    def _update(self) -> None:
        collage, shown = self._model.collage, self._model.passes_shown
        self._hide_hover()
        if (layer := self.passes.layer) is not None:
            if collage is not None and len(collage.fields) >= len(layer.colormap.colors):
                layer.colormap = label_colours(_colours(len(collage.fields)))
            self._uncover()
            layer.data[:] = 0 if collage is None else self._pass_numbers(collage, shown)
            layer.refresh(extent=False)
        if self.patches.layer is not None:
            self.patches.draw([] if collage is None else collage.boxes[:shown], numbered=True)

    def _uncover(self) -> None:
        """Close enough to judge the stain, the colours of the passes would falsify it."""
        if (layer := self.passes.layer) is None or (found := self._model.survey) is None:
            return
        view = self._canvas.main.view
        close = found.lattice.size * view.scale > _FIELD_SHARE * min(view.size)
        close &= not self._canvas.main.shows_all
        if close and layer.opacity:
            self._opacity, layer.opacity = layer.opacity, 0
        elif not close and self._opacity:
            layer.opacity, self._opacity = layer.opacity or self._opacity, 0

    def _pass_numbers(self, collage: Collage, passes_shown: int) -> NDArray[np.uint16]:
        assert self._canvas.shown is not None
        lattice, numbers = collage.lattice, collage.passes + 1
        grid = np.zeros(lattice.shape, np.uint16)
        grid[tuple(lattice.cells.T)] = np.where(numbers <= passes_shown, numbers, 0)
        return self._canvas.shown.fit_grid(grid, lattice.size)[0]

    def _name_pass(self, viewer: Any, event: Any) -> None:
        collage, shown = self._model.collage, self._canvas.shown
        text = ""
        if collage is not None and shown is not None and self.passes.visible:
            text = self._describe(collage, shown.frame.to_slide(event.position))
        self.hover.setText(text)
        self._hover_box.setVisible(bool(text) and self._panes.owner is None)

    def _describe(self, collage: Collage, xy: Any) -> str:
        lattice = collage.lattice
        fields = np.flatnonzero((lattice.cells == xy[::-1] // lattice.size).all(axis=1))
        if not len(fields):
            return ""
        position = collage.passes[fields[0]]
        number, reference = position + 1, collage.fields[position]
        if self._model.settings.method != "splice":
            return f"Mosaic patch {number} stands for this field."
        if fields[0] == reference:
            return f"Pass {number}: this field is its reference, patch {number} of the collage."
        if number > self._model.passes_shown:
            return f"No patch stands for this field yet, after pass {self._model.passes_shown}."
        return f"Excluded in pass {number}: like its reference, patch {number}."

    def _hide_hover(self) -> None:
        self._hover_box.hide()
