"""Moved to napari_splice.cache."""

from napari_splice.cache import MemoryCache as MemoryCache
