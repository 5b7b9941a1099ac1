"""Files of annotations: QuPath's GeoJSON in and out, ImageScope's and ASAP's XML in."""

import gzip
import hashlib
import json
import math
import os
import uuid
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import shapely
from defusedxml import DefusedXmlException, ElementTree
from numpy.typing import NDArray

from napari_splice.annotation import qupath, xml_formats
from napari_splice.annotation.annotation import Annotation, EmptyShapeError, Vertices
from napari_splice.errors import AnnotationError
from napari_splice.files import writing
from napari_splice.slide import Slide
from napari_splice.slide.outputs import refuse_output

ANNOTATION_SUFFIXES = (".geojson", ".json", ".xml", ".geojson.gz", ".json.gz", ".geojson.zip")
MAX_MEGABYTES = 200
MAX_ANNOTATIONS = 100_000
_SLIDE_KEY, _FRAME_KEY = "slideIdentity", "slideFrame"
_Frame = tuple[NDArray[np.float64], qupath.Origin]
_MALFORMED = (
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError, RuntimeError, EOFError),
    *(SyntaxError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, shapely.errors.ShapelyError),
)


class OtherSlideError(AnnotationError):
    """The file says that it was drawn on another slide."""


def write_annotations(
    path: str | os.PathLike[str],
    slide: Slide,
    annotations: Iterable[Annotation],
    *,
    overwrite: bool = False,
) -> None:
    """Write GeoJSON that QuPath imports into the same slide."""
    path = Path(path)
    refuse_output(path, overwrite, slide)
    stored, origin = _mapped(list(annotations), slide.to_stored), _origin(slide)
    collection = {
        "type": "FeatureCollection",
        _SLIDE_KEY: slide.identity,
        _FRAME_KEY: {"toStored": slide.to_stored.tolist(), "origin": origin},
        "features": [qupath.to_feature(each, origin) for each in stored],
    }
    with writing(path, overwrite=overwrite) as partial:
        partial.write_text(json.dumps(collection), "ascii")


def read_annotations(
    path: str | os.PathLike[str], slide: Slide, *, any_slide: bool = False
) -> list[Annotation]:
    """The annotations in a file from QuPath, ImageScope or ASAP, in `slide`'s level-0 pixels.

    A file that tells of another slide raises OtherSlideError, unless `any_slide`. Shapes without
    area or length are passed over. Reading a file again gives the same `id`s.
    """
    path = Path(path)
    with _reading(path):
        document = _document(path)
        if not any_slide and (reason := _tells_of_another(document, slide)):
            raise OtherSlideError(f"{path} was drawn on another slide than {slide.name}{reason}")
        if _is_xml(path):
            found = _from_xml(document, path, slide)
        else:
            features = list(qupath.features(document))
            _refuse_too_many(features, path)
            found = _from_features(features, path, _frame(document, slide))
    if not found:
        raise AnnotationError(f"{path} holds no annotations.")
    _refuse_too_many(found, path)
    _require_inside(found, path, slide)
    return _identified(found)


def read_region(path: str | os.PathLike[str], slide: Slide) -> list[Vertices]:
    """The areas in a file of annotations, as (n, 2) arrays of level-0 x, y.

    A hole is joined to its outline by a cut of no width. Points and lines are passed over, and so
    are cells and tiles where there are annotations too.
    """
    path = Path(path)
    with _reading(path):
        document = _document(path)
        if _is_xml(path):
            found = _from_xml(document, path, slide)
        else:
            areas = [f for f in qupath.features(document) if "Polygon" in f["geometry"]["type"]]
            drawn = [area for area in areas if not qupath.is_detection(area)]
            found = _from_features(drawn or areas, path, _frame(document, slide))
    outlines = [each for each in found if each.kind == "outline"]
    if not outlines:
        raise AnnotationError(f"{path} holds no area. Draw a rectangle, ellipse or polygon.")
    _require_inside(outlines, path, slide)
    return [polygon for outline in outlines for polygon in outline.region()]


def _origin(slide: Slide) -> qupath.Origin:
    x, y = (slide.to_stored[:, :2] @ slide.bounds[:2]).round().astype(int).tolist()
    return x, y


def _frame(document: Any, slide: Slide) -> _Frame:
    """That in which our own file was written. A slide's decompressed copy may have another."""
    ours = isinstance(document, dict) and document.get(_SLIDE_KEY) == slide.identity
    if ours and (stated := document.get(_FRAME_KEY)):
        x, y = map(int, stated["origin"])
        return np.array(stated["toStored"], float).reshape(2, 3), (x, y)
    return slide.to_stored, _origin(slide)


def _from_stored(annotations: list[Annotation], to_stored: NDArray[np.float64]) -> list[Annotation]:
    """Other programs count a file's pixels as they are stored, neither turned nor stretched."""
    return _mapped(annotations, np.linalg.inv([*to_stored, (0, 0, 1)])[:2])


def _mapped(annotations: list[Annotation], matrix: NDArray[np.floating]) -> list[Annotation]:
    if np.array_equal(matrix, np.eye(2, 3)):
        return annotations
    shapes = [each.geometry for each in annotations]
    moved = shapely.transform(shapes, lambda xy: xy @ matrix[:, :2].T + matrix[:, 2])
    return [replace(each, geometry=new) for each, new in zip(annotations, moved, strict=True)]


def _is_xml(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


def _malformed(path: Path, cause: object = "") -> AnnotationError:
    damaged = f"is damaged ({str(cause).rstrip('.')})" if cause else "is damaged"
    if _is_xml(path):
        return AnnotationError(f"{path} is not XML from ImageScope or ASAP, or {damaged}.")
    return AnnotationError(
        f"{path} is not GeoJSON, or {damaged}. In QuPath, use File > Export objects as GeoJSON."
    )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with np.errstate(invalid="ignore"):  # shapely warns of a NaN, which `Annotation` refuses.
            yield
    except DefusedXmlException as error:
        raise AnnotationError(
            f"{path} defines XML entities, which ImageScope and ASAP never write. It was not read."
        ) from error
    except (json.JSONDecodeError, ElementTree.ParseError) as error:
        raise _malformed(path, error) from error
    except _MALFORMED as error:
        raise _malformed(path) from error
    except OSError as error:
        raise AnnotationError(f"Cannot read {path}: {error.strerror}.") from error


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """QuPath offers to compress its export in either way."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as packed:
            (only,) = packed.namelist()
            with packed.open(only) as file:
                yield file
    else:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file


def _document(path: Path) -> Any:
    most = round(MAX_MEGABYTES * 1e6)
    with _unpacked(path) as file:
        if path.stat().st_size > most or len(data := file.read(most + 1)) > most:
            raise AnnotationError(
                f"{path} is over {MAX_MEGABYTES} MB. In QuPath, export only the annotations."
            )
    if _is_xml(path):
        return ElementTree.fromstring(data)
    # QuPath itself now writes "NaN" as text.
    return json.loads(data, parse_constant=str, object_hook=qupath.packed)


def _tells_of_another(document: Any, slide: Slide) -> str:
    """The end of a sentence that says how, or nothing."""
    if isinstance(document, dict):
        return "." if document.get(_SLIDE_KEY, slide.identity) != slide.identity else ""
    with suppress(AttributeError, ValueError):
        drawn_at = float(document.get("MicronsPerPixel").replace(",", "."))
        stated = slide.calibration.stated
        if drawn_at > 0 and stated and not math.isclose(drawn_at, stated, rel_tol=0.05):
            return f": one of {drawn_at:.3g} µm per pixel, not {stated:.3g}."
    return ""


def _from_features(features: list[qupath.Feature], path: Path, frame: _Frame) -> list[Annotation]:
    found, (to_stored, origin) = [], frame
    for number, feature in enumerate(features, 1):
        try:
            found.append(qupath.from_feature(feature, origin))
        except EmptyShapeError:
            continue
        except (AnnotationError, *_MALFORMED) as error:
            raise _malformed(path, f"object {number} has no valid shape or properties") from error
    return _from_stored(found, to_stored)


def _from_xml(root: Any, path: Path, slide: Slide) -> list[Annotation]:
    readers = {
        "ASAP_Annotations": xml_formats.from_asap,
        "Annotations": xml_formats.from_imagescope,
    }
    if root.tag == "Annotations" and any(slide.bounds[:2]):
        raise AnnotationError(
            f"{path} cannot be placed on {slide.name}: ImageScope may crop and turn a slide of "
            "this format, and its file does not say how."
        )
    try:
        return _from_stored(list(readers[root.tag](root)), slide.to_stored)
    except AnnotationError as error:
        raise _malformed(path) from error


def _refuse_too_many(objects: list[Any], path: Path) -> None:
    if len(objects) > MAX_ANNOTATIONS:
        raise AnnotationError(
            f"{path} holds over {MAX_ANNOTATIONS:,} objects. Export only the annotations, "
            "without detected cells."
        )


def _require_inside(found: list[Annotation], path: Path, slide: Slide) -> None:
    bounds = shapely.box(*slide.bounds[:2], slide.bounds.right, slide.bounds.bottom)
    if not any(bounds.intersects(each.geometry) for each in found):
        raise AnnotationError(f"{path} marks nothing inside {slide.name}. Is it another slide's?")


def _identified(found: list[Annotation]) -> list[Annotation]:
    """An object without an `id` of its own gets one from its content, and its place among twins."""
    by_id: dict[str, Annotation] = {}
    twins: Counter[bytes] = Counter()
    for each in found:
        if not each.id or each.id in by_id:
            content = each.geometry.wkb + ascii((each.name, each.classification)).encode()
            digest = hashlib.sha256(content).digest()
            twins[digest] += 1
            number = int.from_bytes(digest[:16]) ^ twins[digest]
            object.__setattr__(each, "id", str(uuid.UUID(int=number, version=5)))  # It is new.
        by_id[each.id] = each
    return list(by_id.values())
