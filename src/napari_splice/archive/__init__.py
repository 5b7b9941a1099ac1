"""A lab's archive: one SQLite file of collages and labels, its indexing and its searches."""

from napari_splice.archive.archive import Archive, index_slides
from napari_splice.archive.case import LOSSY_COLUMN, STANDARD_COLUMNS, Case
from napari_splice.archive.case_table.labelling import LabelReport
from napari_splice.archive.indexing.jobs import IndexReport
from napari_splice.archive.indexing.relinking import RelinkReport
from napari_splice.archive.queries.query import Query, Ranking
from napari_splice.archive.queries.result import Match, Pair, SearchResult
from napari_splice.archive.queries.snapshot import Snapshot

__all__ = [
    "LOSSY_COLUMN",
    "STANDARD_COLUMNS",
    "Archive",
    "Case",
    "IndexReport",
    "LabelReport",
    "Match",
    "Pair",
    "Query",
    "Ranking",
    "RelinkReport",
    "SearchResult",
    "Snapshot",
    "index_slides",
]
