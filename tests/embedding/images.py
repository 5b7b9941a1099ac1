import numpy as np
import tifffile

from napari_splice.slide import open_slide

GLASS = 243


def slide_of(pixels, path, mpp=0.5, damaged=()):
    """An open slide of these pixels, whose 256 px tiles of the given numbers cannot be read."""
    tifffile.imwrite(
        path, pixels, tile=(256, 256), compression="zlib", compressionargs={"level": 1}
    )
    with tifffile.TiffFile(path) as tiff:
        offsets = tiff.pages[0].dataoffsets
    with path.open("r+b") as file:
        for tile in damaged:
            file.seek(offsets[tile])
            file.write(b"\xff" * 64)
    return open_slide(path, mpp=mpp)


def on_glass(tissue, height, width):
    pixels = np.full((height, width, 3), GLASS, np.uint8)
    pixels[: tissue.shape[0], : tissue.shape[1]] = tissue
    return pixels


def cosines(first, second):
    first, second = np.asarray(first, float), np.asarray(second, float)
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return (first * second).sum(axis=-1) / lengths
