"""Finding a compressed slide's original, or a slide's compressed copy."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from napari_splice.compression.folders import compressed_name
from napari_splice.errors import SlideError
from napari_splice.location import Location
from napari_splice.slide import SLIDE_SUFFIXES, Slide, open_slide


def open_counterpart(slide: Slide, path: Location) -> Slide:
    """Open what must be the original of `slide`, or a compressed copy of it."""
    other = open_slide(path)
    # The identity of a large file may take a while.
    if (
        other.size != slide.size
        or not (other.lossy or slide.lossy)
        or other.identity != slide.identity
    ):
        other.close()
        kind = "the original" if slide.lossy else "a compressed copy"
        raise SlideError(f"{other.name} is not {kind} of {slide.name}.")
    return other


def find_counterpart(slide: Slide, likely: Iterable[Location]) -> Slide | None:
    """Look at some likely paths, then at the files of the same name in its folder."""
    name, beside = compressed_name(slide.path), []
    with suppress(OSError):
        beside = [
            path
            for path in (slide.path.parent.iterdir() if isinstance(slide.path, Path) else ())
            if name in (compressed_name(path), f"{path.name}{slide.path.suffix}")
            and (path.suffix.lower() in SLIDE_SUFFIXES or path.is_dir())
        ]
    for path in (*likely, *beside):
        with suppress(SlideError):
            other = open_counterpart(slide, path)
            if bool(other.lossy) != bool(slide.lossy):
                return other
            other.close()
    return None
