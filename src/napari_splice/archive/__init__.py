"""A lab's archive: one SQLite file of collages and labels, its indexing and its searches."""

from napari_splice.archive.archive import Archive, index_slides, plan_indexing, preview_table
from napari_splice.archive.case import LOSSY_COLUMN, STANDARD_COLUMNS, Case
from napari_splice.archive.case_table.columns import ROLES
from napari_splice.archive.case_table.sheets import EncodingError
from napari_splice.archive.case_table.table import ColumnError, Table, TablePreview
from napari_splice.archive.editing import LabelReport
from napari_splice.archive.grouping import Group, group_alike
from napari_splice.archive.indexing.checking import CheckReport
from napari_splice.archive.indexing.jobs import IndexReport
from napari_splice.archive.indexing.planning import IndexPlan
from napari_splice.archive.indexing.relinking import RelinkReport
from napari_splice.archive.pictures import Overview
from napari_splice.archive.queries.query import Example, Query, Ranking
from napari_splice.archive.queries.result import Match, Pair, SearchResult
from napari_splice.archive.queries.snapshot import Snapshot
from napari_splice.archive.store.history import Change, Edit

__all__ = [
    "LOSSY_COLUMN",
    "ROLES",
    "STANDARD_COLUMNS",
    "Archive",
    "Case",
    "Change",
    "CheckReport",
    "ColumnError",
    "Edit",
    "EncodingError",
    "Example",
    "Group",
    "IndexPlan",
    "IndexReport",
    "LabelReport",
    "Match",
    "Overview",
    "Pair",
    "Query",
    "Ranking",
    "RelinkReport",
    "SearchResult",
    "Snapshot",
    "Table",
    "TablePreview",
    "group_alike",
    "index_slides",
    "plan_indexing",
    "preview_table",
]
