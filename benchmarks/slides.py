"""The slides that benchmarks share, generated once from real tissue into the cache folder."""

from pathlib import Path

import numpy as np
from measure import DATA
from PIL import Image

from napari_splice.demo import write_large_slide
from napari_splice.demo.canvas import GLASS
from napari_splice.files import cache_folder

SETS = ("brca-m2c", "bcss", "brecahad", "oral-ocdc", "prostate-rings", "camelyon", "tnbc")


def large_slide() -> Path:
    """100,000 × 80,000 px, JPEG tiles, a 4× pyramid."""
    return _generated("large.tiff", (100_000, 80_000), pyramid=True)


def flat_slide() -> Path:
    """20,000 px square, JPEG tiles, no pyramid."""
    return _generated("flat.tiff", (20_000, 20_000), pyramid=False)


def biopsy_slide(size: tuple[int, int] = (100_000, 80_000)) -> Path:
    """As the large one, but nearly all glass."""
    return _generated("biopsy-{}x{}.tiff".format(*size), size, pyramid=True, glass=48)


def _generated(name: str, size: tuple[int, int], *, pyramid: bool, glass: int = 0) -> Path:
    path = cache_folder("benchmarks") / name
    if not path.exists():
        textures = _textures()
        if glass:  # That many parts of it to two of tissue.
            textures = [np.full((1024, 1024, 3), GLASS, np.uint8)] * glass + textures[::21]
        write_large_slide(path, size, textures, pyramid=pyramid)
    return path


def _textures() -> list[np.ndarray]:
    files = [file for name in SETS for file in sorted((DATA / "training" / name).iterdir())[:6]]
    return [np.asarray(Image.open(file).convert("RGB")) for file in files]


if __name__ == "__main__":
    print(large_slide(), flat_slide(), sep="\n")
