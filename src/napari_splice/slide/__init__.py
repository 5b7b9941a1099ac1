"""From a file to a calibrated RGB pyramid. Positions are level-0 pixels, x right, y down."""

from napari_splice.slide.box import Box, Grid
from napari_splice.slide.calibration import Calibration, check_mpp
from napari_splice.slide.finding import find_slides, neighbour, slides_beside
from napari_splice.slide.slide import Slide, open_slide
from napari_splice.slide.source import Lossy
from napari_splice.slide.suffixes import SLIDE_SUFFIXES, bare_name

__all__ = [
    "SLIDE_SUFFIXES",
    "Box",
    "Calibration",
    "Grid",
    "Lossy",
    "Slide",
    "bare_name",
    "check_mpp",
    "find_slides",
    "neighbour",
    "open_slide",
    "slides_beside",
]
