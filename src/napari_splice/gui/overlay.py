"""A layer of ours on top of the current slide."""

from collections.abc import Sequence
from typing import Any

from napari.layers import Labels, Layer
from napari.utils.colormaps import CyclicLabelColormap
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal

from napari_splice.gui.controls import timer
from napari_splice.gui.workspace import Workspace


class Overlay(QObject):
    """Holds at most one layer, which goes when the slide changes. The user may delete it."""

    changed = Signal()
    """The layer came, went, or was shown or hidden."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.layer: Any = None
        self._workspace = workspace
        self._layers = workspace.viewer.layers
        self._stale: list[Layer] = []
        self._soon = timer(self, 0, self._sweep)
        self._layers.events.removed.connect(self._forget)
        workspace.current_changed.connect(self.clear)

    @property
    def visible(self) -> bool:
        return self.layer is not None and self.layer.visible

    def set_visible(self, visible: bool) -> None:
        if self.layer is not None:
            self.layer.visible = visible

    def show(self, layer: Layer) -> None:
        """Add `layer` in place of the one before, leaving the user's active layer active."""
        self.clear()
        self._sweep()
        active = self._layers.selection.active
        self.layer = layer
        self._workspace.own_layers.add(layer)
        self._layers.append(layer)
        if active is not None and "slide" not in active.metadata:
            self._layers.selection.active = active
        else:
            self._workspace.select_slide_layer()
        layer.events.visible.connect(self._announce)
        self.changed.emit()

    def clear(self) -> None:
        if self.layer is None:
            return
        layer, self.layer = self.layer, None
        layer.visible = False
        # napari may be in the middle of changing its layer list, so the removal waits.
        self._stale.append(layer)
        self._soon.start()
        self.changed.emit()

    def _sweep(self) -> None:
        while self._stale:
            if (layer := self._stale.pop()) in self._layers:
                # Else napari selects a neighbour, which may be another slide.
                if layer in self._layers.selection:
                    self._workspace.select_slide_layer()
                self._layers.remove(layer)

    def _forget(self, event: Any) -> None:
        if event.value is self.layer:
            self.layer = None
            self.changed.emit()

    def _announce(self) -> None:
        self.changed.emit()


class Tint(Overlay):
    """An overlay that changes the tissue's colours, and so must give way to a comparison."""

    def hide_others(self) -> None:
        """Their colours would mix with this one's."""
        for tint in self._workspace.findChildren(Tint):
            if tint is not self:
                tint.set_visible(False)


def tinted_labels(data: NDArray[Any], colours: Sequence[str], **arguments: Any) -> Labels:
    """A layer that is clear at 0, and has `colours` in turn from 1."""
    # Cyclic, because napari spends seconds compiling a direct colormap.
    colormap = CyclicLabelColormap(colors=["transparent", *colours])
    return Labels(data, opacity=0.35, colormap=colormap, **arguments)
