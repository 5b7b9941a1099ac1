"""Which files in a folder are slides."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from napari_splice.batch import Failure
from napari_splice.errors import SlideError, SpliceError
from napari_splice.location import Location, Place, Url, as_location, canonical
from napari_splice.slide.file import reaching
from napari_splice.slide.readers import dicom
from napari_splice.slide.suffixes import SLIDE_SUFFIXES, why_unreadable

Paths = Place | Iterable[Place]
_HAMAMATSU_PART = re.compile(r"(\([\d,-]+\)|_macro|_map\d*|_z-?\d+\S*)$")


def find_slides(paths: Iterable[Place], left_out: list[Failure] | None = None) -> list[Location]:
    """The slides among files and, recursively and in natural order, folders; each once.

    A file that is named outright is listed even if it is no slide, so that opening it gives the
    reason. So is a folder that cannot be listed. A path that does not exist is refused.
    What a folder holds that looks like a slide, and cannot be read, joins `left_out`.
    """
    found: dict[str | Url, Location] = {}
    for path in map(as_location, paths):
        if isinstance(path, Url):
            found.setdefault(path, path)
            continue
        with reaching(path):
            is_folder = stat.S_ISDIR(path.stat().st_mode) and not why_unreadable(path)
        for slide in _walk(path, set()) if is_folder else [dicom.slide_path(path)]:
            if not (is_folder and (reason := _why_left_out(slide))):
                found.setdefault(os.path.realpath(slide), slide)
            elif left_out is not None:
                left_out.append(Failure(slide, reason))
    return list(found.values())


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


def neighbour(path: Place, step: int) -> Location | None:
    """The slide `step` places on in the same folder (back, if negative), or None past its end."""
    location = as_location(path)
    if isinstance(location, Url):
        return None
    current = dicom.slide_path(location.absolute())
    try:
        slides, folders = _contents(current.parent)
    except OSError:
        return None
    slides = [slide for slide in slides if not _why_left_out(slide)]
    slides += filter(dicom.is_slide_folder, folders)
    slides = sorted({*slides, current}, key=_natural)
    position = slides.index(current) + step
    return slides[position] if 0 <= position < len(slides) else None


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:  # A link back to a folder above.
        return
    visited.add(folder.resolve())
    try:
        slides, folders = _contents(folder)
    except OSError:
        yield folder
        return
    inner = set(folders)
    for path in sorted(slides + folders, key=_natural):
        yield from _walk(path, visited) if path in inner else [path]


def _contents(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's slides, readable or not, and its subfolders; no hidden ones or slides' parts."""
    files: list[Path] = []
    folders: list[Path] = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith("."):
                (folders if entry.is_dir() else files).append(folder / entry.name)
    # MIRAX keeps its data in a folder of the slide's name; VMS in JPEGs such as NAME(1,0).jpg.
    mirax = {path.stem for path in files if path.suffix.lower() == ".mrxs"}
    hamamatsu = {path.stem for path in files if path.suffix.lower() in (".vms", ".vmu")}
    slides = [
        path
        for path in files
        if path.suffix.lower() in SLIDE_SUFFIXES
        and path.suffix.lower() != ".dcm"
        and not (path.suffix.lower() == ".jpg" and _HAMAMATSU_PART.sub("", path.stem) in hamamatsu)
    ]
    folders = [path for path in folders if path.name not in mirax]
    unreadable = set(filter(_why_left_out, files + folders))
    slides += [*dicom.slides_among(files), *unreadable]
    return slides, [path for path in folders if path not in unreadable]


def _why_left_out(path: Path) -> str | None:
    if path.name.lower() == "slidedat.ini":
        return f"{path.parent} is part of a MIRAX slide, whose .mrxs file must lie beside it."
    return why_unreadable(path)


def _natural(path: Path) -> tuple[list[int | str], str]:
    """Sorts slide2 before slide10."""
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], path.name
