"""The pieces of one remote slide, each fetched once, and ahead of need where that is known."""

import hashlib
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from cachetools import LRUCache

from napari_splice.cache import PieceCache
from napari_splice.remote.requesting import CONNECTIONS

DISK_CACHE = PieceCache("downloads-1", 2_000_000_000)
_MEMORY: LRUCache[tuple[object, Hashable], bytes] = LRUCache(48_000_000, lambda x: len(x) + 200)
_LOCK = threading.Lock()
_WORKERS = CONNECTIONS - 4  # The rest are for reads that somebody is waiting for.

_Name = TypeVar("_Name", bound=Hashable)


def _one_by_one(names: list[_Name]) -> list[list[_Name]]:
    return [[name] for name in names]


@dataclass(eq=False)
class _Request(Generic[_Name]):
    names: list[_Name]
    taken: bool = False
    pieces: Future[dict[_Name, bytes]] = field(default_factory=Future)


class Downloads(Generic[_Name]):
    """Thread-safe. `fetch` gives the pieces of one request, and `group` shares names among those.

    `version` tells this content from any other for good; without one, nothing is kept on disk.
    An empty piece stands for one that is absent, and is never kept on disk.
    """

    def __init__(
        self,
        version: object,
        fetch: Callable[[list[_Name]], Sequence[bytes]],
        group: Callable[[list[_Name]], Iterable[list[_Name]]] = _one_by_one,
    ) -> None:
        self._stored = version and hashlib.sha256(ascii(version).encode()).hexdigest()[:24]
        self._owner = self._stored or object()
        self._fetch, self._group = fetch, group
        self._requests: dict[_Name, _Request[_Name]] = {}
        self._queue: deque[_Request[_Name]] = deque()
        self._workers = 0

    def lacking(self, names: Iterable[_Name]) -> list[_Name]:
        """Those that are neither at hand nor on their way."""
        wanted = list(dict.fromkeys(names))  # Outside the lock, since naming them may take a read.
        with _LOCK:
            wanted = [name for name in wanted if not self._is_known(name)]
        if wanted and self._stored:
            kept = DISK_CACHE.among(str(self._stored), map(str, wanted))
            wanted = [name for name in wanted if str(name) not in kept]
        return wanted

    def start(self, names: Iterable[_Name]) -> None:
        """Fetch these in the background, before whatever was asked for earlier."""
        wanted = self.lacking(names)
        with _LOCK:
            self._enqueue(wanted, spared=0)
        self._add_worker()

    def get(self, names: Sequence[_Name]) -> list[bytes]:
        with _LOCK:
            found = {name: _MEMORY.get((self._owner, name)) for name in names}
            unknown = [n for n in names if found[n] is None and n not in self._requests]
        if unknown and self._stored:
            kept = DISK_CACHE.load(str(self._stored), map(str, unknown))
            found |= {name: kept.get(str(name)) for name in unknown}
        with _LOCK:
            for name in names:
                if found[name] is None:  # It may have come meanwhile.
                    found[name] = _MEMORY.get((self._owner, name))
            lacking = [name for name in names if found[name] is None]
            self._enqueue(lacking, spared=1)
            requests = dict.fromkeys(self._requests[name] for name in lacking)
        if len(requests) > 1:
            self._add_worker()
        for request in requests:
            self._run(request)  # Now, rather than in its turn.
            found |= request.pieces.result()
        return [found[name] or b"" for name in names]

    def keep(self, pieces: dict[_Name, bytes]) -> None:
        self._remember(pieces)
        self._save(pieces)

    def cancel(self) -> None:
        """Drop the requests that have not begun. Any read makes its own anew."""
        with _LOCK:
            for request in self._queue:
                if not request.taken:
                    self._forget(request)
            self._queue.clear()

    def _is_known(self, name: _Name) -> bool:
        return name in self._requests or (self._owner, name) in _MEMORY

    def _enqueue(self, names: list[_Name], spared: int) -> None:
        """`spared` requests need no worker, since the caller makes them."""
        groups = self._group([name for name in names if name not in self._requests])
        requests = [_Request(group) for group in groups]
        self._requests |= {name: request for request in requests for name in request.names}
        self._queue.extendleft(reversed(requests[spared:]))

    def _add_worker(self) -> None:
        """Each starts the next, since starting twenty would hold up the caller."""
        with _LOCK:
            if not self._queue or self._workers == _WORKERS:
                return
            self._workers += 1
        # A server that hangs must not keep the program from ending.
        threading.Thread(target=self._work, name="downloads", daemon=True).start()

    def _work(self) -> None:
        while True:
            with _LOCK:
                if not self._queue:
                    self._workers -= 1
                    return
                request = self._queue.popleft()
            self._add_worker()
            self._run(request)

    def _run(self, request: _Request[_Name]) -> None:
        with _LOCK:
            if request.taken:
                return
            request.taken = True
        try:
            pieces = dict(zip(request.names, self._fetch(request.names), strict=True))
        except BaseException as error:  # It is raised in those who wait for the request.
            self.cancel()
            with _LOCK:
                self._forget(request)
            request.pieces.set_exception(error)
        else:
            self._remember(pieces)
            request.pieces.set_result(pieces)
            self._save(pieces)
            with _LOCK:
                self._forget(request)

    def _forget(self, request: _Request[_Name]) -> None:
        for name in request.names:
            if self._requests.get(name) is request:
                del self._requests[name]

    def _remember(self, pieces: dict[_Name, bytes]) -> None:
        with _LOCK:
            for name, data in pieces.items():
                if len(data) < _MEMORY.maxsize / 2:
                    _MEMORY[self._owner, name] = data

    def _save(self, pieces: dict[_Name, bytes]) -> None:
        if self._stored:
            named = {str(name): data for name, data in pieces.items() if data}
            DISK_CACHE.save(str(self._stored), named)
