"""From what files hold (grey, deep, transparent, fluorescent) to 8-bit RGB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_splice.slide.pixels import GLASS, Pixels


def white_level(samples: NDArray[Any]) -> float:
    """The value that stands for white. Cameras put 10, 12 or 14 bits in 16 without saying so."""
    brightest = float(np.nan_to_num(samples, posinf=0).max(initial=0))
    if samples.dtype.kind == "f" and brightest <= 1.5:
        return 1.0
    depths = (2.0**bits - 1 for bits in (8, 10, 12, 14, 16))
    return next((white for white in depths if brightest <= white), brightest)


def to_bytes(samples: NDArray[Any], white: float | NDArray[Any]) -> Pixels:
    scaled = np.nan_to_num(samples.astype(np.float32)) * np.asarray(255 / white, np.float32)
    return (scaled.clip(0, 255) + 0.5).astype(np.uint8)


def to_rgb(samples: Pixels, *, alpha: bool, premultiplied: bool = False) -> Pixels:
    """Grey or RGB samples, with alpha next if `alpha`, as RGB over glass."""
    colours = 3 if samples.shape[2] >= 3 else 1
    colour = samples[..., :colours]
    if alpha:
        opacity = samples[..., colours : colours + 1] / np.float32(255)
        shown = colour if premultiplied else colour * opacity
        colour = to_bytes(shown + GLASS * (1 - opacity), 255)
    return np.ascontiguousarray(np.broadcast_to(colour, (*colour.shape[:2], 3)))
