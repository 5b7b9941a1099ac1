"""Aperio SVS, OME-TIFF, QPTIFF and plain TIFF, with or without tiles or a pyramid."""

import hashlib
import logging
import struct

from tifffile import COMPRESSION, TIFF, TiffFile

from napari_splice.errors import SlideError
from napari_splice.slide.file import SlideFile
from napari_splice.slide.layout import side_by_side, upright, whole_image
from napari_splice.slide.limits import refuse_absurd_size
from napari_splice.slide.readers.tiff_colours import TiffColours
from napari_splice.slide.readers.tiff_images import Image, listed_images, open_tiff
from napari_splice.slide.readers.tiff_ome import ome_images
from napari_splice.slide.readers.tiff_scans import scanned_regions, usable_levels
from napari_splice.slide.readers.tiff_tiles import TiffTiles
from napari_splice.slide.regions import LABELS
from napari_splice.slide.source import Source, downsample_of

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HASHED_TAGS = "ImageDescription Make Model Software DateTime Artist HostComputer Copyright"
_LARGEST_HASHED_LEVEL = 5 * 2**20

# What is wrong with a file is said once, by our own error.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read(file: SlideFile) -> Source | None:
    if file.read(0, 4) not in _SIGNATURES:
        return None
    tiff = open_tiff(file)
    _require_complete(file, tiff)
    first = tiff.pages.first
    refuse_absurd_size(file.name, first.imagewidth, first.imagelength)
    images = (tiff.is_ome and ome_images(file, tiff)) or listed_images(file, tiff)
    source = side_by_side([_source(file, scan) for scan in scanned_regions(images)])
    source.path = file.path
    if first.is_svs and first.compression == COMPRESSION.APERIO_JP2000_YCBC:
        source.signature = _openslide_hash(file, tiff)
    labels = (image for kind in LABELS for image in images if image.photograph == kind)
    if label := next(labels, None):
        source.label = lambda: whole_image(_source(file, label))
    return source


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


def _source(named: SlideFile, image: Image) -> Source:
    page, facts = image.page, image.metadata
    if page.compression not in TIFF.DECOMPRESSORS or page.dtype is None or page.imagedepth > 1:
        raise _unsupported(
            named, f"compression {_name(page.compression)}, {page.bitspersample} bits"
        )
    resolutions = [TiffTiles(planes) for planes in usable_levels(image)]
    colours = TiffColours(resolutions[-1], facts)
    if not colours.supported:
        raise _unsupported(named, f"colours as {_name(page.photometric)}")
    levels = [
        tiles.level(downsample_of(tiles.size, resolutions[0].size), colours)
        for tiles in resolutions
    ]
    # A tile that differs almost always compresses to another length.
    compressed = page.compression != COMPRESSION.NONE
    # Archives know a slide of three joined pages by its first.
    counts = resolutions[0].counts[: 1 if image.joined else None]
    lengths = hashlib.sha256(counts.astype("<i8").tobytes()).digest()
    # Whichever file of a set was named, the first plane's gives the identity.
    file, *others = dict.fromkeys([*(plane.file for plane in image.levels[0]), named])

    def release() -> None:
        for other in others:
            other.close()

    source = Source(
        file,
        facts.format,
        levels,
        spacing=facts.spacing,
        objective=facts.objective,
        brightfield=colours.brightfield,
        profile=page.iccprofile if colours.brightfield else None,
        signature=lengths if compressed else None,
        parts=others,
        lossy=facts.lossy,
        release=release,
    )
    return upright(source, page.tags.valueof("Orientation", 1))


def _name(code: int) -> str:
    return getattr(code, "name", str(code))


def _unsupported(file: SlideFile, how: str) -> SlideError:
    return SlideError(
        f"{file.name} stores its pixels in a way that cannot be read here ({how}). "
        "Export it as an RGB TIFF with JPEG or LZW compression."
    )


def _openslide_hash(file: SlideFile, tiff: TiffFile) -> bytes:
    """OpenSlide's quickhash-1, under which archives know Aperio's JPEG 2000 slides in YCbCr."""
    top = [page for page in tiff.pages if page.aspage().is_tiled][-1]
    spans = list(zip(top.dataoffsets, top.databytecounts, strict=True))
    if sum(top.databytecounts) > _LARGEST_HASHED_LEVEL:
        return b""
    file.prefetch(spans)
    digest = hashlib.sha256(b"".join(file.read(*span) for span in spans))
    for name in (*_HASHED_TAGS.split(), "DocumentName"):
        tag = tiff.pages.first.tags.get(name)
        text = file.read(tag.valueoffset, tag.count).partition(b"\0")[0] if tag else b""
        digest.update(f"tiff.{name}\0".encode() + text + b"\0")
    return digest.hexdigest().encode()
