"""A small network that tells tissue from dirt at 4 µm/px, where cells and the walls of fat show.

scripts/train_close_look.py trains it.
"""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from napari_splice.neural import Layer, Layers, LoadedNetwork, Tensor, read_weights
from napari_splice.patching.raster import Floats, Rgb
from napari_splice.slide import Box, Slide

KIND = "close-look"
WEIGHTS = Path(__file__).with_name("close-look.safetensors")
SQUARE_UM = 512
SIDE = 128
"""A square's pixels."""
GLASS, TISSUE, CELLS = range(3)
"""Glass includes all that lies on the coverslip. Cells are scattered ones, as in a cytospin."""

_MPP = SQUARE_UM / SIDE
_CHANNELS = (4, 24, 32, 48)


class CloseLook:
    """From `features` to a score for each class, at a sixteenth of the size."""

    def __init__(self, layers: Layers) -> None:
        self._relu = layers.relu

        def normed(name: str, inputs: int, outputs: int, *shape: int) -> tuple[Layer, Layer]:
            conv = layers.conv(f"{name}.conv", inputs, outputs, *shape, bias=False)
            return conv, layers.batch_norm(f"{name}.norm", outputs)

        planes, first, second, third = _CHANNELS
        self._stages = [
            (*normed("first", planes, first, 6, 4, 1), False),
            (*normed("second", first, second, 3, 2), False),
            (*normed("third", second, second, 3), True),
            (*normed("fourth", second, third, 3, 2), False),
            (*normed("fifth", third, third, 3), True),
            (*normed("sixth", third, third, 3), True),
        ]
        self._head = layers.conv("head", third, 3)

    def scores(self, images: Tensor) -> Tensor:
        for conv, norm, residual in self._stages:
            changed = norm(conv(images))
            images = self._relu(changed + images if residual else changed)
        return self._head(images)


def downsample_for(mpp: float) -> float:
    """The power of two nearest to the network's scale, so that no finer level is read."""
    return 2.0 ** round(math.log2(_MPP / mpp))


def read_light(slide: Slide, box: Box, downsample: float, glass: Sequence[int]) -> Floats:
    """A square at the network's size, as the fraction of the glass's light that passes."""
    import cv2

    x, y = (round(edge / downsample) * round(downsample) for edge in box[:2])
    rgb: Rgb = slide.read(x, y, box.width, box.height, downsample=downsample)
    kind = cv2.INTER_AREA if len(rgb) > SIDE else cv2.INTER_LINEAR
    square = np.asarray(cv2.resize(rgb, (SIDE, SIDE), interpolation=kind), np.float32)
    square /= np.array(glass, np.float32)
    return square


def features(light: Floats) -> Floats:
    """(N, 4, H, W) from (N, H, W, 3): colour, and fine detail. What is faint is made plain."""
    import cv2

    squares = []
    for square in light:
        planes = [1 - plane for plane in cv2.split(square)]
        grey = planes[0] + planes[1] + planes[2]
        detail = (grey - cv2.blur(grey, (5, 5))) / (3.6 - grey)
        colour = [plane / (np.abs(plane) + 0.15) + plane for plane in planes]
        squares.append(cv2.merge([*colour, 3 * detail / (np.abs(detail) + 0.03)]))
    return np.stack(squares).transpose(0, 3, 1, 2)


def classify(light: Floats) -> Floats:
    """The probability of each class, as (N, 3, 8, 8), for (N, 128, 128, 3) squares."""
    scores = _shipped().run(CloseLook.scores, features(light))
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


@cache
def _shipped() -> LoadedNetwork[CloseLook]:
    return LoadedNetwork(CloseLook, read_weights(WEIGHTS.read_bytes(), str(WEIGHTS)), "cpu")
