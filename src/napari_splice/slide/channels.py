"""How an image that is stored channel by channel is shown as RGB."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from napari_splice.slide.pixels import Pixels, to_bytes, to_rgb, white_level

Colour = tuple[int, int, int]
Samples = NDArray[Any]
"""Rows, columns, and a file's own samples or channels."""

_RED, _GREEN, _BLUE = _PRIMARIES = (255, 0, 0), (0, 255, 0), (0, 0, 255)
_WHITE = 255, 255, 255
_DYES = _BLUE, _GREEN, _RED, (255, 0, 255), (255, 255, 0), (0, 255, 255)
_LIT = 0.3  # Under a lamp, even dense tissue has this share of the brightest light.


def colour_named(name: str) -> Colour | None:
    """The colour of a channel that is called R, G, B, Red, Green or Blue."""
    for word, colour in zip(("red", "green", "blue"), _PRIMARIES, strict=True):
        if name.strip().lower() in (word, word[0]):
            return colour
    return None


class Channels:
    """Grey, a brightfield scan that was split into its primaries, or a composite of dyes.

    `sample()` gives (pixels, `count`) values from all over the image, and is called only if
    needed. `colours` and `fluorescence` are what the file states.
    """

    def __init__(
        self,
        count: int,
        dtype: DTypeLike,
        sample: Callable[[], Samples],
        colours: Sequence[Colour | None] = (),
        fluorescence: bool = False,
    ) -> None:
        self._count, self._read_sample = count, sample
        self._bytes = np.dtype(dtype) == np.uint8
        stated = [*colours, *[None] * count][:count]
        defaults = cycle(_DYES if count > 1 else [_WHITE])
        self._colours = np.array(
            [own or other for own, other in zip(stated, defaults, strict=False)], np.float32
        )
        self._order = None if fluorescence else self._brightfield_order(stated)
        self.brightfield = self._order is not None

    def _brightfield_order(self, stated: list[Colour | None]) -> list[int] | None:
        if self._count != 3:
            return [0] if self._count == 1 else None
        colours = [
            primary if own in (None, _WHITE) else own
            for own, primary in zip(stated, _PRIMARIES, strict=True)
        ]
        if set(colours) != set(_PRIMARIES):
            return None
        order = [colours.index(primary) for primary in _PRIMARIES]
        if self._bytes and order == [0, 1, 2]:
            return order
        # Three dyes are stored in just the same way, so the pixels decide. Black was not scanned.
        scanned = self._sample[self._sample.any(axis=1)]
        lit = len(scanned) and np.median(scanned, 0).mean() > _LIT * np.percentile(scanned, 99.9)
        return order if lit and len(scanned) > len(self._sample) / 2 else None

    def __call__(self, tile: Samples) -> Pixels:
        if self._order is None:
            return self._mix(tile[..., : self._count].astype(np.float32))
        tile = tile[..., self._order]
        return to_rgb(tile if self._bytes else to_bytes(tile, self._white), alpha=False)

    def _mix(self, channels: Samples) -> Pixels:
        """Each dye is stretched over its range and adds its own colour."""
        dark, bright = self._ranges
        light = to_bytes(channels - dark, bright - dark) @ self._colours
        # Where channels share a primary they are dimmed, or everything would glare.
        return to_bytes(light, 255 * np.maximum(self._colours.sum(axis=0), 255))

    @cached_property
    def _ranges(self) -> tuple[Samples, Samples]:
        dark, bright = np.percentile(self._sample.astype(np.float32), (1, 99.9), axis=0)
        # A channel that is empty where it was sampled must not have its noise blown up.
        return dark, np.maximum(bright, dark + self._white / 16)

    @cached_property
    def _white(self) -> float:
        return white_level(self._sample)

    @cached_property
    def _sample(self) -> Samples:
        return np.nan_to_num(self._read_sample()[:, : self._count])
