"""Moved to napari_splice.threads."""

from napari_splice.threads import in_order as in_order
