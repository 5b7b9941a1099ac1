"""Bounded caches of decoded blocks. The pixels of all open slides share one."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

from numpy.typing import NDArray

Key = tuple[object, int, int, int]
"""The owner, then level, column and row."""


class MemoryCache:
    """Keeps the most recently used blocks, up to `capacity` bytes."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0
        self._blocks: OrderedDict[Key, NDArray[Any]] = OrderedDict()
        self._lock = threading.Lock()
        self._making: WeakValueDictionary[Key, threading.Lock] = WeakValueDictionary()

    def get(self, key: Key) -> NDArray[Any] | None:
        with self._lock:
            block = self._blocks.get(key)
            if block is not None:
                self._blocks.move_to_end(key)
            return block

    def get_or_make(self, key: Key, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """Threads that want the same block wait for the first of them to make it."""
        with self._lock:
            making = self._making.setdefault(key, threading.Lock())
        with making:
            block = self.get(key)
            if block is None:
                block = make()
                self._put(key, block)
            return block

    def _put(self, key: Key, block: NDArray[Any]) -> None:
        # A view would keep a larger array alive, uncounted.
        if getattr(block.base, "nbytes", 0) > block.nbytes:
            block = block.copy()
        with self._lock:
            self._blocks[key] = block
            self.used += block.nbytes
            self._trim()

    def _trim(self) -> None:
        while self.used > self.capacity:
            self.used -= self._blocks.popitem(last=False)[1].nbytes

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
            for key in [key for key in self._blocks if key[0] is owner]:
                self.used -= self._blocks.pop(key).nbytes


CACHE = MemoryCache(160_000_000)
