"""Whether the file and each case are as they were written, and what the file alone can restore."""

from napari_splice.archive.case import LOSSY_COLUMN, Case
from napari_splice.archive.store import cases, history
from napari_splice.archive.store.checksums import COVERED, DamagedCaseError
from napari_splice.archive.store.collages import find_collage, verify_collage
from napari_splice.archive.store.database import Connection, count_change
from napari_splice.archive.store.places import verify_places


def has_checksums(connection: Connection) -> bool:
    return connection.execute("PRAGMA user_version").fetchone()[0] > 1


def structural_fault(connection: Connection) -> str | None:
    """The first thing that SQLite finds wrong with its pages and indexes."""
    (verdict,) = connection.execute("PRAGMA main.integrity_check(1)").fetchone()
    if verdict != "ok":
        return verdict.splitlines()[-1]
    lost = connection.execute("PRAGMA main.foreign_key_check(collages)").fetchone()
    return lost and "a collage has lost its case"


def rebuild_indexes(connection: Connection) -> None:
    connection.execute("REINDEX")
    count_change(connection, "collages")


def is_indexed_soundly(connection: Connection, case_id: int) -> bool:
    """Whether all that was made from a case's slide, or says where that is, has its checksum."""
    try:
        verify_collage(connection, case_id)
        verify_places(connection, find_collage(connection, case_id))
    except DamagedCaseError:
        return False
    keys = {"cases": "id"} | dict.fromkeys(
        ["overviews", "colour_overviews", "corrections"], "case_id"
    )
    return not any(
        connection.execute(
            f"SELECT 1 FROM {table} WHERE {_unsound(table, key)}", (case_id,)
        ).fetchone()
        for table, key in keys.items()
    )


def lost_labels(connection: Connection, case: Case) -> dict[str, str]:
    """The values that the history gives a case, and that it no longer has."""
    last = history.last_values(connection, case.id)
    return {column: new for column, new in last.items() if new and case.value(column) is None}


def restore_labels(connection: Connection, case: Case) -> list[str]:
    """Drop a case's damaged rows, and take its labels from the history. Says what was done."""
    query = f"SELECT name FROM labels JOIN columns ON id = column_id WHERE {_unsound('labels')}"
    damaged = [name for (name,) in connection.execute(query, (case.id,))]
    for table in ("labels", "corrections"):
        connection.execute(f"DELETE FROM {table} WHERE {_unsound(table)}", (case.id,))
    restored = lost_labels(connection, case)
    cases.write_labels(connection, {case.id: restored})
    count_change(connection, "collages")  # So that searches take the case in again.
    return [
        f"The {column} of {case.name} (case {case.id}) was damaged, and "
        + (
            f"is “{restored[column]}” again."
            if column in restored
            else "is now empty. Enter it again."
        )
        for column in dict.fromkeys([*damaged, *restored])
        if column != LOSSY_COLUMN
    ]


def _unsound(table: str, key: str = "case_id") -> str:
    return f"{key} = ? AND checksum IS NOT checksum({COVERED[table]})"
