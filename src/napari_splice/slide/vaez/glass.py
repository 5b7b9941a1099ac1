"""Tiles of glass: one colour, and whatever differs from it, such as dust or a stray cell.

Every pixel is looked at, so nothing is lost on a mask's word. The VAE would take ten times as
long, and more bytes.
"""

import numpy as np

from napari_splice.slide.pixels import Pixels
from napari_splice.slide.source import DamagedTile

# Within these grey levels of the colour lies a scanner's noise, but no membrane or pale cell.
_PIXEL_NOISE = 16
_BLOCK_NOISE = 5
_BLOCK = 4
_STEP = 12
_MOST_BLOCKS = 40
_MOST_BYTES = 500
COLOUR_BYTES = 3


def encode_glass(pixels: Pixels) -> bytes | None:
    """None if the tile holds more than a few specks."""
    import cv2
    import imagecodecs

    height, width = pixels.shape[:2]
    colour = np.median(pixels[::16, ::16], axis=(0, 1)).astype(np.uint8)
    missing = 0, -height % _BLOCK, 0, -width % _BLOCK
    padded = np.asarray(cv2.copyMakeBorder(pixels, *missing, cv2.BORDER_REPLICATE), np.uint8)

    def in_blocks(image: Pixels) -> Pixels:
        return np.asarray(
            cv2.resize(image, None, fx=1 / _BLOCK, fy=1 / _BLOCK, interpolation=cv2.INTER_AREA),
            np.uint8,
        )

    def strays(image: Pixels, noise: int) -> Pixels:
        low, high = colour - np.float64(noise), colour + np.float64(noise)
        return ~np.asarray(cv2.inRange(image, low, high), np.uint8)

    specks = in_blocks(strays(padded, _PIXEL_NOISE)) | strays(in_blocks(padded), _BLOCK_NOISE)
    if not specks.any():
        return colour.tobytes()
    if np.count_nonzero(specks) > _MOST_BLOCKS:
        return None
    steps = np.zeros(pixels.shape, np.int8)
    for y, x in np.argwhere(specks) * _BLOCK:
        block = np.s_[y : y + _BLOCK, x : x + _BLOCK]
        steps[block] = np.rint((pixels[block] - colour.astype(float)) / _STEP)
    coded = colour.tobytes() + imagecodecs.zstd_encode(steps.tobytes(), level=5)
    return coded if len(coded) <= _MOST_BYTES else None


def decode_glass(coded: bytes, width: int, height: int) -> Pixels:
    import imagecodecs

    if len(coded) < COLOUR_BYTES:
        raise DamagedTile
    line = np.frombuffer(coded[:COLOUR_BYTES] * width, np.uint8).reshape(1, width, 3)
    if len(coded) == COLOUR_BYTES:
        return line.repeat(height, axis=0)
    try:
        unpacked = imagecodecs.zstd_decode(coded[COLOUR_BYTES:], out=3 * width * height)
        steps = np.frombuffer(unpacked, np.int8).reshape(height, width, 3)
    except (RuntimeError, ValueError) as error:
        raise DamagedTile from error
    return (steps * np.int16(_STEP) + line).clip(0, 255).astype(np.uint8)
