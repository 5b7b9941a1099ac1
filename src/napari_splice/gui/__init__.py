"""The window: the only package that imports napari or Qt."""
