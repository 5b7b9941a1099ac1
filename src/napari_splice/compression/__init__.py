"""Reconstructing a region: through a VAE, and through the usual codecs at the same bytes."""

from napari_splice.compression.peers import PEERS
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
    "middle_part",
    "reconstruct",
]
