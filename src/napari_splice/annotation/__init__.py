"""Outlines, rulers, arrows and points on a slide: measured, saved, and exchanged with QuPath."""

from napari_splice.annotation.annotation import Annotation, Kind
from napari_splice.annotation.exchange import (
    ANNOTATION_SUFFIXES,
    OtherSlideError,
    read_annotations,
    read_region,
    write_annotations,
)
from napari_splice.annotation.measuring import Measurement, measure
from napari_splice.annotation.saved import SavedAnnotations

__all__ = [
    "ANNOTATION_SUFFIXES",
    "Annotation",
    "Kind",
    "Measurement",
    "OtherSlideError",
    "SavedAnnotations",
    "measure",
    "read_annotations",
    "read_region",
    "write_annotations",
]
