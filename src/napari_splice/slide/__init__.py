"""From a file to a calibrated RGB pyramid. Positions are level-0 pixels, x right, y down."""

from napari_splice.slide.box import Box
from napari_splice.slide.calibration import Calibration, check_mpp
from napari_splice.slide.finding import find_slides, neighbour
from napari_splice.slide.readers.suffixes import SLIDE_SUFFIXES
from napari_splice.slide.slide import Slide, open_slide

__all__ = [
    "SLIDE_SUFFIXES",
    "Box",
    "Calibration",
    "Slide",
    "check_mpp",
    "find_slides",
    "neighbour",
    "open_slide",
]
