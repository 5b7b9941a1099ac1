"""Moved up to napari_splice.slide."""

# ruff: noqa
# mypy: ignore-errors
from napari_splice.slide.file import SlideFile

__all__ = ["SlideFile"]
