"""The tissue of a figure, read at the figure's own resolution, and its scale bar."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_splice.slide import Box, Slide
from napari_splice.slide.pixels import Pixels


def read_view(slide: Slide, matrix: NDArray[np.float64], size: tuple[int, int]) -> Pixels:
    """The picture of `size` (width, height) to which the 2 × 3 `matrix` takes level-0 x, y.

    It is read from the level that has its detail. Beside the slide it is the colour of glass.
    """
    (width, height), linear, shift = size, matrix[:, :2], matrix[:, 2]
    blank = (255,) * 3 if slide.brightfield else (0,) * 3
    downsample = max(1.0, abs(np.linalg.det(linear)) ** -0.5)
    corners = np.linalg.solve(linear, ([(0, 0), (width, 0), size, (0, height)] - shift).T)
    low = np.floor(corners.min(axis=1) - 2 * downsample).astype(int)
    high = np.ceil(corners.max(axis=1) + 2 * downsample).astype(int)
    box = Box(*low.tolist(), *(high - low).tolist()).intersection(Box(0, 0, *slide.size))
    if box is None:
        return np.full((height, width, 3), blank, np.uint8)
    slide.prefetch([box], downsample)
    pixels = slide.read(*box, downsample=downsample)
    # OpenCV's whole numbers are the centres of pixels, and ours their corners.
    first = matrix @ (box.x + downsample / 2, box.y + downsample / 2, 1) - 0.5
    warp = np.column_stack([linear * downsample, first])
    warped = cv2.warpAffine(pixels, warp, size, flags=cv2.INTER_CUBIC, borderValue=blank)
    return np.asarray(warped, np.uint8)


def scale_bar(pixel: float, unit: str, longest: float) -> tuple[float, str]:
    """The length in pixels and the text of a round bar, where a pixel is `pixel` of `unit`."""
    power = 10.0 ** math.floor(math.log10(longest * pixel))
    length = power * max(step for step in (1, 2, 5) if step == 1 or step * power <= longest * pixel)
    if unit == "px":
        return length / pixel, f"{length:,g} px (uncalibrated)"
    return length / pixel, f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
