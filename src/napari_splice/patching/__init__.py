"""From a slide to its collage: tissue mask, lattice of fields, SPLICE or the Yottixel mosaic."""

from napari_splice.patching.collage import Collage, pass_colour, select
from napari_splice.patching.descriptors import describe
from napari_splice.patching.lattice import Lattice
from napari_splice.patching.raster import Polygon, bounding_box, covered_area, rasterise
from napari_splice.patching.selection import Selection, mosaic, shares, splice
from napari_splice.patching.settings import PAPER_SETTINGS, CollageSettings
from napari_splice.patching.surveying import Survey, survey
from napari_splice.patching.tissue.corrections import (
    Corrections,
    as_region,
    clear_corrections,
    corrections_digest,
    load_corrections,
    save_mask,
    save_region,
)
from napari_splice.patching.tissue.detection import Tissue, tissue_mask

__all__ = [
    "PAPER_SETTINGS",
    "Collage",
    "CollageSettings",
    "Corrections",
    "Lattice",
    "Polygon",
    "Selection",
    "Survey",
    "Tissue",
    "as_region",
    "bounding_box",
    "clear_corrections",
    "corrections_digest",
    "covered_area",
    "describe",
    "load_corrections",
    "mosaic",
    "pass_colour",
    "rasterise",
    "save_mask",
    "save_region",
    "select",
    "shares",
    "splice",
    "survey",
    "tissue_mask",
]
