"""Annotations as a file of the format that its name asks for."""

from collections.abc import Iterable
from pathlib import Path

from napari_splice.annotation import Annotation, Measurement, measure, write_annotations
from napari_splice.errors import OutputError
from napari_splice.export.tables import write_table
from napari_splice.slide import Slide

_COLUMNS = ("id", "kind", "name", "class", "x", "y", *Measurement._fields)


def export_annotations(
    path: Path, slide: Slide, annotations: Iterable[Annotation], *, overwrite: bool = False
) -> None:
    """Write a .geojson for QuPath, or a .csv with a row of measurements for each annotation."""
    if path.suffix.lower() in (".geojson", ".json"):
        write_annotations(path, slide, annotations, overwrite=overwrite)
    elif path.suffix.lower() == ".csv":
        rows = ([slide.name, *measurement_record(a, slide.mpp).values()] for a in annotations)
        write_table(path, ("slide", *_COLUMNS), rows, overwrite)
    else:
        raise OutputError(
            f"Annotations cannot be written as {path.name}. End it in .geojson or .csv."
        )


def measurement_record(annotation: Annotation, mpp: float | None) -> dict[str, object]:
    """x and y are the centroid in level-0 pixels; the rest are as in `Measurement`."""
    described = annotation.id, annotation.kind, annotation.name, annotation.classification
    centroid = annotation.geometry.centroid
    values = (*described, centroid.x, centroid.y, *measure(annotation, mpp))
    return dict(zip(_COLUMNS, values, strict=True))
