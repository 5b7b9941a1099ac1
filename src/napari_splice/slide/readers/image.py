"""PNG and JPEG."""

from functools import partial
from io import BytesIO
from typing import IO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from napari_splice.slide.box import Box
from napari_splice.slide.file import SlideFile
from napari_splice.slide.limits import refuse_absurd_size, refuse_huge_piece
from napari_splice.slide.pixels import Pixels, to_bytes, to_rgb, white_level
from napari_splice.slide.readers.untiled import Decoded, untiled_level
from napari_splice.slide.source import Source

# By first bytes: Pillow's class (`Image.open` would refuse large images) and the end marker.
_KINDS: dict[bytes, tuple[type[ImageFile.ImageFile], bytes]] = {
    b"\xff\xd8\xff": (JpegImageFile, b"\xff\xd9"),
    b"\x89PN": (PngImageFile, b"IEND"),
}
_DEEP_COLOUR = (b"\x10\x02", b"\x10\x06")  # In a PNG's header: 16 bits of RGB, or of RGBA.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read(file: SlideFile) -> Source | None:
    if (known := _KINDS.get(file.read(0, 3))) is None:
        return None
    kind, end = known
    with file.stream() as stream:
        image = kind(stream)
        start = stream.tell()
    refuse_absurd_size(file.name, *image.size)
    refuse_huge_piece(file.name, *image.size)
    # A PNG's own method would decode the image in search of EXIF data behind it.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    width, height = image.size[::-1] if orientation in (5, 6, 7, 8) else image.size
    level = untiled_level(file, (width, height), partial(_decode, file, kind, orientation))
    tail = max(start, file.size - 4096)
    if end not in file.read(tail, file.size) and end not in file.read(start, file.size):
        raise file.truncated()
    dpi = [float(value) for value in image.info.get("dpi", ())]
    return Source(
        file,
        str(image.format),
        [level],
        spacing=(25_400 / dpi[0], 25_400 / dpi[1]) if len(dpi) == 2 and all(dpi) else None,
        profile=image.info.get("icc_profile"),
    )


def _deep_colour(png: bytes) -> Image.Image:
    """Pillow keeps only the upper byte, which leaves a camera's 12 bits nearly black."""
    samples = imagecodecs.png_decode(png)
    white = np.array([*[white_level(samples[::4, ::4, :3])] * 3, 65_535])[: samples.shape[2]]
    bands = np.array_split(samples, -(-len(samples) // 256))
    return Image.fromarray(np.concatenate([to_bytes(band, white) for band in bands]))


def _decode(file: SlideFile, kind: type[ImageFile.ImageFile], orientation: int) -> Decoded:
    stream: IO[bytes] = BytesIO(file.read(0, file.size))
    try:
        image: Image.Image = kind(stream)
        if kind is PngImageFile and file.read(24, 2) in _DEEP_COLOUR:
            image = _deep_colour(file.read(0, file.size))
        image.load()
    except (OSError, SyntaxError, ValueError, imagecodecs.PngError) as error:
        raise file.unreadable(error) from error
    if orientation in _TURNS:
        image = image.transpose(_TURNS[orientation])
    deep = image.mode.startswith("I")
    white = white_level(np.asarray(image)) if deep else 255

    def crop(box: Box) -> Pixels:
        part = image if box[2:] == image.size else image.crop((*box[:2], box.right, box.bottom))
        if deep:
            return to_rgb(to_bytes(np.asarray(part)[..., None], white), alpha=False)
        if part.has_transparency_data:
            return to_rgb(np.asarray(part.convert("RGBA")), alpha=True)
        return np.asarray(part if part.mode == "RGB" else part.convert("RGB"))

    return crop
