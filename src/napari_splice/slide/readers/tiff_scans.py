"""Which of a TIFF file's images are scanned regions.

Few writers say whether a further page is a reduction, a focal plane, a colour or another piece of
tissue. Where sizes leave that open, a few places in both are compared.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image as Picture
from tifffile import TiffPage

from napari_splice.slide.box import Box, Grid
from napari_splice.slide.calibration import is_plausible
from napari_splice.slide.channels import Samples
from napari_splice.slide.readers.tiff_images import Image, Plane, keyframe
from napari_splice.slide.readers.tiff_tiles import TiffTiles
from napari_splice.slide.regions import is_overview

_LARGEST_PHOTOGRAPH = 10_000_000  # Pixels.
_PRINTED = 250  # µm/px, as of 72 or 96 dpi.
_WINDOW = 128
_FINE_WINDOW = 1024
_ALIKE = 0.6  # A correlation.
_BLANK = 0.01  # A standard deviation, as a share of the mean.


def scanned_regions(images: list[Image]) -> list[Image]:
    """Each with its reductions, in the file's order."""
    candidates = [image for image in images if not image.photograph] or images[:1]
    svs = candidates[0].metadata.format.endswith("SVS")
    if candidates[0].metadata.format != "OME-TIFF":
        candidates = list(_without_stacks(candidates, svs))
    finest = min(filter(None, map(_mpp, candidates)), default=math.inf)
    scans: list[Image] = []
    for image in sorted(candidates, key=lambda image: -image.area):
        if _is_overview(image, finest):
            if scans:
                _add_as_level(image, scans, stated=False)
        elif not scans:
            scans.append(image)
        elif svs or image.page.is_reduced:
            _add_as_level(image, scans, stated=True)
        elif not _add_as_level(image, scans, stated=False) and not _is_small(image, scans[0]):
            scans.append(image)
    return sorted(scans, key=candidates.index)


def _mpp(image: Image) -> float:
    """0 if unknown."""
    spacing = image.metadata.spacing
    return spacing[0] if spacing and is_plausible(spacing) else 0.0


def _is_overview(image: Image, finest: float) -> bool:
    """Only OME states a pixel size for each image; elsewhere it may be a default for printing."""
    spacing = image.metadata.spacing if image.metadata.format == "OME-TIFF" else None
    return spacing is not None and spacing[0] < _PRINTED and is_overview(spacing[0], finest)


def _is_small(image: Image, largest: Image) -> bool:
    """Whether this is a label or a thumbnail that lost its name in a conversion."""
    if image.area > _LARGEST_PHOTOGRAPH or (_mpp(image) and image.metadata.format == "OME-TIFF"):
        return False
    if largest.page.is_tiled and not image.page.is_tiled:
        return True
    return not _mpp(image) and 8 * image.area < largest.area


def _without_stacks(images: list[Image], svs: bool) -> Iterator[Image]:
    """Pages of one size are colours, focal planes or regions."""
    stacks = defaultdict(list)
    for image in images:
        stacks[image.page.shape, image.page.dtype, len(image.levels[0])].append(image)
    for stack in stacks.values():
        first = stack[0]
        if svs:
            yield stack[len(stack) // 2]
        elif len(stack) == 3 and len(first.levels[0]) == first.page.samplesperpixel == 1:
            levels = zip(*(image.levels for image in stack), strict=False)
            planes = [[plane for (plane,) in level] for level in levels]
            yield replace(first, levels=planes, joined=True)
        elif all(_shows(first.levels[0], other.levels[0], 1) for other in {*stack[1:2], stack[-1]}):
            yield first
        else:
            yield from stack


def _add_as_level(image: Image, scans: list[Image], stated: bool) -> bool:
    """Whether it is a reduction of a scan, which then takes it if it can serve as a level."""
    page = image.page
    fitting = [(scan, factor) for scan in scans for factor in _factors(scan.page, page)]
    for scan, factor in fitting:
        finer = [scan.levels[0], *(lv for lv in scan.levels if _width(lv) >= page.imagewidth)][-1]
        near = factor * _width(finer) / scan.page.imagewidth
        certain = stated and len({other for other, _ in fitting}) == 1
        if not (certain or _shows(finer, image.levels[0], near)):
            continue
        # A thumbnail in strips may have other colours, and is never a level of a tiled image.
        if page.is_tiled or not scan.page.is_tiled:
            scan.levels += [level for level in image.levels if _is_next_level(scan, level)]
        return True
    return False


def _width(planes: list[Plane]) -> int:
    return keyframe(planes).imagewidth


def _factors(base: TiffPage, page: TiffPage) -> list[float]:
    """By how much `page` may be `base` reduced, with or without padding to whole tiles."""
    across, down = base.imagewidth / page.imagewidth, base.imagelength / page.imagelength
    if min(across, down) < 1.1:
        return []
    nominal = 2.0 ** math.ceil(math.log2(max(across, down)) - 0.01)
    padding = (
        page.imagewidth - base.imagewidth / nominal,
        page.imagelength - base.imagelength / nominal,
    )
    padded = 1 < max(padding) <= max(page.tilewidth, page.tilelength)
    return [across] * is_proportional(base, page) + [nominal] * padded


def is_proportional(base: TiffPage, page: TiffPage) -> bool:
    across, down = base.imagewidth / page.imagewidth, base.imagelength / page.imagelength
    return abs(across / down - 1) <= 2 / min(page.imagewidth, page.imagelength)


def _is_next_level(scan: Image, level: list[Plane]) -> bool:
    page, base = keyframe(level), scan.page
    kinds = [(len(lv), p.dtype, p.axes) for lv, p in ((level, page), (scan.levels[0], base))]
    smaller = page.imagewidth * 1.1 < _width(scan.levels[-1])
    return kinds[0] == kinds[1] and smaller and is_proportional(base, page)


def usable_levels(scan: Image) -> list[list[Plane]]:
    """Without what a page points to that is no reduction of it, such as a mask."""
    usable = replace(scan, levels=scan.levels[:1])
    for level in sorted(scan.levels[1:], key=_width, reverse=True):
        if _is_next_level(usable, level):
            usable.levels.append(level)
    return usable.levels


def _shows(fine: list[Plane], coarse: list[Plane], factor: float) -> bool:
    """Whether the busiest places of `coarse` are in `fine`, which is `factor` times as large."""
    if fine is coarse:
        return True
    large, small = TiffTiles(fine), TiffTiles(coarse)
    side = int(min(_WINDOW, max(8, _FINE_WINDOW / factor)))
    windows = []
    for cell in {*small.busiest_cells(2), *small.spread_cells(2)}:
        grey = small.grey(cell)
        whole = Grid(*cell[2:], min(side, cell.width), min(side, cell.height))
        for box in whole.cells(whole.extent):
            if box[2:] == whole[2:] and min(box[2:]) >= 8:
                place = Box(cell.x + box.x, cell.y + box.y, *box[2:])
                windows.append((_blurred(grey[box.within(whole.extent)], side), place))
    likeness = []
    for window, box in sorted(windows, key=lambda pair: (-pair[0].std(), pair[1]))[:3]:
        if window.std() > _BLANK * abs(window.mean()):
            other = _blurred(large.grey(Box(*(round(value * factor) for value in box))), side)
            likeness.append(np.corrcoef(window, other)[0, 1] if other.std() else 0)
    return not likeness or bool(np.median(likeness) > _ALIKE)


def _blurred(grey: Samples, side: int) -> Samples:
    size = (max(8, side // 4),) * 2
    return np.asarray(Picture.fromarray(grey).resize(size, Picture.Resampling.BOX)).ravel()
