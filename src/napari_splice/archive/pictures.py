"""The small pictures that an archive keeps, so that it can show a slide whose file is offline."""

import io
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from napari_splice.slide import Box, Slide

_QUALITY = 50
_OVERVIEW_SIDE = 512
_FINEST_MPP = 4


@dataclass(frozen=True)
class Overview:
    """A whole slide in colour."""

    box: Box
    """What the picture shows, in the slide's level-0 pixels."""
    webp: bytes

    @classmethod
    def of(cls, slide: Slide) -> Self:
        finest = _FINEST_MPP / slide.require_analysable()
        downsample = max(1, finest, max(slide.bounds[2:]) / _OVERVIEW_SIDE)
        return cls(slide.bounds, encode_picture(slide.read(*slide.bounds, downsample=downsample)))

    @cached_property
    def picture(self) -> NDArray[np.uint8]:
        return decode_picture(self.webp)


def encode_picture(rgb: NDArray[np.uint8]) -> bytes:
    Image.fromarray(rgb).save(stream := io.BytesIO(), "WEBP", quality=_QUALITY)
    return stream.getvalue()


def decode_picture(data: bytes) -> NDArray[np.uint8]:
    with Image.open(io.BytesIO(data), formats=["WEBP"]) as image:
        return np.asarray(image.convert("RGB"))
