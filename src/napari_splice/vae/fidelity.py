"""How close a reconstruction is to its original. Both are (H, W, 3) uint8."""

import math

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

SSIM_WINDOW = 11
_BAND_ROWS = 256


def psnr(original: Pixels, reconstruction: Pixels) -> float:
    """In dB, over the three channels together.

    Identical images score as if one value were off by one, which keeps the figure finite.
    """
    import cv2

    return psnr_of(cv2.norm(original, reconstruction, cv2.NORM_L2SQR), original.size)


def psnr_of(squares: float, values: float) -> float:
    """From the sum of the squared errors of that many 8-bit values."""
    return 10 * math.log10(255**2 * max(values, 1) / max(squares, 1))


def ssim(original: Pixels, reconstruction: Pixels) -> float:
    """Wang et al.'s index (Gaussian window of 11 px, sigma 1.5), the mean over the channels."""
    import cv2

    rim = SSIM_WINDOW // 2

    def local_mean(values: NDArray[np.float32]) -> NDArray[np.float32]:
        blurred = cv2.GaussianBlur(values, (SSIM_WINDOW,) * 2, 1.5)
        return np.asarray(blurred, np.float32)[rim:-rim, rim:-rim]

    total, count = 0.0, 0
    for top in range(0, len(original) - 2 * rim, _BAND_ROWS):
        x, y = (
            image[top : top + _BAND_ROWS + 2 * rim].astype(np.float32)
            for image in (original, reconstruction)
        )
        mean_x, mean_y = local_mean(x), local_mean(y)
        product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
        brightness = (2 * product + 2.55**2) / (squares + 2.55**2)
        covariance, variances = local_mean(x * y) - product, local_mean(x * x + y * y) - squares
        index = brightness * (2 * covariance + 7.65**2) / (variances + 7.65**2)
        total += index.sum(dtype=np.float64)
        count += index.size
    return float(total / count)


def error_map(original: Pixels, reconstruction: Pixels) -> Pixels:
    """(H, W): the largest difference among each pixel's channels, in grey levels."""
    difference = np.maximum(original, reconstruction) - np.minimum(original, reconstruction)
    return np.maximum.reduce([difference[..., channel] for channel in range(3)])
