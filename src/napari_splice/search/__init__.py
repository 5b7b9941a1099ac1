"""From barcodes and vectors to ranked matches, a differential and a vote. Arrays only, no files."""

from napari_splice.search.archive_statistics import (
    ArchiveStatistics,
    QueryKind,
    fit_statistics,
)
from napari_splice.search.differential import Candidate
from napari_splice.search.distances import (
    PatchPair,
    Scale,
    pair_patches,
    refined_distances,
)
from napari_splice.search.grouping import like_groups
from napari_splice.search.index import SHORTLIST, BarcodeIndex, shortlist
from napari_splice.search.labels import PAPER_VOTERS, SlideLabels, Vote, vote
from napari_splice.search.leave_out import LeaveOut
from napari_splice.search.place_index import PlaceGroups, PlaceIndex, PlaceQuery
from napari_splice.search.ranking import VOTERS, Load, Ranked, Ranker
from napari_splice.search.signature import Signature
from napari_splice.search.voting import FEWEST_SEARCHES, Decision, TrackRecord, Voting
from napari_splice.search.whitening import Whitening, fit_whitening

__all__ = [
    "FEWEST_SEARCHES",
    "PAPER_VOTERS",
    "SHORTLIST",
    "VOTERS",
    "ArchiveStatistics",
    "BarcodeIndex",
    "Candidate",
    "Decision",
    "LeaveOut",
    "Load",
    "PatchPair",
    "PlaceGroups",
    "PlaceIndex",
    "PlaceQuery",
    "QueryKind",
    "Ranked",
    "Ranker",
    "Scale",
    "Signature",
    "SlideLabels",
    "TrackRecord",
    "Vote",
    "Voting",
    "Whitening",
    "fit_statistics",
    "fit_whitening",
    "like_groups",
    "pair_patches",
    "refined_distances",
    "shortlist",
    "vote",
]
