"""Small images and TIFF files with known pixels."""

from functools import cache

import cv2
import numpy as np
import tifffile


@cache
def picture(width=900, height=700, seed=0):
    """Smooth colours, which JPEG keeps well and in which a shift of a pixel shows."""
    knots = np.random.default_rng(seed).integers(30, 226, (height // 12 + 2, width // 12 + 2, 3))
    image = cv2.resize(knots.astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)
    image.flags.writeable = False
    return image


def shrink(image, factor):
    """The mean over squares of `factor` pixels, less the last incomplete ones."""
    height, width = (side // factor for side in image.shape[:2])
    whole = image[: height * factor, : width * factor]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)


def error(pixels, expected):
    """The mean difference in grey levels."""
    assert pixels.shape == expected.shape
    return np.abs(pixels.astype(np.int16) - expected).mean()


def whole(slide, **options):
    return slide.read(0, 0, *slide.size, **options)


JPEG = {"compression": "jpeg", "compressionargs": {"level": 95}, "subsampling": (1, 1)}


def write_pyramid(path, image, factors=(1, 4), descriptions=None, **options):
    """One page of 128 px tiles for each factor; lossless unless the options say otherwise."""
    options = {"tile": (128, 128), "compression": "zlib", "metadata": None} | options
    with tifffile.TiffWriter(path) as tiff:
        for index, factor in enumerate(factors):
            if descriptions:
                options["description"] = descriptions[index]
            tiff.write(shrink(image, factor), subfiletype=int(index > 0), **options)
    return path


def damage_tile(path, index, page=0):
    with tifffile.TiffFile(path) as tiff:
        offset, count = tiff.pages[page].dataoffsets[index], tiff.pages[page].databytecounts[index]
    with path.open("r+b") as stream:
        stream.seek(offset + count // 2)
        stream.write(b"\xff\xd9" * (count // 4))


def overwrite_tags(path, page=0, **tags):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name, value in tags.items():
            tiff.pages[page].tags[name].overwrite(value)
