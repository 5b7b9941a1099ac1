"""Bytes from web servers and buckets: in parallel, tried again after a failure, and cached.

No library's error text is passed on, because it may hold a signature or an access key.
"""

from napari_splice.location import Url
from napari_splice.remote.downloads import Downloads
from napari_splice.remote.requesting import (
    Absent,
    Reply,
    Span,
    Unavailable,
    limit_connections,
    persist,
)

__all__ = [
    "Absent",
    "Downloads",
    "Reply",
    "Span",
    "Unavailable",
    "fetch",
    "limit_connections",
    "persist",
]


def fetch(url: Url, span: Span | None = None) -> Reply:
    """A part of a file, or all of it."""
    if url.in_bucket:
        from napari_splice.remote.buckets import get
    else:
        from napari_splice.remote.web import get
    return persist(url, lambda: get(url, span))
