"""The files of one DICOM slide as a source. OpenSlide decodes each scanned region."""

import os
import re
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from pydicom import Dataset
from pydicom.filereader import read_partial
from pydicom.uid import JPEGBaseline8Bit

from napari_splice.errors import SlideError
from napari_splice.slide.file import SlideFile, Stamp
from napari_splice.slide.layout import side_by_side
from napari_splice.slide.readers.codestreams import jpeg_holds_rgb
from napari_splice.slide.readers.dicom_regions import flavour, matrix_size, pyramids
from napari_splice.slide.readers.vendor import read_with_openslide
from napari_splice.slide.source import DamagedTile, Source

_PER_FRAME_TAG = 0x52009230
_END_OF_FRAMES = b"\xfe\xff\xdd\xe0\0\0\0\0"
_JPEG_FRAME = re.compile(rb"\xfe\xff\x00\xe0(.{4})(?=\xff\xd8\xff)", re.DOTALL)
_SEARCHED = 2**18


def read_series(file: SlideFile, parts: list[Path], crowded: bool) -> Source:
    """A folder is `crowded` if it holds other slides, all of which OpenSlide would parse."""
    headers = {path: _header(path) for path in parts}
    paths = {id(data): path for path, (data, _) in headers.items()}
    regions = [
        [paths[id(data)] for data in region]
        for region in pyramids(data for data, _ in headers.values())
    ]
    kinds = {path: flavour(data) for path, (data, _) in headers.items()}
    ycbcr = {
        matrix_size(data) for path, (data, end) in headers.items() if _hides_ycbcr(path, data, end)
    }
    if len(regions) < 2:
        path = (_set_apart(file, parts) if crowded else None) or file.require_local()
        sources = [read_with_openslide(file, "dicom", path, ycbcr)]
    else:
        regions[0] += {kind: path for path, kind in kinds.items() if kind != "VOLUME"}.values()
        sources = [_read_apart(file, region, ycbcr) for region in regions]
    if not all(map(_ends_with_its_frames, parts)):  # Uncompressed, padded, or cut short?
        try:
            for level in (level for source in sources for level in source.levels):
                level.tile(level.grid.columns - 1, level.grid.rows - 1, 1)
        except DamagedTile as error:
            raise file.unreadable("one of its files is cut short") from error
    source = side_by_side(sources)
    source.parts = [Stamp(path) for path in parts]
    return source


def _header(path: Path) -> tuple[Dataset, int]:
    """All that comes before the long list of frames, and where it ends."""
    with path.open("rb") as stream:
        data = read_partial(stream, lambda tag, *_: tag >= _PER_FRAME_TAG, force=True)
        return data, stream.tell()


def _hides_ycbcr(path: Path, data: Dataset, start: int) -> bool:
    """Whether frames that are said to be RGB are YCbCr. OpenSlide believes what is said."""
    if getattr(data, "file_meta", Dataset()).get("TransferSyntaxUID") != JPEGBaseline8Bit:
        return False
    says_rgb = data.get("PhotometricInterpretation") == "RGB"
    with suppress(ValueError):  # OpenSlide will find it damaged.
        holds_rgb = jpeg_holds_rgb(_typical_frame(path, start), says_rgb)
        if holds_rgb and not says_rgb and flavour(data) == "VOLUME":
            raise SlideError(
                f"{path.name} says that its colours are YCbCr but holds RGB, so they would be "
                "shown wrongly. Convert the slide again with current software."
            )
        return says_rgb and not holds_rgb
    return False


def _typical_frame(path: Path, start: int) -> bytes:
    """From the middle, since the first is often a blank that the converter made in its own way."""
    with path.open("rb") as stream:
        end = stream.seek(0, os.SEEK_END)
        middle = (start + end) // 2
        for offset in (*range(middle, end, _SEARCHED), *range(start, middle, _SEARCHED)):
            stream.seek(offset)
            if found := _JPEG_FRAME.search(stream.read(_SEARCHED + 16)):
                stream.seek(offset + found.end())
                return stream.read(min(_SEARCHED, int.from_bytes(found[1], "little")))
    return b""


def _read_apart(file: SlideFile, region: list[Path], ycbcr: set[tuple[int, int]]) -> Source:
    """Beside the other regions' files, OpenSlide would take those for its levels."""
    if (path := _set_apart(file, region)) is None:
        raise SlideError(
            f"{file.name} is part of a DICOM slide with several scanned regions, which this "
            "computer cannot open together. Put each region's files in a folder of their own, "
            "or on Windows turn on Developer Mode."
        )
    return read_with_openslide(file, "dicom", path, ycbcr)


def _set_apart(file: SlideFile, parts: list[Path]) -> Path | None:
    """A link to the first of `parts`, in a folder of links to them alone."""
    with suppress(OSError):  # On Windows, links need a privilege.
        links = Path(tempfile.mkdtemp(prefix="napari-splice-"))
        weakref.finalize(file, shutil.rmtree, links, ignore_errors=True)
        for part in parts:
            (links / part.name).symlink_to(part)
        if (links / parts[0].name).exists():  # Wine only pretends to make them.
            return links / parts[0].name
    return None


def _ends_with_its_frames(path: Path) -> bool:
    with path.open("rb") as stream:
        stream.seek(-len(_END_OF_FRAMES), os.SEEK_END)
        return stream.read() == _END_OF_FRAMES
