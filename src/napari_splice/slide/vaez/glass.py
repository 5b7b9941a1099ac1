"""Tiles of glass: one colour, and whatever differs from it, such as dust or a stray cell.

Every pixel is looked at, so nothing is lost on a mask's word. What differs is kept more exactly
than the VAE would keep it, in a twentieth of the time.
"""

import math

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from napari_splice.slide.box import Box
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.source import DamagedTile

# Within these grey levels of the colour lies a scanner's noise, but no membrane or pale cell.
_PIXEL_NOISE = 16
_MEAN_NOISE = 5  # Of 4 × 4 px.
_BLOCK = 8
_STEP = 16
_MOST_SHARP = 0.1  # Of the blocks.
_MOST_BYTES = 4000
_CELL = 32
_DENSE = 255 // 4
_WORTH_SPLITTING = 0.85
_PIXEL_STEP = 12  # Of format 1.
COLOUR_BYTES = 3


def _cosines(length: int) -> NDArray[np.floating]:
    waves = np.cos(np.outer(np.arange(length), np.arange(length) + 0.5) * np.pi / length)
    return waves / np.linalg.norm(waves, axis=1, keepdims=True)


_WAVES, _TINTS = _cosines(_BLOCK).astype(np.float32), _cosines(3).astype(np.float32)


def _transformed(blocks: NDArray[np.float32], forward: bool) -> NDArray[np.float32]:
    """The orthonormal cosine transform of (channel, row, column, block), along its first three."""
    tints, waves = (_TINTS, _WAVES) if forward else (_TINTS.T, _WAVES.T)
    blocks = np.einsum("dc,cyxn->dyxn", tints, blocks)
    return np.einsum("ux,dvxn->dvun", waves, np.einsum("vy,dyxn->dvxn", waves, blocks))


def _in_blocks(pixels: Pixels) -> Pixels:
    """A view as (channel, row, column, row of blocks, column of blocks)."""
    return pixels.reshape(len(pixels) // _BLOCK, _BLOCK, -1, _BLOCK, 3).transpose(4, 1, 3, 0, 2)


def _padded(pixels: Pixels, multiple: int) -> Pixels:
    import cv2

    missing = 0, -len(pixels) % multiple, 0, -pixels.shape[1] % multiple
    return np.asarray(cv2.copyMakeBorder(pixels, *missing, cv2.BORDER_REPLICATE), np.uint8)


def _halved(image: Pixels, times: int) -> Pixels:
    import cv2

    for _ in range(times):  # OpenCV has a quick way for halves only.
        image = np.asarray(cv2.resize(image, None, None, 0.5, 0.5, cv2.INTER_AREA), np.uint8)
    return image


def _strays(image: Pixels, colour: Pixels, noise: int) -> Pixels:
    import cv2

    low, high = colour - np.float64(noise), colour + np.float64(noise)
    return ~np.asarray(cv2.inRange(image, low, high), np.uint8)


def _colour(pixels: Pixels, rank: float) -> Pixels:
    sample = np.sort(pixels[::16, ::16].reshape(-1, 3), axis=0)
    return np.asarray(sample[int(len(sample) * rank)])


def split_off_glass(pixels: Pixels) -> tuple[Box, bytes]:
    """The part of a tile that needs the VAE, and the glass around it, coded; or all, and none."""
    import cv2

    whole, colour = Box(0, 0, *pixels.shape[1::-1]), _colour(pixels, 0.9)
    dense = _halved(_strays(_padded(pixels, _CELL), colour, _PIXEL_NOISE), 5) > _DENSE
    part = Box(*cv2.boundingRect(dense.view(np.uint8))).scaled(_CELL).grown(_CELL // 2, whole)
    if dense.any() and part.width * part.height <= _WORTH_SPLITTING * whole.width * whole.height:
        around = pixels.copy()
        around[part.within(whole)] = colour
        if glass := encode_glass(around):
            return part, glass
    return whole, b""


def encode_glass(pixels: Pixels) -> bytes | None:
    """None if the tile holds so much that the VAE would take fewer bytes."""
    colour, padded = _colour(pixels, 0.5), _padded(pixels, _BLOCK)
    sharp = _halved(_strays(padded, colour, _PIXEL_NOISE), 3)
    if np.count_nonzero(sharp) > _MOST_SHARP * sharp.size + 1:
        return None
    marked = (sharp | _halved(_strays(_halved(padded, 2), colour, _MEAN_NOISE), 1)) > 0
    if not marked.any():
        return colour.tobytes()
    blocks = _in_blocks(padded)[..., marked] - colour.astype(np.float32)[:, None, None, None]
    steps = np.rint(_transformed(blocks, forward=True) / _STEP)
    if np.abs(steps).max() > 127:  # A black block.
        return None
    data = np.packbits(marked).tobytes() + steps.astype(np.int8).tobytes()
    coded = colour.tobytes() + imagecodecs.zstd_encode(data, level=1)
    return coded if len(coded) <= _MOST_BYTES else None


def decode_glass(coded: bytes, width: int, height: int) -> Pixels:
    shape = -(-height // _BLOCK), -(-width // _BLOCK)
    count = math.prod(shape)
    pixels = _flat(coded, shape[1] * _BLOCK, shape[0] * _BLOCK)
    if len(coded) > COLOUR_BYTES:
        marks = -(-count // 8)
        try:
            data = imagecodecs.zstd_decode(coded[COLOUR_BYTES:], out=marks + pixels.size)
            marked = np.unpackbits(np.frombuffer(data, np.uint8, marks))[:count].reshape(shape) > 0
            steps = np.frombuffer(data, np.int8)[marks:].reshape(3, _BLOCK, _BLOCK, marked.sum())
        except (RuntimeError, ValueError) as error:
            raise DamagedTile from error
        blocks = _transformed(steps * np.float32(_STEP), forward=False)
        blocks += pixels[0, 0, :, None, None, None]
        _in_blocks(pixels)[..., marked] = np.rint(blocks).clip(0, 255)
    return pixels[:height, :width]


def decode_first_glass(coded: bytes, width: int, height: int) -> Pixels:
    """Format 1 stored specks pixel by pixel."""
    pixels = _flat(coded, width, height)
    if len(coded) == COLOUR_BYTES:
        return pixels
    try:
        unpacked = imagecodecs.zstd_decode(coded[COLOUR_BYTES:], out=pixels.size)
        steps = np.frombuffer(unpacked, np.int8).reshape(pixels.shape)
    except (RuntimeError, ValueError) as error:
        raise DamagedTile from error
    return (pixels + _PIXEL_STEP * steps.astype(np.int16)).clip(0, 255).astype(np.uint8)


def _flat(coded: bytes, width: int, height: int) -> Pixels:
    if len(coded) < COLOUR_BYTES:
        raise DamagedTile
    line = np.frombuffer(coded[:COLOUR_BYTES] * width, np.uint8).reshape(1, width, 3)
    return line.repeat(height, axis=0)
