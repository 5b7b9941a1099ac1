"""Slides, overlays, panes and tools on napari's canvas."""
