"""DICOM slides: which files belong together."""

import os
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from cachetools import TTLCache, cached

from napari_splice.errors import SlideError
from napari_splice.slide.file import SlideFile, Stamp
from napari_splice.slide.source import Source
from napari_splice.slide.suffixes import SLIDE_SUFFIXES

_WHOLE_SLIDE_CLASS = b"1.2.840.10008.5.1.4.1.1.77.1.6"
_SERIES_TAG = 0x0020000E


class _Header(NamedTuple):
    is_slide: bool
    series: bytes
    has_image_type: bool


class _Folder(NamedTuple):
    series: dict[bytes, list[Path]]
    others: list[Path]
    """Files that are named like slides, and are in no series."""

    @property
    def is_one_slide(self) -> bool:
        return not self.others and [len(paths) > 1 for paths in self.series.values()] == [True]


def read(file: SlideFile) -> Source | None:
    named = isinstance(file.path, Path) and _is_candidate(file.path)
    if not named and file.read(128, 4) != b"DICM":
        return None
    path = file.require_local()
    header = _header(path)
    if header is None:
        return None
    if not header.is_slide:
        raise SlideError(
            f"{file.name} is a DICOM file but not a whole-slide image: it may be a radiology "
            "image or a report. Open it in a DICOM viewer."
        )
    if not header.has_image_type:
        raise SlideError(
            f"{file.name} lacks the Image Type that DICOM requires to tell a scan from its label. "
            "Export the slide again with current software."
        )
    from napari_splice.slide.readers.dicom_series import read_series

    source = read_series(file, _series_of(path), crowded=len(_listed(path.parent).series) > 1)
    source.path = slide_path(path)
    return source


def main_file(path: Path) -> Path:
    """The file to open for `path`: for a DICOM slide always the same one, its largest."""
    if not path.is_dir():
        return _series_of(path)[0]
    series = list(_listed(path).series.values())
    if len(series) != 1:
        holds = f"{len(series)} DICOM slides" if series else "no DICOM slide"
        raise SlideError(f"{path} is a folder that holds {holds}. Choose a slide file in it.")
    return _largest_first(series[0])[0]


def slide_path(path: Path) -> Path:
    """The one path by which the slide that `path` is part of is known."""
    with suppress(OSError):
        if _series_uid(path):
            folder = path.absolute().parent
            return folder if is_slide_folder(folder) else _series_of(path)[0]
    return path


def is_slide_folder(folder: Path) -> bool:
    """Whether the files of one DICOM slide have a folder to themselves, which then names it."""
    with suppress(OSError):
        return _listed(folder).is_one_slide
    return False


def slides_among(files: list[Path]) -> list[Path]:
    """A path for each DICOM slide among all files of a folder, and each .dcm that is no slide."""
    folder = _grouped(files)
    if folder.is_one_slide:
        return [files[0].parent]
    slides = [_largest_first(paths)[0] for paths in folder.series.values()]
    return slides + [path for path in folder.others if path.suffix.lower() == ".dcm"]


def _listed(folder: Path) -> _Folder:
    return _list(folder, folder.stat().st_mtime_ns)


# Opening each of a folder's slides must not list it anew. A folder's time of change misses a file
# that grows, and is coarse on some drives, so a listing also expires.
@cached(TTLCache(16, ttl=30), lock=threading.Lock())
def _list(folder: Path, changed: int) -> _Folder:
    with os.scandir(folder) as entries:
        names = [e.name for e in entries if e.is_file() and not e.name.startswith(".")]
    return _grouped([folder / name for name in names])


def _grouped(files: list[Path]) -> _Folder:
    folder = _Folder({}, [])
    for path in files:
        if series := _series_uid(path):
            folder.series.setdefault(series, []).append(path)
        elif path.suffix.lower() in SLIDE_SUFFIXES:
            folder.others.append(path)
    return folder


def _is_candidate(path: Path) -> bool:
    """Exports are often named by their UID, or by a number alone."""
    suffix = path.suffix.lower()
    return suffix in ("", ".dcm") or suffix[1:].isdigit()


def _series_uid(path: Path) -> bytes | None:
    """None unless this is a file of a DICOM slide."""
    header = _header(path) if _is_candidate(path) else None
    return header.series if header and header.is_slide else None


def _series_of(path: Path) -> list[Path]:
    if series := _series_uid(path):
        if path not in _listed(path.parent).series.get(series, ()):
            _list.cache_clear()
        return _largest_first(_listed(path.parent).series.get(series, [path]))
    return [path]


def _largest_first(paths: list[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: (-path.stat().st_size, path.name))


def _header(path: Path) -> _Header | None:
    try:
        stamp = Stamp(path)
        return _parse(path, stamp.size, stamp.changed)
    except Exception:  # Whatever keeps it from parsing, it is not known to be DICOM.
        return None


@lru_cache(maxsize=65_536)
def _parse(path: Path, size: int, changed: int) -> _Header | None:
    """`size` and `changed` only key the cache."""
    with path.open("rb") as stream:
        start = stream.read(132)
        # Old files have no preamble, and start with an element of group 8.
        if start[128:] != b"DICM" and start[:2] != b"\x08\x00":
            return None
        from pydicom.filereader import read_partial

        stream.seek(0)
        data = read_partial(stream, lambda tag, *_: tag > _SERIES_TAG, force=True)

    def uid(name: str) -> bytes:
        element = data.get_item(name)  # Raw, because pydicom warns of every malformed UID.
        return b"" if element is None else (element.value or b"").rstrip(b"\0 ")

    series = uid("SeriesInstanceUID") or os.fsencode(path)
    return _Header(uid("SOPClassUID") == _WHOLE_SLIDE_CLASS, series, "ImageType" in data)
