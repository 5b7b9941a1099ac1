"""Reconstructing a region: through a VAE, and through the usual codecs at the same bytes."""

from napari_splice.compression.peers import PEERS
from napari_splice.compression.picture import check_picture_path, save_picture
from napari_splice.compression.region import (
    DEFAULT_RATIO,
    FIGURES,
    RATIOS,
    USUAL_SIDE,
    Reconstruction,
    at_same_bytes,
    middle_part,
    reconstruct,
)

__all__ = [
    "DEFAULT_RATIO",
    "FIGURES",
    "PEERS",
    "RATIOS",
    "USUAL_SIDE",
    "Reconstruction",
    "at_same_bytes",
    "check_picture_path",
    "middle_part",
    "reconstruct",
    "save_picture",
]
