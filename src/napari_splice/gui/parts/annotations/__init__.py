"""Measuring and annotating in the window: tools, layers, labels and the list."""
