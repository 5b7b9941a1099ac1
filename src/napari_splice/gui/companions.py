"""The user's own layers that belong to a slide."""

from weakref import WeakKeyDictionary

from napari.layers import Labels, Layer, Points, Shapes

from napari_splice.gui.frame import Frame


class Companions:
    """Annotations made on a slide, and copies of its layer. On another slide they would mislead."""

    def __init__(self) -> None:
        self._was_visible: WeakKeyDictionary[Layer, bool] = WeakKeyDictionary()

    def claim(self, layer: Layer, frame: Frame) -> bool:
        """Take `layer` if it is such a layer, laid in the slide's own frame."""
        kind = isinstance(layer, Labels | Points | Shapes) or "slide" in layer.metadata
        claimed = (
            kind and layer.ndim == 2 and (frame.mpp is None) == (str(layer.units[0]) == "pixel")
        )
        if claimed:
            self._was_visible[layer] = layer.visible
        return claimed

    def hide(self) -> None:
        for layer in list(self._was_visible):
            self._was_visible[layer], layer.visible = layer.visible, False

    def show(self) -> None:
        for layer, visible in list(self._was_visible.items()):
            layer.visible = visible

    def rescale(self, factor: float) -> None:
        """Keep them on the same tissue when the slide's calibration changes."""
        for layer in self._was_visible:
            layer.scale, layer.translate = layer.scale * factor, layer.translate * factor
