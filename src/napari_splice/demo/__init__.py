"""Generated slides that look like tissue, an archive of them, and one real slide to download."""

from napari_splice.demo.drawing import PATTERNS
from napari_splice.demo.large import write_large_slide
from napari_splice.demo.small import write_slide

__all__ = ["PATTERNS", "write_large_slide", "write_slide"]
