"""Arrays of 8-bit RGB pixels: made from what files hold, resampled and colour-managed."""

import math
from collections.abc import Callable
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from napari_splice.slide.box import Box

Pixels = NDArray[np.uint8]
"""Rows, columns, RGB."""

GLASS = 255
_OVERHANG = 4  # How far an edge is repeated. Only a pixel larger than the image reaches further.


def filled(width: int, height: int, value: int) -> Pixels:
    return np.full((height, width, 3), value, np.uint8)


def hatched(width: int, height: int) -> Pixels:
    """The mark of a damaged tile: pale grey stripes, unlike any tissue."""
    block = filled(width, height, GLASS)
    block[np.add.outer(np.arange(height), np.arange(width)) % 32 < 4] = 200
    return block


def halve(pixels: Pixels) -> Pixels:
    """The mean of every 2×2 pixels."""
    import cv2  # Five times as fast as Pillow, but slow to import.

    return np.asarray(cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def resample(
    read: Callable[[Box], Pixels],
    extent: Box,
    origin: tuple[float, float],
    step: tuple[float, float],
    size: tuple[int, int],
) -> Pixels:
    """Draw `size` (width, height) pixels, each `step` pixels of an image, from `origin` (x, y).

    `read` gives boxes of the image, which covers `extent`; beyond that its edge is repeated.
    """
    (left, top), (width, height) = origin, size
    exact = step == (1, 1) and left % 1 == top % 1 == 0
    margin = 0 if exact else math.ceil(2 * max(*step, 1))
    x, left, right, past_x = _span(left, width * step[0], margin, extent.width)
    y, top, bottom, past_y = _span(top, height * step[1], margin, extent.height)
    wanted = Box(x, y, past_x - x, past_y - y)
    present = wanted.intersection(extent)
    assert present is not None
    pixels = read(present)
    if present != wanted:
        rows = (present.y - y, wanted.bottom - present.bottom)
        columns = (present.x - x, wanted.right - present.right)
        pixels = np.pad(pixels, (rows, columns, (0, 0)), mode="edge")
    if exact:
        return pixels[Box(int(left), int(top), width, height).within(wanted)]
    window = (left - x, top - y, right - x, bottom - y)
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC, window))


def _span(start: float, length: float, margin: int, side: int) -> tuple[int, float, float, int]:
    """The ends of a window along an image's side, between those of the pixels that it needs."""
    low, high = -_OVERHANG, side + _OVERHANG
    start, end = max(start, low), min(start + length, high)
    first = min(max(math.floor(start) - margin, low), side - 1)
    return first, start, end, max(min(math.ceil(end) + margin, high), 1)


def to_srgb(profile: bytes | None) -> Callable[[Pixels], Pixels] | None:
    """The conversion that an ICC profile asks for; None if it changes nothing or is unusable."""
    if not profile:
        return None
    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        intent = ImageCms.Intent(ImageCms.getDefaultIntent(source))
        transform = ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), "RGB", "RGB", intent
        )
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None

    def convert(pixels: Pixels) -> Pixels:
        image = Image.fromarray(pixels)
        return np.asarray(transform.apply_in_place(image))

    colours = np.mgrid[0:256:17, 0:256:17, 0:256:17].T.reshape(64, 64, 3)
    unchanged = np.abs(convert(colours.astype(np.uint8)) - colours).max() <= 1
    return None if unchanged else convert


def white_level(samples: NDArray[Any]) -> float:
    """The value that stands for white. Cameras put 9 to 15 bits in 16 without saying so."""
    values = np.nan_to_num(samples, posinf=0).ravel()
    # A sensor's hot pixels are far brighter than glass.
    rank = max(0, len(values) - 1 - max(min(3, len(values) // 8), len(values) // 1000))
    brightest = float(np.partition(values, rank)[rank])
    if samples.dtype.kind == "f" and brightest <= 1.5:
        return 1.0
    depths = (2.0**bits - 1 for bits in range(8, 17))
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
