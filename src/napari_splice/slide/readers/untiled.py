"""Images that can only be decoded whole."""

import threading
from collections.abc import Callable

from napari_splice.errors import SlideError
from napari_splice.progress import Progress, silent
from napari_splice.slide.box import Box, Grid
from napari_splice.slide.file import DISK_CACHE, SlideFile
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.source import StoredLevel

ONE_TILE = 16_000_000
"""An image of up to this many pixels is kept whole in the memory cache."""
_TILE = 512
_STAGE = "Cutting the image into tiles"

Decoded = Callable[[Box], Pixels]
"""Gives boxes of an image that is held in memory."""


def untiled_level(
    file: SlideFile,
    size: tuple[int, int],
    decode: Callable[[], Decoded],
    downsample: tuple[float, float] = (1, 1),
    place: int = 0,
) -> StoredLevel:
    """A level of one tile or, if large, of tiles that are cut once and kept on disk.

    `place` tells it from the file's other images.
    """
    if size[0] * size[1] <= ONE_TILE:
        grid = Grid(*size, *size)
        return StoredLevel(grid, downsample, lambda *_: decode()(grid.extent))

    cut = _Cut(file, Grid(*size, _TILE, _TILE), decode, place)
    return StoredLevel(cut.grid, downsample, cut.tile, prepare=cut.prepare)


class _Cut:
    """The tiles of a large image, in the disk cache."""

    def __init__(
        self, file: SlideFile, grid: Grid, decode: Callable[[], Decoded], place: int
    ) -> None:
        self.grid = grid
        self._file, self._place = file, place
        self._decode = decode
        self._lock = threading.Lock()

    def prepare(self, progress: Progress, spoilt: Box | None = None) -> None:
        """Cut the tiles that are missing, and the one that is `spoilt` if it still is."""
        with self._lock:
            cells = [
                cell
                for cell in self.grid.cells(self.grid.extent)
                if not self._file.has_block(self._name(cell))
                or (cell == spoilt and self._stored(cell) is None)
            ]
            if not cells:
                return
            progress(_STAGE, 0, 0)
            crop = self._decode()
            for done, cell in enumerate(cells):
                progress(_STAGE, done, len(cells))
                self._file.require_open()
                if not self._file.save_block(self._name(cell), crop(cell)):
                    raise self._no_room()

    def tile(self, column: int, row: int, shrink: int) -> Pixels:
        cell = self.grid.cell(column, row)
        if (pixels := self._stored(cell)) is None:
            self.prepare(silent, spoilt=cell)
            if (pixels := self._stored(cell)) is None:
                raise self._no_room()
        return pixels

    def _name(self, cell: Box) -> str:
        return f"cut-{self._place}-{cell.x}-{cell.y}"

    def _stored(self, cell: Box) -> Pixels | None:
        return self._file.load_block(self._name(cell), cell.width, cell.height)

    def _no_room(self) -> SlideError:
        return SlideError(
            f"{self._file.name} has to be cut into tiles, which cannot be kept in "
            f"{DISK_CACHE.folder}. Free some space on that disk, "
            "or save the image as a tiled TIFF."
        )
