"""Which files in a folder are slides."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from napari_splice.batch import Failure
from napari_splice.errors import SlideError, SpliceError
from napari_splice.location import Location, Place, Url, as_location, canonical
from napari_splice.remote import Unavailable
from napari_splice.remote.dicom_web import DicomWeb, is_dicom_web
from napari_splice.slide.file import reaching
from napari_splice.slide.readers import dicom
from napari_splice.slide.suffixes import (
    DEEP_ZOOM_TILES,
    SLIDE_SUFFIXES,
    ZARR_DOCUMENTS,
    why_unreadable,
)

Paths = Place | Iterable[Place]
_HAMAMATSU_PART = re.compile(r"(\([\d,-]+\)|_macro|_map\d*|_z-?\d+\S*)$")


def find_slides(paths: Iterable[Place], left_out: list[Failure] | None = None) -> list[Location]:
    """The slides among files and, recursively and in natural order, folders; each once.

    A prefix in a bucket is a folder too, and so is a study on a DICOMweb server.
    A file that is named outright is listed even if it is no slide, so that opening it gives the
    reason. So is a folder that cannot be listed. A path that does not exist is refused.
    What a folder holds that looks like a slide, and cannot be read, joins `left_out`.
    """
    found: dict[str | Url, Location] = {}
    for path in map(as_location, paths):
        for slide in _slides_at(path):
            if slide == path or not (reason := _why_left_out(slide)):
                found.setdefault(
                    slide if isinstance(slide, Url) else os.path.realpath(slide), slide
                )
            elif left_out is not None:
                left_out.append(Failure(slide, reason))
    return list(found.values())


def _slides_at(path: Location) -> Iterable[Location]:
    if isinstance(path, Url):
        if is_dicom_web(path):
            return DicomWeb(path).slides()
        if path.in_bucket and path.suffix.lower() not in SLIDE_SUFFIXES:
            return list(_walk(path, set())) or [path]
        return [path]
    with reaching(path):
        is_folder = stat.S_ISDIR(path.stat().st_mode) and not why_unreadable(path)
    return _walk(path, set()) if is_folder else [dicom.slide_path(path)]


def as_paths(paths: Paths) -> list[Location]:
    return list(map(as_location, [paths] if isinstance(paths, str | os.PathLike | Url) else paths))


def slide_files(paths: Paths, failed: list[Failure]) -> list[Location]:
    """As `find_slides`, with absolute paths. What is missing or left out joins `failed`."""
    found: list[Location] = []
    for path in as_paths(paths):
        try:
            failures = len(failed)
            if not (slides := find_slides([path], failed)) and len(failed) == failures:
                raise SlideError(f"There are no slides in {path}.")
            found += slides
        except SpliceError as error:
            failed.append(Failure(path, str(error)))
    return list(dict.fromkeys(map(canonical, found)))


def slides_beside(path: Place) -> list[Location]:
    """The slides of a slide's folder, in order; only itself if that cannot be listed."""
    current = _known_as(path)
    slides: list[Location] = []
    with suppress(OSError, SlideError):
        if isinstance(current, Url) and is_dicom_web(current):
            slides += DicomWeb(current.parent).slides()
        else:
            found, folders = _contents(current.parent)
            slides += (slide for slide in found if not _why_left_out(slide))
            slides += (f for f in folders if isinstance(f, Path) and dicom.is_slide_folder(f))
    return sorted({*slides, current}, key=_natural)


def neighbour(path: Place, step: int) -> Location | None:
    """The slide `step` places on in the same folder (back, if negative), or None past its end."""
    slides = slides_beside(path)
    position = slides.index(_known_as(path)) + step
    return slides[position] if 0 <= position < len(slides) else None


def _known_as(path: Place) -> Location:
    location = as_location(path).absolute()
    return dicom.slide_path(location) if isinstance(location, Path) else location


def _walk(folder: Location, visited: set[Location]) -> Iterator[Location]:
    if folder.resolve() in visited:  # A link back to a folder above.
        return
    visited.add(folder.resolve())
    try:
        slides, folders = _contents(folder)
    except (OSError, Unavailable):
        yield folder
        return
    inner = set(folders)
    for path in sorted(slides + folders, key=_natural):
        yield from _walk(path, visited) if path in inner else [path]


def _listing(folder: Location) -> tuple[list[Location], list[Location]]:
    """Its files and its folders. A web server lists nothing."""
    if isinstance(folder, Url):
        from napari_splice.remote import buckets

        objects, prefixes = buckets.contents(folder) if folder.in_bucket else ([], [])
        return [*objects], [*prefixes]
    files: list[Location] = []
    folders: list[Location] = []
    with os.scandir(folder) as entries:
        for entry in entries:
            (folders if entry.is_dir() else files).append(folder / entry.name)
    return files, folders


def _contents(folder: Location) -> tuple[list[Location], list[Location]]:
    """A folder's slides, readable or not, and its subfolders; no hidden ones or slides' parts."""
    files, folders = _listing(folder)
    if any(path.name in ZARR_DOCUMENTS for path in files):
        return [folder], []
    files, folders = (
        [p for p in paths if not p.name.startswith(".")] for paths in (files, folders)
    )
    if _holds_deep_zoom_tiles(folder, folders):
        return [folder.parent / f"{folder.name.removesuffix(DEEP_ZOOM_TILES)}.dzi"], []
    # MIRAX keeps its data in a folder of the slide's name; VMS in JPEGs such as NAME(1,0).jpg.
    parts = {path.stem for path in files if path.suffix.lower() == ".mrxs"}
    parts |= {path.stem + DEEP_ZOOM_TILES for path in files if path.suffix.lower() == ".dzi"}
    hamamatsu = {path.stem for path in files if path.suffix.lower() in (".vms", ".vmu")}
    slides = [
        path
        for path in files
        if path.suffix.lower() in SLIDE_SUFFIXES
        and (path.suffix.lower() != ".dcm" or isinstance(path, Url))
        and not (path.suffix.lower() == ".jpg" and _HAMAMATSU_PART.sub("", path.stem) in hamamatsu)
    ]
    folders = [path for path in folders if path.name not in parts]
    whole = set(filter(_why_left_out, files + folders))
    whole |= {path for path in folders if path.suffix.lower() == ".zarr"}
    slides += [*dicom.slides_among([path for path in files if isinstance(path, Path)]), *whole]
    return slides, [path for path in folders if path not in whole]


def _holds_deep_zoom_tiles(folder: Location, folders: list[Location]) -> bool:
    numbered = [path for path in folders if path.name.isdecimal()]
    if not (numbered and folder.name.endswith(DEEP_ZOOM_TILES)):
        return False
    tiles, _ = _listing(min(numbered, key=lambda path: int(path.name)))
    return any(path.stem == "0_0" for path in tiles)


def _why_left_out(path: Location) -> str | None:
    if path.name.lower() == "slidedat.ini":
        return f"{path.parent} is part of a MIRAX slide, whose .mrxs file must lie beside it."
    return why_unreadable(path)


def _natural(path: Location) -> tuple[list[int | str], str]:
    """Sorts slide2 before slide10."""
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], path.name
