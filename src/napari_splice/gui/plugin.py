"""The reader, the writer and the sample data that the manifest offers napari."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import napari

from napari_splice.annotation import ANNOTATION_SUFFIXES, Annotation, write_annotations
from napari_splice.errors import OutputError, SpliceError
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.opening import first_slide
from napari_splice.gui.canvas.streaming import slide_layer_arguments
from napari_splice.gui.parts.annotations.annotating import Annotating
from napari_splice.gui.parts.annotations.layer import SHOWS_ANNOTATIONS
from napari_splice.slide import SLIDE_SUFFIXES

LayerData = list[tuple[Any, ...]]
_NO_LAYER: LayerData = [(None,)]


def get_reader(path: str | Sequence[str]) -> Callable[[str], LayerData] | None:
    """Slides are not stacked, so several paths at once are left to other readers.

    So is a folder without slides. Of one with slides, the first is read.
    """
    if not isinstance(path, str):
        return None
    if path.lower().endswith(ANNOTATION_SUFFIXES):
        return None if napari.current_viewer() is None else read_annotation_file
    folder = Path(path)
    if folder.is_dir() and not any(
        file.suffix.lower() in SLIDE_SUFFIXES for file in folder.iterdir()
    ):
        return None
    return read_slide


def read_slide(path: str | Path) -> LayerData:
    """One lazy multiscale RGB layer. In a window, a bad file gives a sentence, not an exception."""
    viewer = napari.current_viewer()
    canvas = Canvas.of(viewer) if viewer is not None else None
    if canvas is not None:
        Annotating.of(canvas)
    try:
        slide = first_slide(Path(path))
    except SpliceError as error:
        if canvas is None:
            raise
        canvas.notice.say(str(error))
        return _NO_LAYER
    if canvas is not None and not canvas.admit(slide):
        return _NO_LAYER
    # napari reads a visible layer's coarsest level at once; the canvas reveals it instead.
    arguments = {**slide_layer_arguments(slide), "visible": canvas is None}
    return [(slide.padded_levels, arguments, "image")]


def read_annotation_file(path: str) -> LayerData:
    """They join the slide's own annotations, and so need no layer."""
    Annotating.of(Canvas.of(napari.current_viewer())).files.receive([Path(path)])
    return _NO_LAYER


def synthetic_sample() -> LayerData:
    from napari_splice.demo import sample_slide

    return read_slide(sample_slide())


def write_layers(path: str, layers: list[tuple[Any, dict[str, Any], str]]) -> list[str]:
    """QuPath GeoJSON. napari's dialog has already asked about an existing file."""
    from napari_splice.export.geojson import as_annotations
    from napari_splice.gui.dock import Parts
    from napari_splice.gui.parts.collage.layers import EXPORTED_AS

    parts = Parts.of(napari.current_viewer())
    slide, collage = parts.canvas.current.slide, parts.collage_model.collage
    saved, user_layers = parts.annotations.of(slide), parts.annotating.user_layers
    if slide is None:
        raise OutputError(f"{path} was not written: QuPath's annotations need an open slide.")
    found: list[Annotation] = []
    for _, arguments, kind in layers:
        name, metadata = arguments["name"], arguments["metadata"]
        if SHOWS_ANNOTATIONS in metadata and saved is not None:
            found += saved.saved
        elif EXPORTED_AS in metadata and collage is not None:
            found += as_annotations(slide, collage, [metadata[EXPORTED_AS]])
        elif kind == "labels" or not user_layers.can_convert(parts.canvas.viewer.layers[name]):
            raise OutputError(f"{path} was not written: {name} is no drawing on {slide.name}.")
        else:
            found += user_layers.annotations_in(parts.canvas.viewer.layers[name])
    write_annotations(path, slide, {each.id: each for each in found}.values(), overwrite=True)
    return [path]
