"""Reading and writing the cases and their labels."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from napari_splice.archive.case import STANDARD_COLUMNS, Case
from napari_splice.archive.spelling import (
    preferred_spellings,
    spelling_key,
    standard_column,
    value_key,
)
from napari_splice.archive.store.checksums import checked, checksum, damage, is_sound, seal
from napari_splice.archive.store.database import Connection, count_change
from napari_splice.errors import ArchiveError
from napari_splice.location import Location


class CaseFile(NamedTuple):
    id: int
    location: str
    mpp: float


def count_cases(connection: Connection) -> int:
    return connection.execute("SELECT count(*) FROM cases").fetchone()[0]


def read_columns(connection: Connection) -> dict[str, int]:
    """Each column's id, the standard ones first."""
    columns = {str(name): i for name, i in connection.execute("SELECT name, id FROM columns")}
    if list(map(columns.get, STANDARD_COLUMNS)) != [1, 2, 3, 4]:
        raise ArchiveError("The archive's list of columns is damaged. Restore it from a backup.")
    return dict(sorted(columns.items(), key=lambda column: column[1]))


def find_column(connection: Connection, typed: str) -> str:
    """The column that a user means."""
    columns = read_columns(connection)
    by_key = {spelling_key(name): name for name in columns}
    name = by_key.get(spelling_key(typed)) or standard_column(typed)
    if name is None or name not in columns:
        raise ArchiveError(f"The archive has no column “{typed}”. It has: {', '.join(columns)}.")
    return name


def read_column(connection: Connection, column: str) -> tuple[dict[int, str], set[int]]:
    """The value of each case that has one, by case id, and the cases whose value is damaged."""
    chosen = (read_columns(connection)[column],)
    values, keys, damaged = {}, {}, set()
    query = f"SELECT spelling_key, {checked('labels')} FROM labels WHERE column_id = ?"
    for key, column_id, case_id, value, stored in connection.execute(query, chosen):
        keys[case_id] = key
        if checksum(column_id, case_id, value) == stored:
            values[case_id] = value
        else:
            damaged.add(case_id)
    # SQLite reads this order from its index, which still has a row that the table has lost.
    query = "SELECT case_id, spelling_key FROM labels WHERE column_id = ? ORDER BY spelling_key"
    if keys != (indexed := dict(connection.execute(query, chosen))):
        damaged |= {case_id for case_id, _ in keys.items() ^ indexed.items()}
    return values, damaged


def read_cases(connection: Connection, ids: Iterable[int] | None = None) -> list[Case]:
    """All cases or some, in the order of indexing. A damaged value is left out."""
    chosen = () if ids is None else (json.dumps(list(ids)),)
    among = "IN (SELECT value FROM json_each(?))" if chosen else "NOT NULL"
    names = {column_id: name for name, column_id in read_columns(connection).items()}
    values: dict[int, dict[str, str]] = defaultdict(dict)
    damaged = set()
    query = f"SELECT {checked('labels')} FROM labels WHERE case_id {among} ORDER BY +column_id"
    for row in connection.execute(query, chosen):
        if is_sound(row) and row[0] in names:
            values[row[1]][names[row[0]]] = row[2]
        else:
            damaged.add(row[1])
    found = []
    query = f"SELECT {checked('cases')} FROM cases WHERE id {among} ORDER BY id"
    for row in connection.execute(query, chosen):
        i, _, name, location, mpp, _ = row
        if not is_sound(row):
            damaged.add(i)
            name, location, mpp = str(name), str(location), 0.0
        extra = values[i]
        diagnosis, patient, site, lab = (extra.pop(column, None) for column in STANDARD_COLUMNS)
        found.append(
            Case(i, name, location, mpp, diagnosis, patient, site, lab, extra, i in damaged)
        )
    return found


def require_cases(connection: Connection, ids: Iterable[int]) -> list[Case]:
    """These cases, each once and in this order, whether damaged or not."""
    wanted = dict.fromkeys(ids)
    found = {case.id: case for case in read_cases(connection, wanted)}
    if lacking := [case_id for case_id in wanted if case_id not in found]:
        raise ArchiveError(f"Case {lacking[0]} is not in the archive. It may have been removed.")
    return [found[case_id] for case_id in wanted]


def read_case(connection: Connection, case_id: int) -> Case:
    (case,) = require_cases(connection, [case_id])
    if case.damaged:
        raise damage(connection, case_id)
    return case


def find_case(connection: Connection, identity: str) -> int | None:
    row = connection.execute("SELECT id FROM cases WHERE identity = ?", (identity,)).fetchone()
    return None if row is None else row[0]


def read_identity(connection: Connection, case_id: int) -> str:
    read_case(connection, case_id)  # It must exist.
    return connection.execute("SELECT identity FROM cases WHERE id = ?", (case_id,)).fetchone()[0]


def read_files(connection: Connection) -> dict[str, CaseFile]:
    """Every case by its slide's identity, in the order of indexing."""
    rows = connection.execute("SELECT identity, id, location, mpp FROM cases ORDER BY id")
    return {identity: CaseFile(*rest) for identity, *rest in rows}


def read_locations(connection: Connection) -> dict[str, int]:
    """The case at each location. Where another slide took a file's place, the later case."""
    return dict(connection.execute("SELECT location, id FROM cases ORDER BY id"))


def cases_at(connection: Connection, location: str) -> list[int]:
    rows = connection.execute("SELECT id FROM cases WHERE location = ? ORDER BY id", (location,))
    return [case_id for (case_id,) in rows]


def cases_with(connection: Connection, column: str, value: str) -> list[int]:
    """The ids of the cases that have this value, however it is spelt."""
    column = find_column(connection, column)
    query = "SELECT case_id FROM labels WHERE column_id = ? AND spelling_key = ?"
    rows = connection.execute(query, (read_columns(connection)[column], value_key(column, value)))
    return [case_id for (case_id,) in rows]


def known_spellings(connection: Connection, column: str, values: Iterable[str]) -> dict[str, str]:
    """For each value, the archive's spelling of it, or else the commonest among `values`."""
    values = list(values)
    column_id = read_columns(connection).get(column)
    # Left to itself, SQLite would scan the whole column for each value.
    query = (
        "SELECT value FROM labels INDEXED BY labels_by_key "
        "WHERE column_id = ? AND spelling_key = ? LIMIT 1"
    )
    keys = {value_key(column, value) for value in set(values)}
    known = (value for key in keys for (value,) in connection.execute(query, (column_id, key)))
    return preferred_spellings(known, values)


def write_labels(connection: Connection, labels: Mapping[int, Mapping[str, str | None]]) -> None:
    """Set or clear values exactly as given. `history.record` is how a user's changes come here."""
    if not labels:
        return
    for column in dict.fromkeys(column for values in labels.values() for column in values):
        connection.execute("INSERT OR IGNORE INTO columns (name) VALUES (?)", (column,))
        column_id = read_columns(connection)[column]
        cells = [(column_id, i, its[column]) for i, its in labels.items() if column in its]
        connection.executemany(
            "DELETE FROM labels WHERE column_id = ? AND case_id = ?",
            (cell[:2] for cell in cells if cell[2] is None),
        )
        connection.executemany(
            "INSERT OR REPLACE INTO labels VALUES (?, ?, ?, ?, ?)",
            ((*cell, value_key(column, cell[2]), checksum(*cell)) for cell in cells if cell[2]),
        )
    count_change(connection, "labels")
    count_change(connection, "drift", len(labels))


def remove_cases(connection: Connection, case_ids: Iterable[int]) -> list[Case]:
    """Their history goes with them."""
    removed = require_cases(connection, case_ids)
    connection.executemany("DELETE FROM cases WHERE id = ?", ((case.id,) for case in removed))
    count_change(connection, "collages")
    count_change(connection, "drift", len(removed))
    return removed


def move_case(connection: Connection, case_id: int, path: Location) -> None:
    query = "UPDATE cases SET name = ?, location = ? WHERE id = ?"
    connection.execute(query, (path.name, str(path), case_id))
    seal(connection, "cases", "id = ?", case_id)


def read_column_choices(connection: Connection) -> list[dict[str, str]]:
    """Which heading users took for which standard column, the latest choice first."""
    query = "SELECT json FROM column_choices WHERE json_valid(json) ORDER BY id DESC"
    return [json.loads(text) for (text,) in connection.execute(query)]


def write_column_choice(connection: Connection, choice: Mapping[str, str]) -> None:
    text = json.dumps(dict(choice), sort_keys=True)
    connection.execute("INSERT OR REPLACE INTO column_choices (json) VALUES (?)", (text,))
