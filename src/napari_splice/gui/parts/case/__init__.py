"""A case: the tray of its slides, slides side by side and aligned, and coming back to it."""
