"""What every kind of server shares: replies, failures, retries and a limit on connections."""

import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from napari_splice.errors import SlideError
from napari_splice.location import Url

CONNECTIONS = 24
"""The most requests that one server has from us at a time."""
CONNECT_SECONDS, SILENT_SECONDS = 5.0, 15.0
LARGEST_PIECE = 256_000_000
"""Bytes of one tile, chunk or description, which is fetched whole."""
_PAUSES = (0.2, 0.8, 2.0)
_LONGEST_PAUSE = 10.0
_PATIENCE = 25.0  # Seconds after which no further attempt starts.

_Result = TypeVar("_Result")
Span = tuple[int, int | None]
"""Start and end as in a slice: (-8, None) is the last eight bytes."""


class Reply(NamedTuple):
    """`data` is the span that was asked for or, if it is `size` long, the whole file."""

    data: bytes
    size: int
    version: str
    """What changes with the file's content, or "" if the server does not say."""

    def cut(self, span: Span | None) -> bytes:
        return self.data[slice(*span)] if span and len(self.data) == self.size else self.data


class Unavailable(SlideError):
    """The server answers, but not with this file."""


class Absent(Unavailable):
    """The server has no such file."""


class Hiccup(Exception):
    """A failure that may pass. `cause` completes "its server ..."."""

    def __init__(
        self, cause: str, advice: str = "Check the connection, and try again.", wait: float = 0
    ) -> None:
        self.cause, self.advice, self.wait = cause, advice, wait


def absent(url: Url) -> Absent:
    return Absent(f"{url} does not exist on its server. Check the address.")


def too_large(url: Url) -> SlideError:
    return SlideError(f"{url} is larger than {LARGEST_PIECE // 10**6} MB, and so no tile.")


@dataclass
class _Server:
    connections: int = CONNECTIONS
    failing_until: float = 0.0
    slots: threading.Semaphore = field(init=False)

    def __post_init__(self) -> None:
        self.slots = threading.Semaphore(self.connections)


_SERVERS: dict[str, _Server] = {}


def _server(url: Url) -> _Server:
    return _SERVERS.get(url.host) or _SERVERS.setdefault(url.host, _Server())


def limit_connections(url: Url, connections: int) -> None:
    """From now on, spare this URL's server."""
    if _server(url).connections != connections:
        _SERVERS[url.host] = _Server(connections)


def persist(url: Url, request: Callable[[], _Result]) -> _Result:
    """Make a request, and repeat it after each `Hiccup` for a while."""
    server, deadline = _server(url), None
    # A server that has just been given up gets one attempt, or a long list would wait for hours.
    pauses = iter(() if time.monotonic() < server.failing_until else _PAUSES)
    while True:
        try:
            with server.slots:
                deadline = deadline or time.monotonic() + _PATIENCE
                result = request()
        except Hiccup as hiccup:
            pause = next(pauses, None)
            if pause is None or time.monotonic() > (deadline or 0):
                server.failing_until = time.monotonic() + _PATIENCE
                raise SlideError(
                    f"Cannot read {url}: its server {hiccup.cause}. {hiccup.advice}"
                ) from None
            time.sleep(max(pause * random.uniform(0.7, 1.3), min(hiccup.wait, _LONGEST_PAUSE)))
        else:
            server.failing_until = 0
            return result
