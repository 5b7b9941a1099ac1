"""Every 2× level of a slide, made block by block from the cheapest level that the file stores."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from napari_splice.cache import MemoryCache
from napari_splice.location import Url
from napari_splice.progress import Progress
from napari_splice.slide import pixels
from napari_splice.slide.box import Box, Grid
from napari_splice.slide.file import DISK_CACHE
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.source import DamagedTile, Source, StoredLevel
from napari_splice.threads import THREADS, for_each

CACHE = MemoryCache(160_000_000)
"""The decoded blocks of all open slides."""
BLOCK = 512
TOP_SIDE = 512
"""Levels are offered down to the first whose sides are no longer than this: napari reads that
one whole for every view."""
_QUICK_PIXELS = 16_000_000  # A stored level up to this size is shrunk anew whenever needed.
_CACHED_READ = 2048**2  # Pixels; larger reads would push the viewer's tiles out of the cache.
_PIECE = 1024  # Resampling goes piece by piece, on all cores and in little memory.


@dataclass(frozen=True)
class Level:
    """A level that is exactly 2**index down, and how a block of it is made."""

    index: int
    grid: Grid
    make: Callable[[Box], Pixels]
    on_disk: bool
    stored: StoredLevel


class Pyramid:
    """Thread-safe. Boxes are in the pixels of the level that they are given with."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.size = source.levels[0].grid.width, source.levels[0].grid.height
        self.background = pixels.GLASS if source.brightfield else 0
        self.damaged = dict.fromkeys(source.damaged)  # An ordered set.
        self._owner = object()
        self._built = False
        self._remote = isinstance(source.path, Url)
        self.levels: list[Level] = []
        for index in range(min(self.size).bit_length()):
            self.levels.append(self._plan(index))
        small = (level.index for level in self.levels if max(level.grid.extent) <= TOP_SIDE)
        self.top = next(small, self.levels[-1].index)

    def region(self, index: int, box: Box, *, keep: bool = True) -> Pixels:
        """A new array of a box of one level.

        Without `keep`, only the blocks that reach beyond the box are cached, for its neighbours.
        """
        self._source.file.require_open()
        level = self.levels[index]
        region = self._blank(box, level.grid)
        missing = []
        for cell in level.grid.cells(box):
            block = CACHE.get((self._owner, index, cell.x, cell.y))
            if block is None:
                missing.append(cell)
            else:
                _paste(block, cell, region, box)

        def fetch(cell: Box) -> None:
            make = partial(self._block, level, cell)
            if keep or cell.intersection(box) != cell:
                block = CACHE.get_or_make((self._owner, index, cell.x, cell.y), make)
            else:
                block = make()
            _paste(block, cell, region, box)

        if missing:
            self._source.file.require_unchanged()
            self._prefetch(level, missing)
            try:
                for_each(fetch, missing)
            finally:
                if self._source.file.closed:  # Meanwhile, by another thread.
                    CACHE.forget(self._owner)
        return region

    def index_for(self, downsample: float) -> int:
        """The level that a read is made from. One up to 1% too coarse is as good, and quicker."""
        return min(max(math.floor(math.log2(downsample * 1.01)), 0), len(self.levels) - 1)

    def prefetch(self, boxes: Iterable[Box], downsample: float) -> None:
        """Start to download what is needed for reading level-0 boxes at a scale."""
        if self._remote:
            level = self.levels[self.index_for(downsample)]
            shrunk = (_divided(box, (2**level.index,) * 2) for box in boxes)
            cells = dict.fromkeys(cell for box in shrunk for cell in level.grid.cells(box))
            self._prefetch(
                level, [c for c in cells if CACHE.get((self._owner, level.index, c.x, c.y)) is None]
            )

    def _prefetch(self, level: Level, cells: list[Box]) -> None:
        stored, grid = level.stored, level.stored.grid
        if self._remote and stored.prefetch is not None:
            if level.on_disk:
                cells = [c for c in cells if not self._source.file.has_block(_name(level, c))]
            boxes = (_divided(cell.scaled(2**level.index), stored.downsample) for cell in cells)
            tiles = dict.fromkeys(tile for box in boxes for tile in grid.cells(box))
            stored.prefetch([(t.x // grid.tile_width, t.y // grid.tile_height) for t in tiles])

    def _blank(self, box: Box, grid: Grid) -> Pixels:
        """An array for a box, which is glass wherever the cells of `grid` will not fill it."""
        if box.intersection(grid.extent) == box:
            return np.empty((box.height, box.width, 3), np.uint8)
        return pixels.filled(box.width, box.height, self.background)

    @property
    def prepared(self) -> bool:
        self._built = self._built or next(self._unbuilt(), None) is None
        return self._built

    def prepare(self, progress: Progress) -> None:
        """Put on disk, finest first, the levels that are too slow to make on demand."""
        if self.prepared:
            return
        for stored in self._source.levels:
            if stored.prepare is not None:
                stored.prepare(progress)
        work = list(self._unbuilt())
        for done in range(0, len(work), THREADS):
            progress("Building the low-power views", done, len(work))
            self._source.file.require_unchanged()
            for_each(lambda job: self._block(*job), work[done : done + THREADS])
        self._built = True

    def close(self) -> None:
        self._source.close()
        CACHE.forget(self._owner)

    def _unbuilt(self) -> Iterator[tuple[Level, Box]]:
        for level in self.levels[: self.top + 1]:
            if level.on_disk:
                for cell in level.grid.cells(level.grid.extent):
                    if not self._source.file.has_block(_name(level, cell)):
                        yield level, cell

    def _plan(self, index: int) -> Level:
        width, height = (side >> index for side in self.size)
        position = max(
            position
            for position, stored in enumerate(self._source.levels)
            if max(stored.downsample) <= 2**index * 1.01
        )
        stored = self._source.levels[position]
        shrink = 2**index / stored.downsample[0]
        tile_width, tile_height = stored.grid.tile_width, stored.grid.tile_height
        aligned = stored.downsample[0] == stored.downsample[1] and shrink in stored.shrinks
        if aligned:
            make = partial(self._assemble, position, int(shrink))
            tile_width, tile_height = tile_width // int(shrink), tile_height // int(shrink)
            if shrink > 1:  # Small tiles are cached in groups.
                tile_width *= max(1, BLOCK // tile_width)
                tile_height *= max(1, BLOCK // tile_height)
        else:
            make = partial(self._halve, index - 1)
            if shrink < 1.98:
                make = partial(self._resample, position, 2**index)
            # Strips give blocks as wide as they are, so that none is decoded twice.
            tile_width = max(BLOCK, math.ceil(tile_width / shrink))
            tile_height = max(16, BLOCK >> (tile_width // BLOCK).bit_length() - 1)
        on_disk = (
            shrink > 3
            and stored is self._source.levels[-1]
            and stored.grid.width * stored.grid.height > _QUICK_PIXELS
            and width * height * 3 <= DISK_CACHE.capacity // 4
        )
        return Level(index, Grid(width, height, tile_width, tile_height), make, on_disk, stored)

    def _block(self, level: Level, cell: Box) -> Pixels:
        if not level.on_disk:
            return level.make(cell)
        file = self._source.file
        block = file.load_block(_name(level, cell), cell.width, cell.height)
        if block is None:
            block = level.make(cell)
            # Damage has to be met again, and so be known, whenever the slide is opened.
            if not self.is_damaged(cell.scaled(2**level.index)):
                file.save_block(_name(level, cell), block)
        return block

    def is_damaged(self, box: Box) -> bool:
        return any(box.intersection(tile) for tile in list(self.damaged))

    def _halve(self, finer: int, box: Box) -> Pixels:
        return pixels.halve(self.region(finer, box.scaled(2), keep=False))

    def _resample(self, position: int, downsample: int, box: Box) -> Pixels:
        stored = self._source.levels[position]
        step = downsample / stored.downsample[0], downsample / stored.downsample[1]
        read = partial(self._assemble, position, 1)
        origin = box.x * step[0], box.y * step[1]
        return pixels.resample(read, stored.grid.extent, origin, step, (box.width, box.height))

    def _assemble(self, position: int, shrink: int, box: Box) -> Pixels:
        """A box of a stored level that is decoded `shrink` times smaller."""
        grid = self._source.levels[position].grid.shrunk(shrink)
        cells = grid.cells(box)
        if cells == [box]:
            return self._tile(position, shrink, box)
        region = self._blank(box, grid)
        for cell in cells:
            _paste(self._tile(position, shrink, cell), cell, region, box)
        return region

    def _tile(self, position: int, shrink: int, cell: Box) -> Pixels:
        stored = self._source.levels[position]
        column = cell.x * shrink // stored.grid.tile_width
        row = cell.y * shrink // stored.grid.tile_height
        try:
            tile = stored.tile(column, row, shrink)
            if tile is None:
                return pixels.filled(cell.width, cell.height, self.background)
            if tile.shape[0] < cell.height or tile.shape[1] < cell.width:
                raise DamagedTile
        except DamagedTile:
            self._source.require_unchanged()
            if position > 0:
                return self._redraw(stored, shrink, cell)
            self.damaged[stored.grid.cell(column, row)] = None
            return pixels.hatched(cell.width, cell.height)
        if tile.shape[:2] != (cell.height, cell.width):
            tile = tile[: cell.height, : cell.width]
        return self._to_srgb(tile) if self._to_srgb else tile

    def _redraw(self, stored: StoredLevel, shrink: int, cell: Box) -> Pixels:
        """A damaged tile of a reduced level, from the next finer one."""
        across, down = (shrink * factor for factor in stored.downsample)
        finer = max(0, math.floor(math.log2(min(stored.downsample) / 1.02)))
        step = across / 2**finer, down / 2**finer
        read = partial(self.region, finer, keep=False)
        origin = cell.x * step[0], cell.y * step[1]
        extent = self.levels[finer].grid.extent
        return pixels.resample(read, extent, origin, step, (cell.width, cell.height))

    @cached_property
    def _to_srgb(self) -> Callable[[Pixels], Pixels] | None:
        return pixels.to_srgb(self._source.profile)


def _divided(box: Box, factors: tuple[float, float]) -> Box:
    """The whole pixels that cover a level-0 box in a level that is `factors` down."""
    x, y = math.floor(box.x / factors[0]), math.floor(box.y / factors[1])
    right, bottom = math.ceil(box.right / factors[0]), math.ceil(box.bottom / factors[1])
    return Box(x, y, right - x, bottom - y)


def _name(level: Level, cell: Box) -> str:
    return f"{level.index}-{cell.x}-{cell.y}"


def _paste(block: Pixels, cell: Box, region: Pixels, box: Box) -> None:
    shared = cell.intersection(box)
    if shared is not None:
        region[shared.within(box)] = block[shared.within(cell)]


def read_scaled(
    pyramid: Pyramid, origin: tuple[int, int], size: tuple[int, int], downsample: float
) -> Pixels:
    """`size` (width, height) pixels, each of `downsample` level-0 pixels, from `origin` (x, y)."""
    index = pyramid.index_for(downsample)
    extent = pyramid.levels[index].grid.extent
    step = 1 if math.isclose(downsample, 2**index) else downsample / 2**index
    left, top = origin[0] / 2**index, origin[1] / 2**index
    read = partial(pyramid.region, index, keep=size[0] * size[1] * step**2 <= _CACHED_READ)
    if step == 1 and left % 1 == top % 1 == 0:
        box = Box(int(left), int(top), *size)
        # A level's size is rounded down, so its edge may have to be drawn out.
        if index == 0 or box.intersection(extent) == box:
            return read(box)

    pyramid.prefetch([Box(*origin, *(math.ceil(side * downsample) for side in size))], downsample)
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
