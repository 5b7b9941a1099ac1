"""Aperio SVS, OME-TIFF, QPTIFF and plain TIFF, with or without tiles or a pyramid."""

import hashlib
import logging
import struct
from functools import partial

import numpy as np
from tifffile import COMPRESSION, TIFF, TiffFile, TiffFrame, TiffPage, TiffPageSeries

from napari_splice.errors import SlideError
from napari_splice.slide.file import SlideFile
from napari_splice.slide.limits import refuse_absurd_size
from napari_splice.slide.pixels import Pixels, to_bytes, to_rgb, white_level
from napari_splice.slide.readers.tiff_colours import TiffColours
from napari_splice.slide.readers.tiff_metadata import metadata
from napari_splice.slide.readers.tiff_tiles import TiffTiles
from napari_splice.slide.source import Source, downsample_of

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PHOTOGRAPHS = ("label", "macro", "overview")  # In the order in which they serve as the label.

# What is wrong with a file is said once, by our own error.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read(file: SlideFile) -> Source | None:
    if file.read(0, 4) not in _SIGNATURES:
        return None
    # An OME-TIFF may name further files, which the user has not.
    with TiffFile(file.stream(), name=file.name, _multifile=False) as tiff:
        _require_complete(file, tiff)
        page = tiff.pages.first
        refuse_absurd_size(file.name, page.imagewidth, page.imagelength)
        if page.compression == COMPRESSION.APERIO_JP2000_YCBC:
            from napari_splice.slide.readers.vendor import read_with_openslide

            return read_with_openslide(file, "aperio", file.require_local())
        return _source(file, tiff)


def _require_complete(file: SlideFile, tiff: TiffFile) -> None:
    """Refuse a file whose chain of images leads past its end."""
    if len(tiff.pages) == 0:
        raise file.truncated()
    link = file.read(tiff.pages.next_page_offset or 0, tiff.tiff.offsetsize)
    if (
        len(link) < tiff.tiff.offsetsize
        or struct.unpack(tiff.tiff.offsetformat, link)[0] >= file.size
    ):
        raise file.truncated()
    last = tiff.pages[-1]
    if (
        max(map(sum, zip(last.dataoffsets, last.databytecounts, strict=False)), default=0)
        > file.size
    ):
        raise file.truncated()


def _source(file: SlideFile, tiff: TiffFile) -> Source:
    scans = [series for series in tiff.series if not _photograph(series)] or tiff.series
    main = max(scans, key=lambda series: series.keyframe.imagewidth * series.keyframe.imagelength)
    page = main.keyframe
    if page.compression not in TIFF.DECOMPRESSORS or page.dtype is None or page.imagedepth > 1:
        raise _unsupported(
            file, f"compression {_name(page.compression)}, {page.bitspersample} bits"
        )
    facts = metadata(tiff, main)
    resolutions = [TiffTiles(file, _channels(file, level)) for level in _pyramid(main, scans)]
    colours = TiffColours(resolutions[-1], len(_channels(file, main)), facts)
    if not colours.supported:
        raise _unsupported(file, f"colours as {_name(page.photometric)}")
    levels = [
        tiles.level(downsample_of(tiles.size, resolutions[0].size), colours)
        for tiles in resolutions
    ]
    # A tile that differs almost always compresses to another length.
    compressed = page.compression != COMPRESSION.NONE
    lengths = hashlib.sha256(resolutions[0].counts.astype("<i8").tobytes()).digest()
    photographs = {_photograph(series): index for index, series in enumerate(tiff.series)}
    label = next((photographs[name] for name in _PHOTOGRAPHS if name in photographs), None)
    return Source(
        file,
        facts.format,
        levels,
        spacing=facts.spacing,
        objective=facts.objective,
        brightfield=colours.brightfield,
        profile=page.iccprofile if colours.brightfield else None,
        label=None if label is None else partial(_read_photograph, file, label),
        signature=lengths if compressed else None,
        lossy=facts.lossy,
    )


def _name(code: int) -> str:
    return getattr(code, "name", str(code))


def _unsupported(file: SlideFile, how: str) -> SlideError:
    return SlideError(
        f"{file.name} stores its pixels in a way that cannot be read here ({how}). "
        "Export it as an RGB TIFF with JPEG or LZW compression."
    )


def _photograph(series: TiffPageSeries) -> str | None:
    name = series.name.lower().removesuffix(" image")
    return name if name in _PHOTOGRAPHS else None


def _pyramid(main: TiffPageSeries, scans: list[TiffPageSeries]) -> list[TiffPageSeries]:
    """The main image and its reductions, finest first. A stored thumbnail is never one."""
    base = main.keyframe
    candidates = list(main.levels[1:])
    if main.kind != "ome":  # Reductions by odd factors are listed as images of their own.
        others = (level for series in scans if series is not main for level in series.levels)
        candidates += [
            level for level in others if level.keyframe.is_tiled and level.keyframe.is_reduced
        ]
    levels = [main]
    for level in sorted(candidates, key=lambda level: -level.keyframe.imagewidth):
        page = level.keyframe
        across, down = base.imagewidth / page.imagewidth, base.imagelength / page.imagelength
        same_shape = abs(across / down - 1) <= 2 / min(page.imagewidth, page.imagelength)
        alike = (page.dtype, level.axes) == (base.dtype, main.axes)
        if same_shape and alike and page.imagewidth * 1.1 < levels[-1].keyframe.imagewidth:
            levels.append(level)
    return levels


def _channels(file: SlideFile, series: TiffPageSeries) -> list[TiffPage | TiffFrame]:
    """The page of each channel: of the middle focal plane, and the first of any other stack."""
    outer = len(series.shape) - len(series.keyframe.shape)
    axes, shape = series.axes[:outer], series.shape[:outer]
    separate = series.keyframe.samplesperpixel == 1
    choice = tuple(
        slice(None) if axis in "CS" and separate else length // 2 if axis == "Z" else 0
        for axis, length in zip(axes, shape, strict=True)
    )
    indices = np.arange(len(series)).reshape(shape)[choice] if outer else 0
    pages = [series[index] for index in np.ravel(indices).tolist()]
    present = [page for page in pages if page is not None]
    if len(present) < len(pages):
        raise SlideError(
            f"{file.name} is one part of an image that is spread over several files. "
            "Export it as a single OME-TIFF."
        )
    return present


def _read_photograph(file: SlideFile, index: int) -> Pixels:
    with TiffFile(file.stream(), name=file.name, _multifile=False) as tiff:
        series = tiff.series[index]
        image = np.atleast_3d(series.asarray())
        if series.axes[0] in "CS":
            image = np.moveaxis(image, 0, -1)
    return to_rgb(to_bytes(image, white_level(image)), alpha=False)
