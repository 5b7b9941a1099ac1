"""napari's Save for the Tissue, Passes and Collage layers."""

from pathlib import Path
from typing import Any

import napari

from napari_splice.errors import OutputError
from napari_splice.export import write_geojson
from napari_splice.gui.collage.model import PART_KEY, CollageModel
from napari_splice.gui.workspace import Workspace


def write_layers(path: str, layers: list[tuple[Any, dict[str, Any], str]]) -> list[str]:
    """QuPath GeoJSON. napari's dialog has already asked about an existing file."""
    parts = [arguments["metadata"].get(PART_KEY) for _, arguments, _ in layers]
    workspace = Workspace.of(napari.current_viewer())
    shown, collage = workspace.current, workspace.model(CollageModel).collage
    if shown is None or collage is None or not all(parts):
        raise OutputError(f"Only the Tissue, Passes and Collage layers can be saved as {path}.")
    write_geojson(Path(path), shown.slide, collage, parts, overwrite=True)
    return [path]
