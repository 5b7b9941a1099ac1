"""From a slide to its collage: tissue mask, lattice of fields, SPLICE or the Yottixel mosaic."""

from napari_splice.patching.arrays import Polygon
from napari_splice.patching.collage import Collage, select
from napari_splice.patching.colours import PASS_COLOURS, pass_colour
from napari_splice.patching.corrections import (
    clear_corrections,
    corrections_digest,
    save_mask,
    save_region,
)
from napari_splice.patching.detection import tissue_mask
from napari_splice.patching.lattice import Lattice
from napari_splice.patching.raster import bounding_box
from napari_splice.patching.selection import Selection, mosaic, splice
from napari_splice.patching.settings import CollageSettings
from napari_splice.patching.surveying import Survey, survey
from napari_splice.patching.tissue import Tissue

__all__ = [
    "PASS_COLOURS",
    "Collage",
    "CollageSettings",
    "Lattice",
    "Polygon",
    "Selection",
    "Survey",
    "Tissue",
    "bounding_box",
    "clear_corrections",
    "corrections_digest",
    "mosaic",
    "pass_colour",
    "save_mask",
    "save_region",
    "select",
    "splice",
    "survey",
    "tissue_mask",
]
