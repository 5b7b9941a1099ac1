"""How each case's slide looks, and which cases are scans of one glass slide."""

import struct
from collections.abc import Iterable

from napari_splice.archive.look import OUTLINE_BYTES, Look
from napari_splice.archive.pictures import Overview
from napari_splice.archive.store.checksums import checked, checksum, is_sound
from napari_splice.archive.store.database import Connection, count_change
from napari_splice.slide import Box


def write_look(connection: Connection, case_id: int, look: Look) -> None:
    connection.execute(
        "INSERT OR REPLACE INTO outlines VALUES (NULL, ?, ?)", (case_id, look.outline)
    )
    row = case_id, look.picture
    connection.execute("INSERT OR REPLACE INTO overviews VALUES (?, ?, ?)", (*row, checksum(*row)))


def read_picture(connection: Connection, case_id: int) -> bytes | None:
    """None if it is damaged, or if the case was indexed in format 1 and not seen since."""
    query = f"SELECT {checked('overviews')} FROM overviews WHERE case_id = ?"
    row = connection.execute(query, (case_id,)).fetchone()
    return row[1] if row and is_sound(row) else None


def write_overview(connection: Connection, case_id: int, overview: Overview) -> None:
    row = case_id, struct.pack("<4i", *overview.box), overview.webp
    query = "INSERT OR REPLACE INTO colour_overviews VALUES (?, ?, ?, ?)"
    connection.execute(query, (*row, checksum(*row)))


def read_overview(connection: Connection, case_id: int) -> Overview | None:
    """None if it is damaged, or if the case was indexed in format 1 and not embedded since."""
    query = f"SELECT {checked('colour_overviews')} FROM colour_overviews WHERE case_id = ?"
    row = connection.execute(query, (case_id,)).fetchone()
    if row is None or not is_sound(row):
        return None
    return Overview(Box(*struct.unpack("<4i", row[1])), row[2])


def identities_without_look(connection: Connection) -> set[str]:
    query = "SELECT identity FROM cases WHERE id NOT IN (SELECT case_id FROM outlines)"
    return {identity for (identity,) in connection.execute(query)}


def read_outlines(connection: Connection, after: int) -> list[tuple[int, int, bytes]]:
    """The number, case and outline of those that were stored after a number."""
    return connection.execute(
        "SELECT * FROM outlines WHERE id > ? AND typeof(outline) = 'blob' AND length(outline) = ? "
        "ORDER BY id",
        (after, OUTLINE_BYTES),
    ).fetchall()


def read_rescans(connection: Connection) -> list[tuple[int, int]]:
    """Pairs of a case and an earlier one that are the same glass slide."""
    return connection.execute("SELECT case_id, earlier_id FROM rescans").fetchall()


def write_rescans(connection: Connection, case_id: int, others: Iterable[int]) -> list[int]:
    """Returns those of the other cases that were not known to be the same glass."""
    query = "INSERT OR IGNORE INTO rescans SELECT max(id, :a), min(id, :a) FROM cases WHERE id = :b"
    new = [
        other
        for other in others
        if other != case_id and connection.execute(query, {"a": case_id, "b": other}).rowcount
    ]
    if new:
        count_change(connection, "labels")
        count_change(connection, "drift", len(new))
    return new
