"""QuPath annotations: tissue, passes and collage written as GeoJSON, and a region read from it.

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

from napari_splice.errors import AnnotationError
from napari_splice.files import writing
from napari_splice.patching import Collage, Polygon, Tissue, bounding_box, pass_colour
from napari_splice.slide import Box, Slide
from napari_splice.slide.outputs import refuse_output

ObjectClass = Literal["tissue", "passes", "collage"]

_Object = tuple[shapely.Geometry, dict[str, Any]]
MAX_MEGABYTES = 200
_DETECTED = ("detection", "cell", "tile")
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def write_geojson(
    path: Path,
    slide: Slide,
    collage: Collage,
    classes: Collection[ObjectClass] = get_args(ObjectClass),
    *,
    overwrite: bool = False,
) -> None:
    """Write one annotation for the tissue, one for each pass, and one for each patch."""
    refuse_output(path, overwrite, slide)
    bounds = _rectangle(slide.bounds)
    features = []
    for outline, properties in _objects(collage, classes):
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


def _objects(collage: Collage, classes: Collection[ObjectClass]) -> Iterator[_Object]:
    lattice = collage.lattice
    if "tissue" in classes:
        classification = {"name": "Tissue", "color": (0, 160, 80)}
        yield _outline(lattice.tissue), {"name": "Tissue", "classification": classification}
    if "passes" in classes:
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
    if "collage" in classes:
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


def read_annotation(path: Path | str, slide: Slide) -> list[Polygon]:
    """The areas in a QuPath GeoJSON file, as (n, 2) arrays of level-0 x, y.

    A hole is joined to its outline by a cut of no width. Points and lines are passed over, and so
    are cells and tiles where there are annotations too.
    """
    path = Path(path)
    try:
        if path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise AnnotationError(
                f"{path} is over {MAX_MEGABYTES} MB. In QuPath, export only the annotations."
            )
        areas = list(_areas(json.loads(path.read_bytes())))
        drawn = [rings for rings, detected in areas if not detected]
        polygons = [_joined(rings) for rings in drawn or [rings for rings, _ in areas]]
    except OSError as error:
        raise AnnotationError(f"Cannot read {path}: {error.strerror}.") from error
    except _MALFORMED as error:
        raise AnnotationError(
            f"{path} is not GeoJSON, or is damaged. In QuPath, use File > Export objects as "
            "GeoJSON, without compression."
        ) from error
    if not polygons:
        raise AnnotationError(f"{path} holds no area. Draw a rectangle, ellipse or polygon.")
    polygons = [polygon + slide.bounds[:2] for polygon in polygons]
    if not any(bounding_box([polygon]).intersection(slide.bounds) for polygon in polygons):
        raise AnnotationError(f"{path} marks nothing inside {slide.name}. Is it another slide's?")
    return polygons


def _areas(node: Any, detected: bool = False) -> Iterator[tuple[Any, bool]]:
    """The rings of each polygon, and whether it is a detected object rather than a drawn one."""
    if isinstance(node, list):  # QuPath's export without "as FeatureCollection".
        for item in node:
            yield from _areas(item, detected)
    elif node is not None:
        match node["type"]:
            case "FeatureCollection":
                yield from _areas(node["features"])
            case "Feature":
                properties = node.get("properties") or {}
                kind = properties.get("objectType") or properties.get("object_type")
                yield from _areas(node["geometry"], kind in _DETECTED)
            case "GeometryCollection":
                yield from _areas(node["geometries"], detected)
            case "Polygon" if node["coordinates"]:
                yield node["coordinates"], detected
            case "MultiPolygon":
                yield from ((rings, detected) for rings in node["coordinates"])


def _joined(rings: Any) -> Polygon:
    outline, *holes = (np.array(ring, np.float64)[:, :2] for ring in rings)
    if (outline[0] == outline[-1]).all():
        outline = outline[:-1]
    cuts = [part for hole in holes for part in (outline[:1], hole, hole[:1])]
    polygon = np.concatenate([outline, *cuts])
    if len(outline) < 3 or polygon.shape[1] != 2 or not np.isfinite(polygon).all():
        raise ValueError("not a polygon")
    return polygon
