"""Web servers, through requests."""

import base64
import logging
import netrc
import os
import re
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote, urlsplit

import certifi
import requests
import urllib3
from cachetools import TTLCache, cached
from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter

from napari_splice.errors import SlideError
from napari_splice.location import Url
from napari_splice.remote import requesting
from napari_splice.remote.requesting import Hiccup, Reply, Span, Unavailable

_WITHOUT_RANGES = 16_000_000  # A file up to this size may come whole when a part was asked for.
_SLOWEST = 1000  # Bytes a second.
_CONTENT_RANGE = re.compile(r"bytes (\d+)-(\d+)/(\d+)")
_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body)", re.IGNORECASE)
_LOGINS: dict[tuple[str, str], str] = {}
"""The user:password that was given in a URL, by scheme and host."""
_ours = threading.local()


def _hide_queries(record: logging.LogRecord) -> bool:
    if getattr(_ours, "requesting", False):
        record.msg, record.args = re.sub(r"\?\S+", "", record.getMessage()), ()
    return True


# urllib3 logs each URL with its signature.
for _logger in ("urllib3.connectionpool", "urllib3.connection"):
    logging.getLogger(_logger).addFilter(_hide_queries)


@cache
def _certificates() -> ssl.SSLContext:
    """The system's authorities, where a hospital puts its own, and the public ones."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


class _Adapter(HTTPAdapter):
    """Loads the authorities once. For each connection anew, that takes longer than a view."""

    def build_connection_pool_key_attributes(
        self, request: Any, verify: Any, cert: Any = None
    ) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if verify is True and host["scheme"] == "https":
            pool["ssl_context"] = _certificates()
        return host, pool

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        if verify is not True:
            super().cert_verify(conn, url, verify, cert)


_ADAPTER = _Adapter(pool_maxsize=requesting.CONNECTIONS)


def _authorise(request: PreparedRequest) -> PreparedRequest:
    """Give a request its own host's credentials. A netrc's `default` would go to any host."""
    request.headers.pop("Authorization", None)
    request.headers.pop("Host", None)  # dicomweb-client sets one that lacks the port.
    target = urlsplit(request.url or "")
    user, _, password = map(unquote, _LOGINS.get(target[:2], "").partition(":"))
    if not user and (file := _netrc()):
        user, _, password = file.hosts.get(target.hostname or "", ("", "", ""))
    if user.lower() == "bearer":
        request.headers["Authorization"] = f"Bearer {password}"
    elif user:
        pair = base64.b64encode(f"{user}:{password}".encode()).decode()
        request.headers["Authorization"] = f"Basic {pair}"
    return request


def _netrc() -> netrc.netrc | None:
    for name in [os.environ["NETRC"]] if "NETRC" in os.environ else ["~/.netrc", "~/_netrc"]:
        path = os.path.expanduser(name)  # noqa: PTH111  Never raises, unlike Path's.
        try:
            with suppress(OSError):
                return netrc.netrc(path)
        except (netrc.NetrcParseError, ValueError):  # Its text quotes the file.
            raise SlideError(
                f"{path} cannot be read. Its lines go: machine HOST login NAME password WORD."
            ) from None
    return None


class Session(requests.Session):
    """All sessions share their connections. `params` go with each request, but no redirection."""

    def __init__(self, params: dict[str, str] | None = None) -> None:
        super().__init__()
        self.params = params or {}
        self.auth = _authorise
        self.headers["User-Agent"] = "napari-splice"
        for scheme in ("http://", "https://"):
            self.mount(scheme, _ADAPTER)

    def merge_environment_settings(
        self, url: Any, proxies: Any, stream: Any, verify: Any, cert: Any
    ) -> Any:
        """Looking for a proxy takes as long as the rest of a request, so the answer is kept."""
        return _environment("{}://{}".format(*urlsplit(url))) | {"stream": stream}

    def rebuild_auth(self, prepared_request: PreparedRequest, response: Response) -> None:
        """Called for each redirection."""
        if response.url.startswith("https:") and str(prepared_request.url).startswith("http:"):
            response.close()
            raise requests.TooManyRedirects
        _authorise(prepared_request)


_SESSION = Session()


@cached(TTLCache(64, ttl=30), lock=threading.Lock())
def _environment(origin: str) -> Any:
    return requests.Session.merge_environment_settings(_SESSION, origin, {}, None, None, None)


def timeouts() -> tuple[float, float]:
    return requesting.CONNECT_SECONDS, requesting.SILENT_SECONDS


@contextmanager
def asking(url: Url) -> Iterator[None]:
    """Requests made within have the URL's login, and fail with a sentence or a `Hiccup`."""
    if url.login:
        _LOGINS[url.scheme, url.host] = url.login
    _ours.requesting = True
    try:
        yield
    except requests.HTTPError as error:
        assert error.response is not None
        raise _refusal(url, error.response) from None
    except requests.JSONDecodeError:
        raise
    except requests.TooManyRedirects:
        raise Unavailable(
            f"Cannot read {url}: its server redirects without end, or away from https."
        ) from None
    except (OSError, urllib3.exceptions.HTTPError) as error:  # Those of requests are OSErrors.
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise SlideError(
                f"Cannot read {url}: its server's certificate is not trusted. Ask your IT "
                "department for its authority's file, and name that in SSL_CERT_FILE."
            ) from None
        raise Hiccup(_cause(error)) from None
    finally:
        _ours.requesting = False


def _cause(error: Exception) -> str:
    if isinstance(error, requests.Timeout | urllib3.exceptions.TimeoutError):
        return "does not answer in time"
    if "NameResolutionError" in str(error):
        return "is not known by that name"
    return "cannot be reached, or breaks off"


def _refusal(url: Url, response: Response) -> Exception:
    status = response.status_code
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        return requesting.absent(url)
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return Unavailable(
            f"The server refuses {url} (HTTP {status}). If this was a signed link, open a fresh "
            "one, as signatures expire and are never stored. Otherwise check your login in .netrc."
        )
    if status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
        wait = response.headers.get("Retry-After", "")
        cause = f"is busy or out of order (HTTP {status})"
        return Hiccup(cause, "Try again later.", int(wait) if wait.isdecimal() else 0)
    return Unavailable(
        f"The server does not give {url} (HTTP {status}). Check the address, or get a fresh link."
    )


def get(url: Url, span: Span | None) -> Reply:
    reply = _get(url, span)
    # A page that asks for a login must not pass for a tile.
    if len(reply.data) == reply.size and _PAGE.match(reply.data):
        raise Unavailable(
            f"{url} answers with a web page, perhaps for a login or a folder. Give the address "
            "of the slide's own file."
        )
    return reply


def _get(url: Url, span: Span | None) -> Reply:
    headers = {"Accept-Encoding": "identity"}
    if span is not None:
        start, end = span
        last = "" if end is None else end - 1
        headers["Range"] = f"bytes={start}" if start < 0 else f"bytes={start}-{last}"
    with (
        asking(url),
        _SESSION.get(url.signed, headers=headers, stream=True, timeout=timeouts()) as response,
    ):
        # An ETag often differs between the machines of one site.
        version = response.headers.get("Last-Modified") or response.headers.get("ETag", "")
        if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return Reply(b"", 0, version)
        if not response.ok:
            _body(response, 2**16)  # The connection can then serve again.
            response.raise_for_status()
        if span is not None and response.status_code == HTTPStatus.PARTIAL_CONTENT:
            return _part(response, span, version)
        data = _body(response, _WITHOUT_RANGES if span else requesting.LARGEST_PIECE)
    if data is None:
        raise _no_ranges() if span else requesting.too_large(url)
    return Reply(data, len(data), version)


def _part(response: Response, span: Span, version: str) -> Reply:
    if not (stated := _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))):
        raise _no_ranges()
    first, last, size = map(int, stated.groups())
    wanted = range(size)[slice(*span)]
    data = _body(response, len(wanted)) if range(first, last + 1) == wanted else None
    if data is None or len(data) != len(wanted):
        raise Hiccup("sends other bytes than were asked for", "Download the file instead.")
    return Reply(data, size, version)


def _no_ranges() -> Hiccup:
    advice = "Download the file, or ask for range requests to be switched on."
    return Hiccup("sends only whole files, and this one is large", advice)


def _body(response: Response, most: int) -> bytes | None:
    """None if it is longer than `most` bytes."""
    stated = response.headers.get("Content-Length", "")
    if stated.isdecimal() and int(stated) > most:
        return None
    data, began = bytearray(), time.monotonic()
    while more := response.raw.read1(2**20, decode_content=True):
        data += more
        if len(data) > most:
            return None
        if time.monotonic() - began > requesting.SILENT_SECONDS + len(data) / _SLOWEST:
            raise Hiccup("is too slow")
    return bytes(data)
