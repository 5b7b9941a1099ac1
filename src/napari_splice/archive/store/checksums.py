"""Checksums of what is stored, as SQLite itself notices no changed bit inside a value."""

import sqlite3
import zlib

from napari_splice.errors import ArchiveError

# What the `checksum` column of each table covers. Keys are covered too, so that a value which
# turns up under another case is noticed.
COVERED = {
    "recipes": "id, json",
    "statistics": "recipe_id, data",
    "cases": "id, identity, name, location, mpp",
    "labels": "column_id, case_id, value",
    "collages": "id, case_id, patches, barcodes",
    "corrections": "case_id, digest, data",
    "overviews": "case_id, picture",
    "colour_overviews": "case_id, box, picture",
    "tile_codes": "collage_id, level, side, width, height, sizes, checks, centres",
}
# These tables' checksums are columns of `collages`, so adding them did not rewrite the large rows.
COLLAGE_PARTS = {
    "vectors": "boxes, shares, vectors",
    "tiles": "boxes, vectors",
    "thumbnails": "images",
}


class DamagedCaseError(ArchiveError):
    """Some of what the archive holds of one case has changed on the disk."""

    def __init__(self, case_id: int, name: str) -> None:
        super().__init__(case_id, name)
        self.case_id, self.name = case_id, name

    def __str__(self) -> str:
        return (
            f"{self.name} (case {self.case_id}) is damaged in the archive and was left out. "
            "Check the archive to repair it."
        )


def damage(connection: sqlite3.Connection, case_id: int) -> DamagedCaseError:
    row = connection.execute("SELECT name FROM cases WHERE id = ?", (case_id,)).fetchone()
    return DamagedCaseError(case_id, str(row[0]) if row else "A slide")


def checksum(*values: object) -> int:
    """The CRC-32 of values in a row: blobs as they are, the rest as UTF-8 text and a zero byte."""
    crc = 0
    for value in values:
        crc = zlib.crc32(value if isinstance(value, bytes) else f"{value}\0".encode(), crc)
    return crc


def seal(connection: sqlite3.Connection, table: str, condition: str, *parameters: object) -> None:
    """Store the checksum of the rows that were just written."""
    query = f"UPDATE {table} SET checksum = checksum({COVERED[table]}) WHERE {condition}"
    connection.execute(query, parameters)


def checked(table: str) -> str:
    """The columns to select for `is_sound`."""
    return f"{COVERED[table]}, checksum"


def is_sound(row: tuple[object, ...]) -> bool:
    """Whether a row's last value is the checksum of the others."""
    return checksum(*row[:-1]) == row[-1]
