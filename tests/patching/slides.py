"""Small slides with tissue in known places. At 4 µm/px a field is 128 px."""

import numpy as np
from PIL import Image

from napari_splice.slide import open_slide
from tests.patching.scenes import texture

MPP = 4
FIELD = 128
PINK, PURPLE = (205, 130, 180), (140, 95, 170)


def drawn(size, *pieces):
    """Glass of (width, height), with tissue in each (x, y, width, height[, colour])."""
    image = np.full((size[1], size[0], 3), 242, np.uint8)
    for seed, (x, y, width, height, *colour) in enumerate(pieces):
        cells = texture(seed, *colour, side=max(width, height) // 8 + 1)
        image[y : y + height, x : x + width] = cells.repeat(8, 0).repeat(8, 1)[:height, :width]
    return image


def saved(path, image):
    Image.fromarray(image).save(path, compress_level=1)
    return path


def opened(folder, image, mpp=MPP):
    return open_slide(saved(folder / "slide.png", image), mpp)


def two_pieces():
    """Twelve whole fields of pink and four of purple."""
    return drawn((1152, 640), (128, 128, 512, 384, PINK), (768, 256, 256, 256, PURPLE))


def rectangle(x, y, width, height):
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
