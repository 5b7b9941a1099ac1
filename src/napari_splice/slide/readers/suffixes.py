"""Moved up to napari_splice.slide."""

# ruff: noqa
# mypy: ignore-errors
from napari_splice.slide.suffixes import bare_name

__all__ = ["bare_name"]
