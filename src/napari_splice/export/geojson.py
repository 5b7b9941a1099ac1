"""Tissue, passes and collage as QuPath annotations."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import shapely

from napari_splice.annotation import Annotation, write_annotations
from napari_splice.patching import Collage, Tissue, pass_colour
from napari_splice.slide import Box, Slide

ObjectClass = Literal["tissue", "passes", "collage"]

_CLASS_COLOURS = {"Tissue": "#00a050", "Pass": "#808080", "Collage": "#ffc800"}


def write_geojson(
    path: Path,
    slide: Slide,
    collage: Collage,
    classes: Collection[ObjectClass] = get_args(ObjectClass),
    *,
    overwrite: bool = False,
) -> None:
    """Write one annotation for the tissue, one for each pass, and one for each patch."""
    write_annotations(path, slide, as_annotations(slide, collage, classes), overwrite=overwrite)


def as_annotations(
    slide: Slide, collage: Collage, classes: Collection[ObjectClass]
) -> Iterator[Annotation]:
    bounds = _rectangle(slide.bounds)
    for outline, kind, name, colour, measurements in _objects(collage, classes):
        # Clipping can leave lines and points, and QuPath reads no collection of mixed geometry.
        pieces = [p for p in shapely.get_parts(outline.intersection(bounds)) if p.area]
        if pieces:
            yield Annotation(
                pieces[0] if len(pieces) == 1 else shapely.MultiPolygon(pieces),
                name,
                kind,
                colour=colour,
                class_colour=_CLASS_COLOURS[kind],
                extra={"measurements": measurements} if measurements else {},
            )


def _objects(
    collage: Collage, classes: Collection[ObjectClass]
) -> Iterator[tuple[shapely.Geometry, str, str, str, dict[str, float]]]:
    """The shape, class, name, own colour and measurements of each."""
    lattice = collage.lattice
    if "tissue" in classes:
        yield _outline(lattice.tissue), "Tissue", "Tissue", "", {}
    if "passes" in classes:
        fields = np.array([_rectangle(box) for box in lattice.boxes])
        for index in range(len(collage.fields)):
            members = fields[collage.passes == index]
            area, name = shapely.union_all(members).simplify(0), f"Pass {index + 1}"
            yield (
                area,
                "Pass",
                name,
                pass_colour(index),
                {"Pass": index + 1, "Fields": len(members)},
            )
    if "collage" in classes:
        for index, box in enumerate(collage.boxes):
            measurements = {"Pass": index + 1, "Share": float(collage.shares[index])}
            yield _rectangle(box), "Collage", f"Patch {index + 1}", "", measurements


def _rectangle(box: Box) -> shapely.Polygon:
    return shapely.box(box.x, box.y, box.right, box.bottom)


def _outline(tissue: Tissue) -> shapely.Geometry:
    """The mask's pixels exactly, to the nearest level-0 pixel."""
    rows, edges = np.nonzero(np.diff(tissue.analysed, prepend=False, append=False))
    corners = np.stack([edges[::2], rows[::2], edges[1::2], rows[::2] + 1]) * tissue.downsample
    return shapely.union_all(shapely.box(*corners.round())).simplify(0)
