"""From barcodes and vectors to ranked matches and a vote. Arrays only, no files."""

from napari_splice.search.archive_statistics import (
    TILED_SAMPLE,
    ArchiveStatistics,
    fit_statistics,
    sample_slides,
)
from napari_splice.search.distances import (
    PatchPair,
    Scale,
    pair_patches,
    refined_distances,
    region_distances,
)
from napari_splice.search.index import SHORTLIST, BarcodeIndex, shortlist
from napari_splice.search.ranking import VOTERS, CheckedVote, Ranker, SlideLabels
from napari_splice.search.signature import Signature
from napari_splice.search.voting import Vote, vote
from napari_splice.search.whitening import fit_whitening

__all__ = [
    "SHORTLIST",
    "TILED_SAMPLE",
    "VOTERS",
    "ArchiveStatistics",
    "BarcodeIndex",
    "CheckedVote",
    "PatchPair",
    "Ranker",
    "Scale",
    "Signature",
    "SlideLabels",
    "Vote",
    "fit_statistics",
    "fit_whitening",
    "pair_patches",
    "refined_distances",
    "region_distances",
    "sample_slides",
    "shortlist",
    "vote",
]
