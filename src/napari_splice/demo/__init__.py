"""Generated slides that look like tissue, an archive of them, and one real slide to download."""

from napari_splice.demo.collection import Demo, build_demo, sample_slide
from napari_splice.demo.download import fetch_cmu1
from napari_splice.demo.drawing import PATTERNS
from napari_splice.demo.slides import write_large_slide, write_slide

__all__ = [
    "PATTERNS",
    "Demo",
    "build_demo",
    "fetch_cmu1",
    "sample_slide",
    "write_large_slide",
    "write_slide",
]
