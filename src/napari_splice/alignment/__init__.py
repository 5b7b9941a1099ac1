"""The turn, mirror and shift that lay one section over another, whatever their stains."""

from napari_splice.alignment.aligning import align, align_by_points
from napari_splice.alignment.transform import Alignment

__all__ = ["Alignment", "align", "align_by_points"]
