"""A slide's annotations on disk: one SQLite file in the data folder, named for its identity.

A change writes only its own rows, in one transaction. So a crash loses nothing that was saved, and
two windows never undo each other's work.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import fields
from pathlib import Path

import shapely

from napari_splice.annotation.annotation import Annotation
from napari_splice.errors import AnnotationError, refuse_newer
from napari_splice.files import data_folder

VERSION = 1
_SCHEMA = (
    "CREATE TABLE annotations (id TEXT PRIMARY KEY, wkb BLOB NOT NULL, properties TEXT NOT NULL)",
    "CREATE TABLE revision AS SELECT 0 AS number",
    f"PRAGMA user_version = {VERSION}",
)
_PUT = (
    "INSERT INTO annotations VALUES (?, ?, ?) "
    "ON CONFLICT (id) DO UPDATE SET wkb = excluded.wkb, properties = excluded.properties"
)
_PROPERTIES = [field.name for field in fields(Annotation) if field.name not in ("id", "geometry")]


class Store:
    """The revision counts the changes that any program has made. No file is kept open."""

    def __init__(self, identity: str, slide_name: str) -> None:
        self.path: Path = data_folder("annotations") / f"{identity}.sqlite"
        self._subject = f"The record of the annotations of {slide_name}, {self.path},"

    def read(self, known_revision: int) -> tuple[int, list[Annotation]] | None:
        """The revision and the annotations, oldest first; None if that revision is known."""
        if not self.path.exists():
            return None
        with self._transaction("BEGIN", "read") as (database, revision):
            if revision in (0, known_revision):
                return None
            rows = database.execute("SELECT * FROM annotations ORDER BY rowid").fetchall()
        try:
            return revision, [
                Annotation(shapely.from_wkb(wkb), id=id_, **json.loads(properties))
                for id_, wkb, properties in rows
            ]
        except (ValueError, TypeError, AttributeError, shapely.errors.ShapelyError) as error:
            raise AnnotationError(f"{self._subject} is damaged. Restore or move it.") from error

    def write(self, changes: Mapping[str, Annotation | None]) -> int:
        """Put each annotation under its id, or delete that id for None. Gives the new revision."""
        put = [
            (id_, new.geometry.wkb, json.dumps({key: getattr(new, key) for key in _PROPERTIES}))
            for id_, new in changes.items()
            if new is not None
        ]
        gone = [(id_,) for id_, new in changes.items() if new is None]
        with self._transaction("BEGIN IMMEDIATE", "written") as (database, revision):
            for statement in () if revision else _SCHEMA:
                database.execute(statement)
            database.executemany(_PUT, put)
            database.executemany("DELETE FROM annotations WHERE id = ?", gone)
            database.execute("UPDATE revision SET number = number + 1")
        return revision + 1

    @contextmanager
    def _transaction(self, begin: str, verb: str) -> Iterator[tuple[sqlite3.Connection, int]]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, isolation_level=None)) as database, database:
                database.execute(begin)
                (version,) = database.execute("PRAGMA user_version").fetchone()
                refuse_newer(version, VERSION, self._subject, AnnotationError)
                revision = version and database.execute("SELECT number FROM revision").fetchone()[0]
                yield database, revision
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise AnnotationError(f"{self._subject} cannot be {verb}: {cause}.") from error
