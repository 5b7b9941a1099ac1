"""Tiles in JPEG 2000, for tissue so sharp that the VAE's latents cannot hold it."""

import struct

import imagecodecs
import numpy as np

from napari_splice.slide.pixels import Pixels
from napari_splice.slide.source import DamagedTile

# A bare code stream's start: two markers, the picture's size and corner, its tiles' and channels.
_START = struct.Struct(">4s4x4I16xH")


def encode_wavelets(pixels: Pixels, psnr: float) -> bytes:
    """The encoder aims at `psnr` by an estimate of its own."""
    options = {"codecformat": "j2k", "reversible": False, "mct": True, "numthreads": 1}
    return bytes(imagecodecs.jpeg2k_encode(pixels, psnr, **options))  # type: ignore[arg-type]


def decode_wavelets(coded: bytes, width: int, height: int) -> Pixels:
    try:
        if _START.unpack_from(coded) != (b"\xff\x4f\xff\x51", width, height, 0, 0, 3):
            raise DamagedTile
        pixels = imagecodecs.jpeg2k_decode(coded, numthreads=1)
    except (struct.error, RuntimeError, ValueError) as error:
        raise DamagedTile from error
    if pixels.shape != (height, width, 3) or pixels.dtype != np.uint8:
        raise DamagedTile
    return pixels
