"""Stored images put into a slide's one frame: upright, with square pixels, and side by side."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from napari_splice.errors import SlideError
from napari_splice.progress import Progress
from napari_splice.slide import pixels
from napari_splice.slide.box import Box, Grid
from napari_splice.slide.calibration import is_plausible, is_square
from napari_splice.slide.limits import refuse_absurd_size, refuse_many_regions
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.pyramid import BLOCK, CACHE
from napari_splice.slide.source import DamagedTile, Source, StoredLevel

# For each TIFF Orientation: whether x and y change places, and whether each then runs backwards.
_TURNS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
_SAME_SCALE = 0.01
_LONGEST_PIXEL = 8  # Times its width.
_SHRUNK_WHOLE = 16_000_000  # Pixels.


def upright(source: Source, orientation: int) -> Source:
    """The image as its TIFF Orientation says that it is to be seen."""
    if orientation not in _TURNS:
        return source
    swap, back_x, back_y = _TURNS[orientation]
    order = -1 if swap else 1

    def turned(level: StoredLevel) -> StoredLevel:
        tiles = _Tiles(source, level)
        width, height = level.grid[:2][::order]

        def stored(box: Box) -> Box:
            x = width - box.right if back_x else box.x
            y = height - box.bottom if back_y else box.y
            return Box(*(x, y)[::order], *box[2:][::order])

        def draw(box: Box) -> Pixels:
            region = tiles.read(stored(box))
            region = region.swapaxes(0, 1) if swap else region
            return np.ascontiguousarray(region[:: -1 if back_y else 1, :: -1 if back_x else 1])

        def fetch(box: Box) -> None:
            tiles.prefetch(stored(box))

        across, down = level.downsample[::order]
        return _level((width, height), (across, down), draw, fetch, [level])

    levels = [turned(level) for level in source.levels]
    width, height = levels[0].grid[:2]
    flips = [(1 - 2 * back_x, 0, width * back_x), (0, 1 - 2 * back_y, height * back_y)]
    spacing = source.spacing and source.spacing[::order]
    return _changed([source], levels, flips[::order], spacing=spacing)


def with_square_pixels(source: Source) -> Source:
    """The image with its coarser direction stretched, so that a nucleus is round."""
    if not (spacing := source.spacing) or not is_plausible(spacing) or is_square(spacing):
        return source
    if max(spacing) > _LONGEST_PIXEL * min(spacing):
        return source  # No scanner's, so it stays uncalibrated.
    return _laid_out([source], min(spacing))


def side_by_side(regions: Sequence[Source]) -> Source:
    """One slide of all the scanned regions of a file, at the scale of the finest.

    The largest keeps its own coordinates, and the others follow in rows. Positions on the stage
    are ignored, since makers disagree on their origin and direction.
    """
    if len(regions) == 1:
        return regions[0]
    name = regions[0].file.name
    refuse_many_regions(name, len(regions))
    if len({region.brightfield for region in regions}) > 1:
        raise mixed_light(name)
    largest = max(regions, key=lambda region: math.prod(region.levels[0].grid[:2]))
    regions = [largest, *(region for region in regions if region is not largest)]
    if not (largest.spacing and is_plausible(largest.spacing)):
        return _laid_out(regions, None)
    finest = min(min(r.spacing) for r in regions if r.spacing and is_plausible(r.spacing))
    return _laid_out(regions, finest)


def mixed_light(name: str) -> SlideError:
    return SlideError(
        f"{name} holds both brightfield and fluorescence scans, which cannot be shown as one "
        "slide. Export each scan as a file of its own."
    )


def whole_image(source: Source) -> Pixels:
    return _Tiles(source, source.levels[0]).read(source.levels[0].grid.extent)


class _Tiles:
    """Boxes of a stored level, in sRGB."""

    def __init__(self, source: Source, level: StoredLevel) -> None:
        self._source, self._level = source, level

    def read(self, box: Box) -> Pixels:
        region = _blank(self._source, box)
        for cell in self._level.grid.cells(box):
            if (shared := cell.intersection(box)) == cell:
                region[cell.within(box)] = self._tile(cell)
            elif shared:  # The neighbouring box will want the rest.
                key = self._source.file, self, cell
                tile = CACHE.get_or_make(key, partial(self._tile, cell))
                region[shared.within(box)] = tile[shared.within(cell)]
        return region

    def prefetch(self, box: Box) -> None:
        if self._level.prefetch is not None:
            self._level.prefetch([self._place(cell) for cell in self._level.grid.cells(box)])

    def _place(self, cell: Box) -> tuple[int, int]:
        return cell.x // self._level.grid.tile_width, cell.y // self._level.grid.tile_height

    def _tile(self, cell: Box) -> Pixels:
        tile = self._level.tile(*self._place(cell), 1)
        if tile is None:
            return _blank(self._source, cell)
        if tile.shape[0] < cell.height or tile.shape[1] < cell.width:
            raise DamagedTile
        tile = tile[: cell.height, : cell.width]
        return self._to_srgb(tile) if self._to_srgb else tile

    @cached_property
    def _to_srgb(self) -> Callable[[Pixels], Pixels] | None:
        return pixels.to_srgb(self._source.profile)


def _blank(source: Source, box: Box) -> Pixels:
    return pixels.filled(box.width, box.height, pixels.GLASS if source.brightfield else 0)


class _Placed(NamedTuple):
    """`scale` is a region's own pixels to each of the slide's, across and down."""

    source: Source
    box: Box
    scale: tuple[float, float]

    def level_for(self, downsample: float) -> StoredLevel:
        """The coarsest that is fine enough."""
        first, *reduced = self.source.levels
        most = downsample * max(self.scale) * 1.01
        return [first, *(level for level in reduced if max(level.downsample) <= most)][-1]

    def is_quick(self, downsample: float) -> bool:
        level = self.level_for(downsample)
        near = downsample * max(self.scale) <= 4.04 * max(level.downsample)
        return near or math.prod(level.grid[:2]) <= _SHRUNK_WHOLE


def _laid_out(regions: Sequence[Source], mpp: float | None) -> Source:
    main = regions[0]
    scales = [_scale(region, main, mpp) for region in regions]
    sizes = [
        (round(region.levels[0].grid.width / across), round(region.levels[0].grid.height / down))
        for region, (across, down) in zip(regions, scales, strict=True)
    ]
    boxes = _in_rows(sizes)
    width, height = max(box.right for box in boxes), max(box.bottom for box in boxes)
    refuse_absurd_size(main.file.name, width, height)
    placed = [_Placed(*region) for region in zip(regions, boxes, scales, strict=True)]
    # The pyramid makes any level that is left out here from the one before.
    factors = {1.0, *(max(level.downsample) / max(scales[0]) for level in main.levels)}
    levels = [
        _joined(placed, (int(width / factor), int(height / factor)), factor)
        for factor in sorted(factors)
        if factor <= min(width, height) and all(part.is_quick(factor) for part in placed)
    ]
    across, down = scales[0]
    stated = main.bounds if len(regions) == 1 else None
    return _changed(
        regions,
        levels,
        [(across, 0, 0), (0, down, 0)],
        spacing=main.spacing if scales[0] == (1, 1) else (mpp, mpp),
        bounds=stated and _covering(stated, (0, 0), (1 / across, 1 / down)),
        regions=boxes if len(boxes) > 1 else main.regions,
        label=next((region.label for region in regions if region.label), None),
        parts=[part for region in regions for part in region.parts],
    )


def _scale(region: Source, main: Source, mpp: float | None) -> tuple[float, float]:
    """A region that states no pixel size is taken to have the largest's."""
    own = region.spacing if region.spacing and is_plausible(region.spacing) else main.spacing
    if mpp is None or own is None:
        return 1, 1
    if is_square(own) and math.isclose(min(own), mpp, rel_tol=_SAME_SCALE):
        return 1, 1
    return mpp / own[0], mpp / own[1]


def _in_rows(sizes: Sequence[tuple[int, int]]) -> list[Box]:
    """Corners are multiples of BLOCK, so that the regions' levels and tiles stay aligned."""
    gap = max(BLOCK // 2, max(sizes[0]) // 32)
    rooms = [[side + gap + -(side + gap) % BLOCK for side in size] for size in sizes]
    longest_row = 2 * math.sqrt(sum(map(math.prod, rooms)))
    boxes, x, y, bottom = [], 0, 0, 0
    for size, (width, height) in zip(sizes, rooms, strict=True):
        if x and x + width > longest_row:
            x, y = 0, bottom
        boxes.append(Box(x, y, *size))
        x, bottom = x + width, max(bottom, y + height)
    return boxes


def _joined(placed: Sequence[_Placed], size: tuple[int, int], factor: float) -> StoredLevel:
    stored = [part.level_for(factor) for part in placed]
    parts = [
        (
            Box(*(round(value / factor) for value in part.box)),
            (
                factor * part.scale[0] / level.downsample[0],
                factor * part.scale[1] / level.downsample[1],
            ),
            level.grid.extent,
            _Tiles(part.source, level),
        )
        for part, level in zip(placed, stored, strict=True)
    ]

    def draw(box: Box) -> Pixels:
        region = _blank(placed[0].source, box)
        for place, step, extent, tiles in parts:
            if shared := place.intersection(box):
                origin = (shared.x - place.x) * step[0], (shared.y - place.y) * step[1]
                drawn = pixels.resample(tiles.read, extent, origin, step, shared[2:])
                region[shared.within(box)] = drawn
        return region

    def fetch(box: Box) -> None:
        for place, step, _, tiles in parts:
            if shared := place.intersection(box):
                tiles.prefetch(_covering(shared, place[:2], step))

    return _level(size, (factor, factor), draw, fetch, stored)


def _covering(box: Box, origin: tuple[int, int], step: tuple[float, float]) -> Box:
    x, y = int((box.x - origin[0]) * step[0]), int((box.y - origin[1]) * step[1])
    return Box(x, y, math.ceil(box.width * step[0]), math.ceil(box.height * step[1]))


def _level(
    size: tuple[int, int],
    downsample: tuple[float, float],
    draw: Callable[[Box], Pixels],
    fetch: Callable[[Box], None],
    stored: Sequence[StoredLevel],
) -> StoredLevel:
    grid = Grid(*size, BLOCK, BLOCK)

    def prepare(progress: Progress) -> None:
        for level in stored:
            if level.prepare is not None:
                level.prepare(progress)

    def prefetch(tiles: Sequence[tuple[int, int]]) -> None:
        for tile in tiles:
            fetch(grid.cell(*tile))

    def tile(column: int, row: int, shrink: int) -> Pixels:
        return draw(grid.cell(column, row))

    return StoredLevel(grid, downsample, tile, prepare=prepare, prefetch=prefetch)


def _changed(
    sources: Sequence[Source],
    levels: Sequence[StoredLevel],
    to_first: Sequence[tuple[float, float, float]],
    **facts: Any,
) -> Source:
    """The first source with other levels. `to_first` takes their x and y to its own."""
    first = sources[0]

    def release() -> None:
        for source in sources:
            source.close()
            CACHE.forget(source.file)

    to_stored = first.to_stored @ np.array([*to_first, (0, 0, 1)])
    changed = replace(
        first, levels=levels, profile=None, to_stored=to_stored, release=release, **facts
    )
    changed.path = first.path
    return changed
