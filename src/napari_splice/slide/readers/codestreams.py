"""Whether a JPEG or JPEG 2000 tile holds RGB or YCbCr, of which its container often lies."""

import numpy as np
import simplejpeg
from PIL import Image

from napari_splice.slide.pixels import Pixels

_ADOBE_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
_J2K_START = b"\xff\x4f\xff\x51"
_J2K_CODING_STYLE = b"\xff\x52"


def jpeg_holds_rgb(data: bytes, says_rgb: bool) -> bool:
    """The tile's own markers, and subsampling, count for more than the container's word."""
    return simplejpeg.decode_jpeg_header(_marked(data, says_rgb))[2] == "RGB"


def decode_jpeg(data: bytes, says_rgb: bool, shrink: int = 1) -> Pixels:
    """`shrink` is 1, 2, 4 or 8."""
    data = _marked(data, says_rgb)
    if shrink == 1:
        return simplejpeg.decode_jpeg(data)
    height, width, *_ = simplejpeg.decode_jpeg_header(data)
    return simplejpeg.decode_jpeg(
        data, min_width=-(-width // shrink), min_height=-(-height // shrink)
    )


def _marked(data: bytes, says_rgb: bool) -> bytes:
    """A tile without markers is taken for YCbCr. libjpeg prefers a tile's own to the one added."""
    if says_rgb and simplejpeg.decode_jpeg_header(data)[3] == "444":
        return data[:2] + _ADOBE_RGB + data[2:]
    return data


def jpeg_2000_decodes_as_stored(data: bytes) -> bool:
    """False if its decoder makes RGB itself: for a JP2 file, subsampling or a colour transform."""
    if not data.startswith(_J2K_START):
        return False
    sizes_end = 4 + int.from_bytes(data[4:6])
    subsampled = set(data[43:sizes_end:3] + data[44:sizes_end:3]) != {1}
    return not subsampled and data[data.index(_J2K_CODING_STYLE, sizes_end) + 8] == 0


def from_ycbcr(samples: Pixels) -> Pixels:
    height, width = samples.shape[:2]
    return np.asarray(Image.frombytes("YCbCr", (width, height), samples.tobytes()).convert("RGB"))
