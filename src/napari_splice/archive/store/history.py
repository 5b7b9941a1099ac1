"""Every change of a label or of a table's µm/px, with its time and source."""

import getpass
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple, cast

from napari_splice.archive.store.cases import read_cases, write_labels
from napari_splice.archive.store.database import Connection
from napari_splice.errors import ArchiveError

MPP = "mpp"
"""The column of case tables that is kept as a case's corrected µm/px, not as a label."""
Kind = Literal["table", "edit", "merge", "undo"]


class Edit(NamedTuple):
    """One cell's value before and after. In a conflict, `old` was kept and `new` was offered."""

    case_id: int
    slide: str
    column: str
    old: str | None
    new: str | None

    def __str__(self) -> str:
        old, new = (f"“{value}”" if value else "nothing" for value in (self.old, self.new))
        return f"{self.slide} (case {self.case_id}), {self.column}: {old} → {new}"


class Change(NamedTuple):
    """The edits that one action made, and that are undone together."""

    id: int
    time: datetime
    user: str
    source: str
    cells: int
    undone: bool


class Past(NamedTuple):
    """What the history knows of one cell."""

    by_hand: bool
    earlier: set[str]


def begin_change(connection: Connection, kind: Kind, source: str, undoes: int | None = None) -> int:
    try:
        user = getpass.getuser()
    except (OSError, KeyError):  # A container's user may have no name.
        user = ""
    row = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"), user, kind, source, undoes
    cursor = connection.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?)", row)
    return cast(int, cursor.lastrowid)


def record(connection: Connection, change_id: int, edits: Sequence[Edit]) -> None:
    """Make edits, as part of a change."""
    query = "SELECT kind, undoes FROM changes WHERE id = ?"
    kind, undoes = connection.execute(query, (change_id,)).fetchone()
    labels: dict[int, dict[str, str | None]] = defaultdict(dict)
    for case_id, _, column, old, new in edits:
        by_hand = kind == "edit"
        if kind in ("merge", "undo"):  # Neither alters whether a person vouches for the value.
            by_hand = _was_by_hand(connection, case_id, column, undoes or change_id)
        connection.execute(
            "INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (case_id, name, change_id) DO UPDATE SET new = excluded.new",
            (case_id, column, change_id, old, new, by_hand),
        )
        if column == MPP:
            connection.execute("UPDATE cases SET corrected_mpp = ? WHERE id = ?", (new, case_id))
        else:
            labels[case_id][column] = new
    write_labels(connection, labels)


def _was_by_hand(connection: Connection, case_id: int, column: str, before: int) -> bool:
    row = connection.execute(
        "SELECT by_hand FROM edits WHERE case_id = ? AND name = ? AND change_id < ? "
        "ORDER BY change_id DESC",
        (case_id, column, before),
    ).fetchone()
    return bool(row and row[0])


def read_past(connection: Connection, case_id: int, column: str) -> Past | None:
    """None for a cell that has not changed since it came from an archive of format 1."""
    query = "SELECT old, by_hand FROM edits WHERE case_id = ? AND name = ? ORDER BY change_id"
    rows = connection.execute(query, (case_id, column)).fetchall()
    return Past(bool(rows[-1][1]), {old for old, _ in rows if old}) if rows else None


def read_cells(connection: Connection, ids: Iterable[int]) -> dict[int, dict[str, str]]:
    """Each case's present values by column, with its name under "slide"."""
    cells = {}
    for case in read_cases(connection, ids):
        query = "SELECT coalesce(corrected_mpp, mpp) FROM cases WHERE id = ?"
        (mpp,) = connection.execute(query, (case.id,)).fetchone()
        cells[case.id] = case.values() | {"slide": case.name} | ({MPP: repr(mpp)} if mpp else {})
    return cells


def read_changes(connection: Connection, case_id: int | None, limit: int) -> list[Change]:
    """The latest changes, newest first; all, or those of one case."""
    of_case = "" if case_id is None else f"AND case_id = {int(case_id)}"
    rows = connection.execute(
        "SELECT id, time, user, source, "
        f"(SELECT count(*) FROM edits WHERE change_id = id {of_case}) "
        "AS cells FROM changes WHERE cells ORDER BY id DESC LIMIT ?",
        (limit,),
    )
    undone = _undone(connection)
    return [
        Change(i, datetime.fromisoformat(time), user, source, cells, i in undone)
        for i, time, user, source, cells in rows
    ]


def latest_to_undo(connection: Connection) -> int:
    """The latest change that still stands, so that undoing again goes further back."""
    undone = _undone(connection)
    for (change_id,) in connection.execute(
        "SELECT id FROM changes WHERE kind != 'undo' "
        "AND EXISTS (SELECT 1 FROM edits WHERE change_id = id) ORDER BY id DESC"
    ):
        if change_id not in undone:
            return change_id
    raise ArchiveError("There is no change to undo.")


def _undone(connection: Connection) -> set[int]:
    undone: set[int] = set()
    query = "SELECT id, undoes FROM changes WHERE undoes NOT NULL ORDER BY id DESC"
    for change_id, undoes in connection.execute(query):
        if change_id not in undone:
            undone.add(undoes)
    return undone


def read_edits(connection: Connection, change_id: int) -> list[Edit]:
    rows = connection.execute(
        "SELECT case_id, cases.name, edits.name, old, new FROM edits JOIN cases ON id = case_id "
        "WHERE change_id = ? ORDER BY case_id, edits.name",
        (change_id,),
    )
    return [Edit(*row) for row in rows]


def read_merges(connection: Connection, column: str) -> dict[str, str]:
    """What each spelling that a user merged away has become."""
    merges: dict[str, str] = {}
    undone = _undone(connection)
    for change_id, old, new in connection.execute(
        "SELECT DISTINCT id, old, new FROM changes CROSS JOIN edits ON change_id = id "
        "WHERE kind = 'merge' AND name = ? ORDER BY id",
        (column,),
    ):
        if change_id not in undone:
            merges = {a: new if b == old else b for a, b in merges.items() if a != new} | {old: new}
    return merges


def last_values(connection: Connection, case_id: int) -> dict[str, str | None]:
    """What the history says that a case's labels are now."""
    query = "SELECT name, new FROM edits WHERE case_id = ? AND name != ? ORDER BY change_id"
    return dict(connection.execute(query, (case_id, MPP)))
