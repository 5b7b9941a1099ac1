"""Results for other tools: QuPath GeoJSON, HDF5 for CLAM and TRIDENT, images, CSV, OME-TIFF."""

from napari_splice.annotation import read_region as read_annotation
from napari_splice.export.annotations import export_annotations
from napari_splice.export.formats import (
    check_collage_output,
    holds_features,
    write_archive,
    write_collage,
    write_for_trident,
)
from napari_splice.export.geojson import write_geojson
from napari_splice.export.ome_tiff import decompress
from napari_splice.export.tables import write_matches

__all__ = [
    "check_collage_output",
    "decompress",
    "export_annotations",
    "holds_features",
    "read_annotation",
    "write_archive",
    "write_collage",
    "write_for_trident",
    "write_geojson",
    "write_matches",
]
