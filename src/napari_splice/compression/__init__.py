"""Compressing a region or a whole slide with a VAE, and the usual codecs to compare it with."""

from napari_splice.compression.folders import CompressionReport, compress_slides
from napari_splice.compression.goal import DEFAULT_FIDELITY, RATIOS
from napari_splice.compression.region import (
    DEFAULT_RATIO,
    FIGURES,
    USUAL_SIDE,
    Reconstruction,
    at_same_bytes,
    middle_part,
    reconstruct,
)
from napari_splice.compression.standard_codecs import STANDARD_CODECS
from napari_splice.compression.whole_slide import Compressed, compress

__all__ = [
    "DEFAULT_FIDELITY",
    "DEFAULT_RATIO",
    "FIGURES",
    "RATIOS",
    "STANDARD_CODECS",
    "USUAL_SIDE",
    "Compressed",
    "CompressionReport",
    "Reconstruction",
    "at_same_bytes",
    "compress",
    "compress_slides",
    "middle_part",
    "reconstruct",
]
