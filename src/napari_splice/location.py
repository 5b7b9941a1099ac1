"""Where a slide is: a path, or a URL whose secrets are kept apart from its text."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Self
from urllib.parse import quote, unquote

from napari_splice.errors import SlideError

BUCKET_SCHEMES = ("s3", "gs")
# One slash will do, because that is what `Path` leaves of two.
_SCHEME = re.compile(r"\s*[\"'<]?(https?|s3|gs):[/\\]+", re.IGNORECASE)
_OTHER_SCHEME = re.compile(r"\s*([a-z][a-z0-9+]+)://", re.IGNORECASE)
_WEB = re.compile(r"(?:([^/?#]*)@)?([^/?#]*)([^?#]*)\??([^#]*)")
_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?", re.IGNORECASE)
_SIGNED_OR_LOGGED_IN = re.compile(
    r"://[^/?]*@|[?&][^=&]*(sig|token|key|auth|secret|pass|cred|mac|md5|hash|jwt|expir)",
    re.IGNORECASE,
)
# Signatures go by many names, so a parameter is secret unless it is known to choose a file.
_PUBLIC_PARAMETERS = {
    *("id", "uuid", "file", "fileid", "file_id", "filename", "name", "path", "slide", "image"),
    *("version", "versionid", "generation", "alt", "download", "dl", "export", "format", "raw"),
}


@dataclass(frozen=True)
class Url:
    """A file or folder on a server. It offers those parts of `Path` that need no request.

    `str` and `repr` leave out a signature and a password, so either is safe to store and show.
    `key` is the path on the server, percent-encoded on the web and literal in a bucket.
    """

    scheme: str
    host: str
    key: str
    query: str = field(default="", repr=False)
    login: str = field(default="", repr=False)

    def __str__(self) -> str:
        return self._text("&".join(filter(_is_public, self.query.split("&"))))

    @property
    def signed(self) -> str:
        """With the whole query, for a request and nothing else."""
        return self._text(self.query)

    @property
    def has_secret(self) -> bool:
        return bool(self.login) or self.signed != str(self)

    def _text(self, query: str) -> str:
        return f"{self.scheme}://{self.host}/{self.key}{'?' if query else ''}{query}"

    @property
    def in_bucket(self) -> bool:
        return self.scheme in BUCKET_SCHEMES

    @property
    def name(self) -> str:
        last = self.key.rstrip("/").rpartition("/")[2]
        # A name goes into the names of outputs, so it must not gain a folder by decoding.
        return re.split(r"[/\\]", last if self.in_bucket else unquote(last))[-1] or self.host

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> Self:
        return replace(self, key=self.key.rstrip("/").rpartition("/")[0])

    def __truediv__(self, name: str) -> Self:
        """What lies under this folder. One signature often covers a folder, so it is kept."""
        name = name if self.in_bucket else quote(name)
        return replace(self, key=f"{self.key.rstrip('/')}/{name}" if self.key else name)

    def resolve(self) -> Self:
        return self

    def absolute(self) -> Self:
        return self

    def is_dir(self) -> bool:
        """Whether it is a folder on this computer, which it never is."""
        return False


Location = Path | Url
Place = str | os.PathLike[str] | Url
"""A location as a user may give it."""


def _is_public(parameter: str) -> bool:
    return parameter.partition("=")[0].lower() in _PUBLIC_PARAMETERS


def is_url(text: str) -> bool:
    return bool(_SCHEME.match(text))


def as_location(place: Place) -> Location:
    if isinstance(place, Url):
        return place
    text = os.fspath(place)
    if start := _SCHEME.match(text):
        return _parse(start[1].lower(), text[start.end() :].strip().rstrip("\"'>"))
    if other := _OTHER_SCHEME.match(text):
        raise SlideError(
            f"Addresses that start with {other[1]}:// cannot be opened. "
            "Give a path, or a URL that starts with https://, s3:// or gs://."
        )
    return Path(place)


def _parse(scheme: str, rest: str) -> Url:
    if scheme in BUCKET_SCHEMES:
        host, _, key = rest.partition("/")
        url = Url(scheme, host, key.strip("/"))
    else:
        parts = _WEB.match(rest)
        assert parts is not None
        login, host, path, query = parts.groups("")
        path = quote(path[1:].rstrip("/"), safe="%/:@!$&'()*+,;=", errors="surrogateescape")
        url = Url(scheme, host.lower(), path, query, login)
    if not _HOST.fullmatch(url.host):  # The text is not repeated, since it may hold a password.
        kind = "bucket" if url.in_bucket else "server"
        raise SlideError(f"The address names no {kind} after {scheme}://. Check its spelling.")
    return url


def without_secrets(text: str) -> str:
    """Any text as it is, but a URL that seems to be signed or to hold a password without them."""
    if not (is_url(text) and _SIGNED_OR_LOGGED_IN.search(text)):
        return text
    try:
        return str(as_location(text))
    except SlideError:
        return "(an unreadable address)"


def canonical(location: Location) -> Location:
    """The one spelling that an archive stores. A link to a slide keeps its own name."""
    return location if isinstance(location, Url) else location.parent.resolve() / location.name


def is_missing(place: Place) -> bool:
    """Whether a file is known to be gone. Only a request would tell that of a URL."""
    location = as_location(place)
    return isinstance(location, Path) and not os.path.exists(location)  # noqa: PTH110  Never raises.
