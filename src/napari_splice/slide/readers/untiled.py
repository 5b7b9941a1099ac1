"""Images that can only be decoded whole."""

import threading
from collections.abc import Callable

from napari_splice.errors import SlideError
from napari_splice.slide.box import Box
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.readers.file import SlideFile
from napari_splice.slide.readers.source import Grid, StoredLevel

ONE_TILE = 16_000_000
"""An image of up to this many pixels is kept whole in the memory cache."""
_TILE = 512

Decoded = Callable[[Box], Pixels]
"""Gives boxes of an image that is held in memory."""


def untiled_level(
    file: SlideFile,
    size: tuple[int, int],
    decode: Callable[[], Decoded],
    downsample: tuple[float, float] = (1, 1),
) -> StoredLevel:
    """A level of one tile or, if large, of tiles that are cut once and kept on disk."""
    if size[0] * size[1] <= ONE_TILE:
        grid = Grid(*size, *size)
        return StoredLevel(grid, downsample, lambda *_: decode()(grid.extent))

    grid = Grid(*size, _TILE, _TILE)
    lock = threading.Lock()

    def name(cell: Box) -> str:
        return f"cut-{grid.width}-{cell.x}-{cell.y}"

    def stored(cell: Box) -> Pixels | None:
        return file.disk_cache.get(name(cell), cell.width, cell.height)

    def tile(column: int, row: int, shrink: int) -> Pixels:
        wanted = grid.cell(column, row)
        if (pixels := stored(wanted)) is not None:
            return pixels
        with lock:
            if (pixels := stored(wanted)) is not None:
                return pixels
            crop = decode()
            for cell in grid.cells(grid.extent):
                file.require_open()
                if not file.disk_cache.put(name(cell), crop(cell)):
                    raise SlideError(
                        f"{file.name} has to be cut into tiles, which cannot be written to "
                        f"{file.disk_cache.folder.parent}. Free some space on that disk."
                    )
            return crop(wanted)

    return StoredLevel(grid, downsample, tile)
