"""Moved up to napari_splice.slide."""

# ruff: noqa
# mypy: ignore-errors
from napari_splice.slide.source import Lossy, Source, StoredLevel, DamagedTile, Grid, IDENTITY

__all__ = ["Lossy", "Source", "StoredLevel", "DamagedTile", "Grid", "IDENTITY"]
