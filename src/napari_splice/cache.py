"""Bounded caches, in memory and in the user's cache folder. A failure of either costs only time."""

import atexit
import hashlib
import io
import json
import math
import os
import shutil
import sqlite3
import threading
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from napari_splice.errors import OutputError
from napari_splice.files import cache_folder, writing

Key = tuple[Hashable, ...]
"""The array's owner, then whatever tells its arrays apart."""


class MemoryCache:
    """The most recently used arrays, up to `capacity` bytes. Any thread may use it."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        # An LRUCache's own limit cannot be changed, and `enlarged` changes ours.
        self._arrays: LRUCache[Key, NDArray[Any]] = LRUCache(math.inf, lambda array: array.nbytes)
        self._lock = threading.Lock()
        self._making: WeakValueDictionary[Key, threading.Lock] = WeakValueDictionary()

    @property
    def used(self) -> float:
        return self._arrays.currsize

    def get(self, key: Key) -> NDArray[Any] | None:
        with self._lock:
            return self._arrays.get(key)

    def get_or_make(self, key: Key, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """Threads that want the same array wait for the first of them to make it."""
        with self._lock:
            making = self._making.setdefault(key, threading.Lock())
        with making:
            array = self.get(key)
            if array is None:
                array = make()
                # A view would keep a larger array alive, uncounted.
                is_view = getattr(array.base, "nbytes", 0) > array.nbytes
                kept = array.copy() if is_view else array
                with self._lock:
                    self._arrays[key] = kept
                    self._trim()
            return array

    @contextmanager
    def enlarged(self, extra: int) -> Iterator[None]:
        with self._lock:
            self.capacity += extra
        try:
            yield
        finally:
            with self._lock:
                self.capacity -= extra
                self._trim()

    def forget(self, owner: object) -> None:
        with self._lock:
            for key in [key for key in self._arrays if key[0] is owner]:
                del self._arrays[key]

    def _trim(self) -> None:
        while self.used > self.capacity:
            self._arrays.popitem()


class DiskCache:
    """The most recently used entries, up to about `capacity` bytes, shared among processes.

    `name` ends in the version of the entries' format. The `repr` of a `key` names an entry.
    """

    def __init__(self, name: str, capacity: int) -> None:
        self.name, self.capacity = name, capacity
        self._room = 0  # Bytes that may be written before the folder is measured again.
        self._lock = threading.Lock()

    @property
    def folder(self) -> Path:
        return cache_folder(self.name)

    def has(self, key: object) -> bool:
        return os.access(self._file(key), os.R_OK)

    def load(self, key: object) -> dict[str, NDArray[Any]] | None:
        """The arrays that `save` was given, or None if they are absent or damaged."""
        with suppress(Exception), np.load(io.BytesIO(self.load_bytes(key))) as stored:
            return dict(stored)
        return None

    def save(self, key: object, **arrays: Any) -> None:
        packed = io.BytesIO()
        np.savez(packed, **arrays)
        self.save_bytes(key, packed.getvalue())

    def load_bytes(self, key: object) -> bytes:
        """Empty if the entry is absent."""
        file, data = self._file(key), b""
        with suppress(OSError):
            data = file.read_bytes()
            os.utime(file)
        return data

    def save_bytes(self, key: object, data: bytes | bytearray) -> bool:
        """Store an entry, and say whether that worked."""
        if len(data) > self.capacity:
            return False
        with self._lock:
            if self._room < len(data):
                self._room = max(len(data), self.capacity // 20)
                self._shrink_to(self.capacity - self._room)
            self._room -= len(data)
        try:
            with writing(self._file(key), overwrite=True) as partial:
                partial.write_bytes(data)
        except OutputError:
            return False
        return True

    def _file(self, key: object) -> Path:
        return self.folder / hashlib.sha256(ascii(key).encode()).hexdigest()[:32]

    def _shrink_to(self, size: int) -> None:
        files = []
        for file in self.folder.rglob("*"):
            with suppress(OSError):  # Another process may be renaming or deleting it.
                status = file.stat()
                files.append((status.st_mtime_ns, status.st_size, file))
        for _, file_size, file in sorted(files, reverse=True):
            size -= file_size
            if size < 0:
                with suppress(OSError):
                    file.unlink()


class PieceCache:
    """The latest small pieces of many owners, up to about `capacity` bytes, shared among processes.

    They are too many for a file each, so they are rows in SQLite. A row's number is the count of
    all bytes stored up to it, by which the oldest are found at once.
    """

    def __init__(self, name: str, capacity: int) -> None:
        self.capacity = capacity
        # A view must not wait while the last one is being stored.
        self._reader, self._writer = _Pieces(name), _Pieces(name)
        atexit.register(self.close)

    def among(self, owner: str, names: Iterable[str]) -> set[str]:
        """Which of these pieces are kept."""
        return {name for (name,) in self._select("name", owner, names)}

    def load(self, owner: str, names: Iterable[str]) -> dict[str, bytes]:
        """Those of the pieces that are kept, and sound."""
        rows = self._select("name, checksum, CAST(data AS BLOB)", owner, names)
        return {n: data for n, checksum, data in rows if _checksum(owner, n, data) == checksum}

    def save(self, owner: str, pieces: Mapping[str, bytes]) -> None:
        last = "(SELECT coalesce(max(position), 0) FROM pieces)"
        rows = [
            (len(data) + 200, owner, name, _checksum(owner, name, data), data)
            for name, data in pieces.items()
        ]

        def write(database: sqlite3.Connection) -> Iterable[Any]:
            database.executemany(f"REPLACE INTO pieces VALUES ({last} + ?, ?, ?, ?, ?)", rows)
            return database.execute(f"DELETE FROM pieces WHERE position < {last} - {self.capacity}")

        self._writer.use(write)

    def close(self) -> None:
        for pieces in (self._reader, self._writer):
            with pieces.lock:
                pieces.close()

    def _select(self, columns: str, owner: str, names: Iterable[str]) -> list[Any]:
        query = f"SELECT {columns} FROM pieces WHERE owner = ? AND name IN "
        query += "(SELECT value FROM json_each(?))"
        return self._reader.use(lambda it: it.execute(query, (owner, json.dumps(list(names)))))


class _Pieces:
    """A connection to the table of pieces, which is opened when it is needed."""

    _SCHEMA = """
        PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
        CREATE TABLE IF NOT EXISTS pieces (
            position INTEGER PRIMARY KEY, owner TEXT, name TEXT, checksum INTEGER, data BLOB,
            UNIQUE (owner, name)
        )
    """

    def __init__(self, name: str) -> None:
        self.lock = threading.Lock()
        self._name = name
        self._open: tuple[Path, sqlite3.Connection] | None = None

    def use(self, work: Callable[[sqlite3.Connection], Iterable[Any]]) -> list[Any]:
        """The rows of one transaction; none if it fails."""
        folder = cache_folder(self._name)
        with self.lock:
            try:
                if self._open is None or self._open[0] != folder:
                    self.close()
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    path = folder / "pieces.sqlite"
                    self._open = folder, sqlite3.connect(path, timeout=1, check_same_thread=False)
                    self._open[1].executescript(self._SCHEMA)
                with self._open[1] as database:
                    return list(work(database))
            except (OSError, sqlite3.Error) as error:
                self.close()
                if type(error) is sqlite3.DatabaseError:  # Damaged, rather than busy or full.
                    shutil.rmtree(folder, ignore_errors=True)
                return []

    def close(self) -> None:
        if self._open is not None:
            self._open[1].close()
            self._open = None


def _checksum(owner: str, name: str, data: bytes | None) -> int:
    return zlib.crc32(data or b"", zlib.crc32(ascii((owner, name)).encode()))
