"""Reading and writing the cases and their labels."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from napari_splice.archive.case import STANDARD_COLUMNS, Case
from napari_splice.archive.spelling import preferred_spellings, spelling_key, standard_column, tidy
from napari_splice.archive.store.database import Connection, count_change
from napari_splice.errors import ArchiveError


class CaseFile(NamedTuple):
    id: int
    location: str
    mpp: float


def count_cases(connection: Connection) -> int:
    return connection.execute("SELECT count(*) FROM cases").fetchone()[0]


def read_columns(connection: Connection) -> dict[str, int]:
    """Each column's id, the standard ones first."""
    return dict(connection.execute("SELECT name, id FROM columns ORDER BY id"))


def find_column(connection: Connection, typed: str) -> str:
    """The column that a user means."""
    columns = read_columns(connection)
    by_key = {spelling_key(name): name for name in columns}
    name = by_key.get(spelling_key(typed)) or standard_column(typed)
    if name is None or name not in columns:
        raise ArchiveError(f"The archive has no column “{typed}”. It has: {', '.join(columns)}.")
    return name


def read_column(connection: Connection, column: str) -> dict[int, str]:
    """The value of each case that has one, by case id."""
    query = "SELECT case_id, value FROM labels WHERE column_id = ?"
    return dict(connection.execute(query, (read_columns(connection)[column],)))


def read_values(connection: Connection, column: str) -> list[str]:
    query = "SELECT DISTINCT value FROM labels WHERE column_id = ?"
    rows = connection.execute(query, (read_columns(connection)[column],))
    return sorted((value for (value,) in rows), key=str.casefold)


def read_cases(connection: Connection) -> list[Case]:
    """All cases, in the order in which they were indexed."""
    columns = {name: read_column(connection, name) for name in read_columns(connection)}
    diagnosis, patient, site, lab = (columns.pop(name).get for name in STANDARD_COLUMNS)
    extras: dict[int, dict[str, str]] = defaultdict(dict)
    for name, values in columns.items():
        for i, value in values.items():
            extras[i][name] = value
    rows = connection.execute("SELECT id, name, path, mpp FROM cases ORDER BY id")
    return [
        Case(i, name, path, mpp, diagnosis(i), patient(i), site(i), lab(i), extras[i])
        for i, name, path, mpp in rows
    ]


def read_case(connection: Connection, case_id: int) -> Case:
    query = "SELECT name, path, mpp FROM cases WHERE id = ?"
    row = connection.execute(query, (case_id,)).fetchone()
    if row is None:
        raise ArchiveError(f"Case {case_id} is not in the archive. It may have been removed.")
    query = "SELECT name, value FROM labels JOIN columns ON id = column_id WHERE case_id = ?"
    extra = dict(connection.execute(f"{query} ORDER BY id", (case_id,)))
    diagnosis, patient, site, lab = (extra.pop(name, None) for name in STANDARD_COLUMNS)
    return Case(case_id, row[0], row[1], row[2], diagnosis, patient, site, lab, extra)


def find_case(connection: Connection, identity: str) -> int | None:
    row = connection.execute("SELECT id FROM cases WHERE identity = ?", (identity,)).fetchone()
    return None if row is None else row[0]


def read_identity(connection: Connection, case_id: int) -> str:
    read_case(connection, case_id)  # It must exist.
    return connection.execute("SELECT identity FROM cases WHERE id = ?", (case_id,)).fetchone()[0]


def read_files(connection: Connection) -> dict[str, CaseFile]:
    """Every case by its slide's identity, in the order of indexing."""
    rows = connection.execute("SELECT identity, id, path, mpp FROM cases ORDER BY id")
    return {identity: CaseFile(*rest) for identity, *rest in rows}


def cases_with(connection: Connection, column: str, value: str) -> list[int]:
    """The ids of the cases that have this value, however it is spelt."""
    query = "SELECT case_id FROM labels WHERE column_id = ? AND spelling_key = ?"
    column_id = read_columns(connection)[find_column(connection, column)]
    rows = connection.execute(query, (column_id, spelling_key(value)))
    return [case_id for (case_id,) in rows]


def write_labels(connection: Connection, labels: Mapping[int, Mapping[str, str]]) -> None:
    """Set the given values, in the archive's spellings, and leave the cases' others alone."""
    names = dict.fromkeys(name for values in labels.values() for name in values)
    for name, column in preferred_spellings(read_columns(connection), names).items():
        connection.execute("INSERT OR IGNORE INTO columns (name) VALUES (?)", (column,))
        column_id = read_columns(connection)[column]
        values = {case_id: its[name] for case_id, its in labels.items() if name in its}
        keys = {value: spelling_key(value) for value in set(values.values())}
        # Left to itself, SQLite would scan the whole column for each value.
        query = (
            "SELECT value FROM labels INDEXED BY labels_by_key "
            "WHERE column_id = ? AND spelling_key = ? LIMIT 1"
        )
        known = (v for key in keys.values() for (v,) in connection.execute(query, (column_id, key)))
        spelt = preferred_spellings(known, values.values())
        changed = connection.executemany(
            "INSERT INTO labels VALUES (?, ?, ?, ?) ON CONFLICT (column_id, case_id) DO UPDATE "
            "SET value = excluded.value, spelling_key = excluded.spelling_key "
            "WHERE value != excluded.value",
            ((column_id, case_id, spelt[value], keys[value]) for case_id, value in values.items()),
        ).rowcount
        _count(connection, column, changed)


def set_value(connection: Connection, case_id: int, column: str, value: str) -> None:
    """Set or clear one value. Another spelling of the present value respells it everywhere."""
    column = find_column(connection, column)
    column_id = read_columns(connection)[column]
    old, new = read_case(connection, case_id).value(column), tidy(value)
    if not new:
        query = "DELETE FROM labels WHERE column_id = ? AND case_id = ?"
        _count(connection, column, connection.execute(query, (column_id, case_id)).rowcount)
    elif old is not None and spelling_key(old) == spelling_key(new):
        query = "UPDATE labels SET value = ? WHERE column_id = ? AND value = ?"
        connection.execute(query, (new, column_id, old))
        count_change(connection, "labels")
    else:
        write_labels(connection, {case_id: {column: new}})


def _count(connection: Connection, column: str, changed: int) -> None:
    if changed:
        count_change(connection, "labels")
        if column == "patient":
            count_change(connection, "drift", changed)


def remove_cases(connection: Connection, case_ids: Iterable[int]) -> list[Case]:
    removed = [read_case(connection, case_id) for case_id in dict.fromkeys(case_ids)]
    connection.executemany("DELETE FROM cases WHERE id = ?", ((case.id,) for case in removed))
    count_change(connection, "collages")
    count_change(connection, "drift", len(removed))
    return removed


def move_case(connection: Connection, case_id: int, path: Path) -> None:
    query = "UPDATE cases SET name = ?, path = ? WHERE id = ?"
    connection.execute(query, (path.name, str(path), case_id))


def read_locations(connection: Connection) -> dict[str, int]:
    """The case at each path. Where a file was replaced and indexed again, the later case."""
    return dict(connection.execute("SELECT path, id FROM cases ORDER BY id"))
