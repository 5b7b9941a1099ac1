"""The header of a coded image, which is the same for both VAEs."""

import struct
import zlib
from typing import NamedTuple

from napari_splice.errors import ModelError, StreamError, refuse_newer
from napari_splice.vae.compact import QUALITIES

DAMAGED = "The compressed image is damaged or cut short."
_VERSION = 1
_FIELDS = struct.Struct("<B3sHHh")
HEADER_BYTES = _FIELDS.size + 4
LARGEST_PIXELS = 8192 * 8192
LARGEST_SIDE = 65_535


class Stream(NamedTuple):
    height: int
    width: int
    quality: int
    payload: bytes


def write_stream(stream: Stream, digest: str) -> bytes:
    body = _FIELDS.pack(_VERSION, _tag(digest), *stream[:3]) + stream.payload
    return body + zlib.crc32(body).to_bytes(4, "little")


def read_stream(data: bytes, digest: str) -> Stream:
    """Refuse what is damaged, newer, or made by other weights than those with `digest`."""
    body = data[:-4]
    if len(data) < HEADER_BYTES or zlib.crc32(body).to_bytes(4, "little") != data[-4:]:
        raise StreamError(DAMAGED)
    version, tag, height, width, quality = _FIELDS.unpack_from(body)
    refuse_newer(version, _VERSION, "The compressed image", StreamError)
    if not 0 < height * width <= LARGEST_PIXELS:
        raise StreamError(f"The compressed image claims a size of {width} × {height} px.")
    if quality not in QUALITIES:
        raise StreamError(DAMAGED)
    if tag != _tag(digest):
        raise ModelError("The image was compressed with another model, which is needed to read it.")
    return Stream(height, width, quality, body[_FIELDS.size :])


def _tag(digest: str) -> bytes:
    return bytes.fromhex(digest)[:3]
