"""From barcodes and vectors to ranked matches and a vote. Arrays only, no files."""

from napari_splice.search.index import SHORTLIST, BarcodeIndex, shortlist
from napari_splice.search.ranking import (
    PatchPair,
    Scale,
    pair_patches,
    refined_distances,
    region_distances,
)
from napari_splice.search.signature import Signature
from napari_splice.search.voting import Vote, vote
from napari_splice.search.yardstick import TILED_SAMPLE, Yardstick, fit_yardstick, sample_slides

__all__ = [
    "SHORTLIST",
    "TILED_SAMPLE",
    "BarcodeIndex",
    "PatchPair",
    "Scale",
    "Signature",
    "Vote",
    "Yardstick",
    "fit_yardstick",
    "pair_patches",
    "refined_distances",
    "region_distances",
    "sample_slides",
    "shortlist",
    "vote",
]
