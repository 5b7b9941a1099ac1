"""Tissue, passes and collage as QuPath annotations.

QuPath shows only a slide's bounds and counts pixels from their corner, so that is the origin here.
"""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import shapely
from shapely.affinity import translate
from shapely.geometry import mapping

from napari_splice.files import writing
from napari_splice.patching import Collage, Tissue, pass_colour
from napari_splice.slide import Box, Slide
from napari_splice.slide.outputs import refuse_output

Part = Literal["tissue", "passes", "collage"]
PARTS: tuple[Part, ...] = get_args(Part)

_Object = tuple[shapely.Geometry, dict[str, Any]]


def write_geojson(
    path: Path,
    slide: Slide,
    collage: Collage,
    parts: Collection[Part] = PARTS,
    *,
    overwrite: bool = False,
) -> None:
    """Write one annotation for the tissue, one for each pass, and one for each patch."""
    refuse_output(path, overwrite, slide)
    bounds = _rectangle(slide.bounds)
    features = []
    for outline, properties in _objects(collage, parts):
        # Clipping can leave lines and points, and QuPath reads no collection of mixed geometry.
        pieces = [p for p in shapely.get_parts(outline.intersection(bounds)) if p.area]
        if pieces:
            area = pieces[0] if len(pieces) == 1 else shapely.MultiPolygon(pieces)
            features.append(
                {
                    "type": "Feature",
                    "geometry": mapping(translate(area, -slide.bounds.x, -slide.bounds.y)),
                    "properties": {"objectType": "annotation", **properties},
                }
            )
    with writing(path, overwrite=overwrite) as partial:
        partial.write_text(json.dumps({"type": "FeatureCollection", "features": features}), "ascii")


def _objects(collage: Collage, parts: Collection[Part]) -> Iterator[_Object]:
    lattice = collage.lattice
    if "tissue" in parts:
        classification = {"name": "Tissue", "color": (0, 160, 80)}
        yield _outline(lattice.tissue), {"name": "Tissue", "classification": classification}
    if "passes" in parts:
        fields = np.array([_rectangle(box) for box in lattice.boxes])
        for index in range(len(collage.fields)):
            members = fields[collage.passes == index]
            properties = {
                "name": f"Pass {index + 1}",
                "color": list(bytes.fromhex(pass_colour(index)[1:])),
                "classification": {"name": "Pass", "color": (128, 128, 128)},
                "measurements": {"Pass": index + 1, "Fields": len(members)},
            }
            yield shapely.union_all(members).simplify(0), properties
    if "collage" in parts:
        for index, box in enumerate(collage.boxes):
            properties = {
                "name": f"Patch {index + 1}",
                "classification": {"name": "Collage", "color": (255, 200, 0)},
                "measurements": {"Pass": index + 1, "Share": float(collage.shares[index])},
            }
            yield _rectangle(box), properties


def _rectangle(box: Box) -> shapely.Polygon:
    return shapely.box(box.x, box.y, box.right, box.bottom)


def _outline(tissue: Tissue) -> shapely.Geometry:
    """The mask's pixels exactly, to the nearest level-0 pixel."""
    rows, edges = np.nonzero(np.diff(tissue.analysed, prepend=False, append=False))
    corners = np.stack([edges[::2], rows[::2], edges[1::2], rows[::2] + 1]) * tissue.downsample
    return shapely.union_all(shapely.box(*corners.round())).simplify(0)
