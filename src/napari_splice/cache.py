"""Bounded caches, in memory and in the user's cache folder. A failure of either costs only time."""

import hashlib
import io
import math
import os
import threading
from collections.abc import Callable, Hashable, Iterator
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
