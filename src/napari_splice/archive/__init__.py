"""A lab's archive: one SQLite file of collages and labels, its indexing and its searches."""

from napari_splice.archive.archive import Archive, index_slides
from napari_splice.archive.records import (
    STANDARD_COLUMNS,
    Case,
    IndexReport,
    LabelReport,
    Match,
    Pair,
    Ranking,
    RelinkReport,
    SearchResult,
)

__all__ = [
    "STANDARD_COLUMNS",
    "Archive",
    "Case",
    "IndexReport",
    "LabelReport",
    "Match",
    "Pair",
    "Ranking",
    "RelinkReport",
    "SearchResult",
    "index_slides",
]
