"""The keys that work while a slide's layer is selected."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from napari.layers import Layer

if TYPE_CHECKING:
    from napari_splice.gui.workspace import Workspace

MAGNIFICATIONS = (1, 2, 5, 10, 20, 40)


def bind_keys(layer: Layer, workspace: "Workspace") -> None:
    keys: dict[str, Callable[[], None]] = {
        "0": workspace.go_to,
        "PageUp": partial(workspace.step, -1),
        "PageDown": partial(workspace.step, 1),
    }
    for number, magnification in enumerate(MAGNIFICATIONS, 1):
        keys[str(number)] = partial(workspace.magnify, magnification)
    for key, action in keys.items():
        layer.bind_key(key, lambda _, action=action: action(), overwrite=True)
    layer.help = workspace.viewer.help = "keys 1 to 6: 1× to 40×, 0: whole slide"
