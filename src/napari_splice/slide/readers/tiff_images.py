"""The images in a TIFF file: which pages are the channels and the reductions of each."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from tifffile import TiffFile, TiffFrame, TiffPage, TiffPages, TiffPageSeries

from napari_splice.slide.file import SlideFile
from napari_splice.slide.limits import refuse_many_regions
from napari_splice.slide.readers.tiff_metadata import Metadata, is_svs, metadata
from napari_splice.slide.regions import photograph_named

_APERIO_MACRO = 9  # Its subfile type.
_DESCRIBED_PHOTOGRAPH = re.compile(r"^(label|macro|overview|thumbnail)\b(?! *[=:])", re.I | re.M)


class Plane(NamedTuple):
    file: SlideFile
    page: TiffPage | TiffFrame


@dataclass(eq=False)
class Image:
    """`levels` are its resolutions, finest first, and each has a plane for each channel.

    `photograph` is its kind, such as "label", if the file says that it is no scan.
    """

    levels: list[list[Plane]]
    metadata: Metadata
    photograph: str | None = None
    joined: bool = False
    """Whether the file lists its channels as separate images."""

    @property
    def page(self) -> TiffPage:
        return keyframe(self.levels[0])

    @property
    def area(self) -> int:
        return self.page.imagewidth * self.page.imagelength


def keyframe(planes: list[Plane]) -> TiffPage:
    page = planes[0].page.keyframe
    assert page is not None
    return page


class _Tiff(TiffFile):  # type: ignore[misc]
    is_svs = False  # Else tifffile would tell an SVS's images apart by their order.


def open_tiff(file: SlideFile) -> TiffFile:
    """It holds nothing that needs closing, and follows no names of further files."""
    return _Tiff(file.stream(), name=file.name, _multifile=False)


def with_subifds(planes: list[Plane]) -> list[list[Plane]]:
    """The planes, then the reductions that their pages point to."""
    stacks = [
        [Plane(file, level.aspage()) for level in [page, *_subifds(page.aspage())]]
        for file, page in planes
    ]
    return [list(level) for level in zip(*stacks, strict=False)]


def _subifds(page: TiffPage) -> TiffPages | list[TiffPage]:
    return page.pages or []


def listed_images(file: SlideFile, tiff: TiffFile) -> list[Image]:
    """A focal stack gives its middle plane, and a time series its first."""
    if not is_svs(tiff) and not tiff.is_ome and tiff.series[0].kind not in ("generic", "uniform"):
        return [image for series in tiff.series for image in _of_series(file, tiff, series)]
    refuse_many_regions(file.name, len(tiff.pages))
    pages = [tiff.pages[index].aspage() for index in range(len(tiff.pages))]
    return [
        Image(with_subifds([Plane(file, page)]), metadata(tiff, [page]), _photograph(tiff, page))
        for page in pages
        if page.shape and not page.is_mask
    ]


def _photograph(tiff: TiffFile, page: TiffPage) -> str | None:
    if named := _DESCRIBED_PHOTOGRAPH.search(page.description):
        return named[1].lower()
    first = tiff.pages.first
    if not is_svs(tiff) or page.is_tiled or page.index == 0 or not first.is_tiled:
        return None
    if page.subfiletype == _APERIO_MACRO:
        return "macro"
    shapes = [each.imagewidth / each.imagelength for each in (page, first)]
    second = page.index == 1 and not page.is_reduced
    return "thumbnail" if second or math.isclose(*shapes, rel_tol=0.02) else "label"


def _of_series(file: SlideFile, tiff: TiffFile, series: TiffPageSeries) -> list[Image]:
    stacks = [_stacks(file, level) for level in series.levels]
    refuse_many_regions(file.name, len(stacks[0]))
    photograph = photograph_named(series.name) or _photograph(tiff, series.keyframe)
    return [
        Image(list(levels), metadata(tiff, [page for _, page in levels[0]]), photograph)
        for levels in zip(*stacks, strict=False)
    ]


def _stacks(file: SlideFile, series: TiffPageSeries) -> list[list[Plane]]:
    """The channels at each place along the axes whose meaning the file leaves open."""
    outer = len(series.shape) - len(series.keyframe.shape)
    indices = np.arange(len(series)).reshape(*series.shape[:outer], 1)
    separate = series.keyframe.samplesperpixel == 1
    for position, axis in reversed(list(enumerate(series.axes[:outer]))):
        if axis in "CS" and separate:
            moved = np.moveaxis(indices, position, -1)
            indices = moved.reshape(*moved.shape[:-2], -1)
        elif axis in "CSZT":
            chosen = indices.shape[position] // 2 if axis == "Z" else 0
            indices = np.asarray(indices.take(chosen, position))
    stacks = [[series[i] for i in row] for row in indices.reshape(-1, indices.shape[-1]).tolist()]
    if any(page is None for stack in stacks for page in stack):
        raise file.truncated()
    return [[Plane(file, page) for page in stack if page is not None] for stack in stacks]
