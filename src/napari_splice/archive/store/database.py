"""The SQLite file: its transactions and failures.

It keeps SQLite's rollback journal. A write-ahead log needs memory shared by every process, which a
network share cannot give, and leaves the latest slides in a second file that copies would miss.
"""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock

from napari_splice.archive.spelling import is_missing, patient_key
from napari_splice.archive.store import schema
from napari_splice.archive.store.checksums import checksum, seal
from napari_splice.errors import ArchiveError, refuse_newer
from napari_splice.files import cache_folder, writing

BUSY_SECONDS = 60.0

Connection = sqlite3.Connection

_CAUSES = {
    sqlite3.SQLITE_NOTADB: "is not a SPLICE archive.",
    sqlite3.SQLITE_CORRUPT: "is damaged or was copied only in part. Restore it from a backup.",
    sqlite3.SQLITE_FULL: "cannot grow, as the disk is full. Finished slides are kept.",
    sqlite3.SQLITE_READONLY: "is read-only, or its folder is.",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened for this. Check your access to it and its folder.",
    sqlite3.SQLITE_BUSY: "is kept busy by another program. Try again later.",
    sqlite3.SQLITE_IOERR: "met a disk or network error, or a quota. Finished slides are kept.",
}


class Database:
    """Each transaction has a connection of its own, so any thread may start one."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def create(cls, path: Path, recipe: str, weights: bytes | None) -> "Database":
        """A new, empty archive. `weights` are those of an encoder that cannot be fetched."""
        _refuse_stray_journal(path)
        with (
            # That no other indexer was quicker is checked in one step, and renaming is another.
            FileLock(cache_folder("locks") / "founding.lock"),
            writing(path) as unfinished,
            _explained(path),
            closing(sqlite3.connect(unfinished)) as connection,
        ):
            _add_functions(connection)
            schema.create(connection)
            set_state(connection, "recipe", add_recipe(connection, recipe, weights))
            connection.commit()
        return cls(path)

    def exists(self) -> bool:
        try:
            return self.path.exists()
        except OSError as error:  # Such as a folder that is closed to this user.
            raise ArchiveError(f"Cannot reach {self.path}: {error.strerror}.") from error

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view. Writers wait for it to end, so do no slow work inside."""
        with self._transaction("BEGIN") as connection:
            if self._version(connection) == 1:
                schema.read_as_format_2(connection)
            connection.execute("PRAGMA query_only = ON")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """All of the changes, or none. The first ones migrate a file of format 1."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            if self._version(connection) == 1:
                schema.migrate(connection)
            yield connection
            connection.commit()

    def check_writable(self) -> None:
        """Fail before long work whose results could not be stored."""
        if self.exists():
            with self._transaction("BEGIN IMMEDIATE") as connection:
                self._version(connection)
                count_change(connection, "labels")  # Rolled back.
            return
        _refuse_stray_journal(self.path)
        folder = next(parent for parent in self.path.absolute().parents if parent.exists())
        # Not tempfile, which on Windows retries a denied write for hours.
        probe = folder / f".probe-{uuid.uuid4().hex}"
        try:
            probe.touch(exist_ok=False)
            probe.unlink()
        except OSError as error:
            raise ArchiveError(f"Cannot create {self.path}: {error.strerror}.") from error

    def shrink(self) -> None:
        """Give the space of deleted rows back to the disk, in steps that let others in."""
        with _explained(self.path), closing(self._connect()) as connection:
            free = connection.execute("PRAGMA freelist_count").fetchone()[0]
            for _ in range(0, free, 4096):
                connection.executescript("PRAGMA incremental_vacuum(4096)")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with _explained(self.path), closing(self._connect()) as connection:
            connection.execute(begin)
            yield connection

    def _connect(self) -> Connection:
        if not (self.exists() and self.path.is_file()):
            cause = "is a folder, not an archive" if self.path.is_dir() else "does not exist"
            raise ArchiveError(f"The archive {self.path} {cause}.")
        # No authority in the URI: SQLite refuses one, and Windows shares would get one.
        uri = self.path.absolute().as_uri().replace("file://", "", 1)
        uri = f"file://{uri if uri.startswith('/') else '//' + uri}?mode=rw"
        # "rw" never creates a file, and reads one that is write-protected.
        connection = sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None)
        try:
            _add_functions(connection)
            # Damaged text is for the checksums to find.
            connection.text_factory = partial(str, encoding="utf-8", errors="replace")
            for pragma in ("foreign_keys = ON", "trusted_schema = OFF", "secure_delete = ON"):
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _version(self, connection: Connection) -> int:
        if connection.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
            raise ArchiveError(f"{self.path} {_CAUSES[sqlite3.SQLITE_NOTADB]}")
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        refuse_newer(version, schema.FORMAT_VERSION, self.path, ArchiveError)
        return version


def _add_functions(connection: Connection) -> None:
    for function in (checksum, is_missing, patient_key):
        connection.create_function(function.__name__, -1, function, deterministic=True)


def _refuse_stray_journal(path: Path) -> None:
    """SQLite would undo an earlier archive's unfinished write in a new one, and so wreck it."""
    journal = Path(f"{path}-journal")
    if journal.exists() and not path.exists():
        raise ArchiveError(
            f"{journal} belongs to an earlier {path.name}. If that archive was moved or renamed, "
            "do the same to this file; if it was deleted, delete this too."
        )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise  # Our own mistakes.
    except UnicodeDecodeError as error:  # SQLite quotes a damaged schema in its message.
        if not error.object.startswith((b"malformed", b"no such")):
            raise
        raise ArchiveError(f"{path} {_CAUSES[sqlite3.SQLITE_CORRUPT]}") from error
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        raise ArchiveError(f"{path} {_CAUSES.get(code, f'cannot be used: {error}.')}") from error


def state(connection: Connection, key: str) -> int:
    """The id of the "recipe" in use, or a count of changes.

    "collages" and "labels" tell readers when to reload; "drift" counts the slides added, removed
    or relabelled, and "fitted" is what it stood at when the statistics were fitted.
    """
    row = connection.execute("SELECT value FROM state WHERE key = ?", (key,)).fetchone()
    if row is None or not isinstance(row[0], int):
        raise ArchiveError(
            "The archive's record of its state is damaged. Restore it from a backup."
        )
    return row[0]


def set_state(connection: Connection, key: str, value: int) -> None:
    connection.execute("UPDATE state SET value = ? WHERE key = ?", (value, key))


def count_change(connection: Connection, key: str, changes: int = 1) -> None:
    connection.execute("UPDATE state SET value = value + ? WHERE key = ?", (changes, key))


def add_recipe(connection: Connection, recipe: str, weights: bytes | None) -> int:
    """The id of this recipe, which is added unless it is there. Its weights are written anew."""
    connection.execute("INSERT OR IGNORE INTO recipes (json) VALUES (?)", (recipe,))
    connection.execute("UPDATE recipes SET weights = ? WHERE json = ?", (weights, recipe))
    seal(connection, "recipes", "json = ?", recipe)
    return connection.execute("SELECT id FROM recipes WHERE json = ?", (recipe,)).fetchone()[0]
