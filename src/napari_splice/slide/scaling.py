"""Reading a pyramid at any scale."""

import math
from functools import partial

from napari_splice.slide import pixels
from napari_splice.slide.box import Box
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.pyramid import Pyramid
from napari_splice.slide.readers.source import Grid
from napari_splice.threads import for_each

_CACHED_READ = 2048**2  # Pixels; larger reads would push the viewer's tiles out of the cache.
_PIECE = 1024  # Resampling goes piece by piece, on all cores and in little memory.


def read_scaled(
    pyramid: Pyramid, origin: tuple[int, int], size: tuple[int, int], downsample: float
) -> Pixels:
    """`size` (width, height) pixels, each of `downsample` level-0 pixels, from `origin` (x, y)."""
    # A level up to 1% too coarse is as good, and a quarter of the work.
    index = math.floor(math.log2(downsample * 1.01))
    index = min(max(index, 0), len(pyramid.levels) - 1)
    extent = pyramid.levels[index].grid.extent
    step = 1 if math.isclose(downsample, 2**index) else downsample / 2**index
    left, top = origin[0] / 2**index, origin[1] / 2**index
    read = partial(pyramid.region, index, keep=size[0] * size[1] * step**2 <= _CACHED_READ)
    if step == 1 and left % 1 == top % 1 == 0:
        box = Box(int(left), int(top), *size)
        # A level's size is rounded down, so its edge may have to be drawn out.
        if index == 0 or box.intersection(extent) == box:
            return read(box)

    whole = Box(0, 0, *size)
    region = pixels.filled(*size, pyramid.background)

    def draw(piece: Box) -> None:
        start = left + piece.x * step, top + piece.y * step
        region[piece.within(whole)] = pixels.resample(read, extent, start, (step, step), piece[2:])

    on_slide = _on_slide(pyramid.size, origin, downsample)
    pieces = (cell.intersection(on_slide) for cell in Grid(*size, _PIECE, _PIECE).cells(whole))
    for_each(draw, filter(None, pieces))
    return region


def _on_slide(slide: tuple[int, int], origin: tuple[int, int], downsample: float) -> Box:
    """The pixels of a read whose centres lie on the slide; at least one."""
    x, y = (math.floor(0.5 - start / downsample) for start in origin)
    right, bottom = (
        math.floor(0.5 + (side - start) / downsample)
        for side, start in zip(slide, origin, strict=True)
    )
    return Box(x, y, max(1, right - x), max(1, bottom - y))
