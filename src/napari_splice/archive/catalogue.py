"""An old name, until its last user has changed."""

from napari_splice.archive.queries.snapshot import Snapshot

__all__ = ["Snapshot"]
