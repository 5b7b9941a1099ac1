"""The Find similar part: diagnosed cases that look like a slide or a region of it."""
