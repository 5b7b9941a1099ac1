"""Which cases were indexed from a lossy copy.

A slide and its compressed copies are one case. The mark is a column of the case table, so that
every list, report and export shows it.
"""

from pathlib import Path

from napari_splice.archive import cases
from napari_splice.archive.database import Connection
from napari_splice.errors import SpliceError
from napari_splice.slide import open_slide
from napari_splice.slide.readers.source import Lossy

COLUMN = "indexed from"


def mark_of(lossy: Lossy | None) -> str | None:
    return None if lossy is None else str(lossy)


def read_mark(connection: Connection, identity: str) -> str | None:
    case_id = cases.find_case(connection, identity)
    return None if case_id is None else cases.read_case(connection, case_id).value(COLUMN)


def write_mark(connection: Connection, case_id: int, lossy: Lossy | None) -> None:
    if lossy is not None:
        cases.write_labels(connection, {case_id: {COLUMN: str(lossy)}})
    elif COLUMN in cases.read_columns(connection):
        cases.set_value(connection, case_id, COLUMN, "")


def holds_original(path: Path, identity: str) -> bool:
    try:
        with open_slide(path) as slide:
            return slide.lossy is None and slide.identity == identity
    except SpliceError:
        return False
