"""Measuring and annotating in the window: tools, layers, labels, the list and the figure."""
