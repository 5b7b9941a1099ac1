"""napari's private names: each is used in one module only, and is named here."""

import ast
from pathlib import Path

import numpy as np

from napari_splice.gui.canvas import private

OWN = ("self", "super()")
USED = {
    "window": ["_qt_window", "_qt_viewer", "_task_status_manager"],
    "Qt window": ["_save_current_window_settings"],
    "view": ["_qt_open"],
    "layer controls": ["_add", "_populate", "_remove"],
    "vispy canvas": ["_scene_canvas"],
    "camera": ["_2D_camera"],
    "vispy camera": ["_set_scene_transform"],
    "layer": [
        "_data_level",
        "_overlays",
        "_refresh_sync",
        "_slicing_state",
        "_source",
        "_update_level_and_corners",
    ],
    "slicing state": [
        "_make_slice_request_internal",
        "_set_loaded",
        "_set_view_slice",
        "_slice",
        "_slice_input",
        "_update_slice_response",
    ],
}


def private_names(path):
    """The private attributes that a module takes from anything but `self`, and private imports."""
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in OWN:
            names.add(node.attr)
        elif isinstance(node, ast.ImportFrom):
            names.update(node.module.split("."), (alias.name for alias in node.names))
    names -= {"_asdict", "_replace"}  # Public, on a named tuple.
    return {name for name in names if name.startswith("_") and not name.endswith("__")}


def test_one_module_uses_them_and_no_others():
    module = Path(private.__file__)
    found = {path: private_names(path) for path in module.parents[1].rglob("*.py")}
    assert found.pop(module) == {name for names in USED.values() for name in names}
    assert not {path.name: names for path, names in found.items() if names}


def test_napari_still_has_each(window):
    layer = window.viewer.add_image([np.zeros((8, 8)), np.zeros((4, 4))], multiscale=True)
    view = window.canvas.qt_viewer
    cameras = view.canvas.camera, view.canvas.view.camera
    owners = [
        window.viewer.window,
        window.canvas.window,
        view,
        view.controls,
        view.canvas,
        *cameras,
        layer,
        layer._slicing_state,
    ]
    for owner, (kind, names) in zip(owners, USED.items(), strict=True):
        for name in names:
            assert hasattr(owner, name), f"napari's {kind} has no {name} any more"
    assert hasattr(type(view.canvas).__base__, "_viewbox_corners_in_world")
