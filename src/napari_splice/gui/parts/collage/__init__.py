"""The Collage part: the few patches that stand for a slide, and why."""
