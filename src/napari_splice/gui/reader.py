"""The reader and the sample data that the manifest offers napari."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import napari

from napari_splice.errors import SpliceError
from napari_splice.gui.streaming import slide_layer_arguments
from napari_splice.gui.workspace import Workspace
from napari_splice.slide import open_slide

LayerData = list[tuple[Any, ...]]
_NO_LAYER: LayerData = [(None,)]


def get_reader(path: str | Sequence[str]) -> Callable[[str], LayerData] | None:
    """Slides are not stacked, so several paths at once are left to other readers.

    So is any folder but a DICOM slide's.
    """
    if not isinstance(path, str):
        return None
    folder = Path(path)
    if folder.is_dir() and not any(file.suffix.lower() == ".dcm" for file in folder.iterdir()):
        return None
    return read_slide


def read_slide(path: str | Path) -> LayerData:
    """One lazy multiscale RGB layer. In a window, a bad file gives a sentence, not an exception."""
    viewer = napari.current_viewer()
    workspace = Workspace.of(viewer) if viewer is not None else None
    try:
        slide = open_slide(path)
    except SpliceError as error:
        if workspace is None:
            raise
        workspace.notice.say(str(error))
        return _NO_LAYER
    if workspace is not None:
        if workspace.reuse(slide):
            return _NO_LAYER
        workspace.share_units(slide)
    # napari reads a visible layer's coarsest level at once; the workspace reveals it instead.
    arguments = {**slide_layer_arguments(slide), "visible": workspace is None}
    return [(slide.padded_levels, arguments, "image")]


def synthetic_sample() -> LayerData:
    from napari_splice.demo import sample_slide

    return read_slide(sample_slide())
