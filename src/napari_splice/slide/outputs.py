"""Keeps every output off slides and archives."""

from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngImageFile, PngInfo

from napari_splice.errors import OutputError
from napari_splice.files import refuse_existing, writing
from napari_splice.slide.slide import Slide
from napari_splice.slide.suffixes import SLIDE_SUFFIXES

_SOFTWARE = "napari-splice"


def refuse_output(path: Path, overwrite: bool, slide: Slide | None = None) -> None:
    """Fail if writing `path` would replace a file unasked, or a slide or archive even when asked.

    Any image may be somebody's slide, except a picture that `write_png` made.
    """
    if not path.exists():
        return
    source = slide and slide.path
    is_source = isinstance(source, Path) and source.exists() and path.samefile(source)
    if is_source or (path.suffix.lower() in SLIDE_SUFFIXES and not _is_our_picture(path)):
        raise OutputError(
            f"{path} is, or may be, a slide, and slides are never replaced. Choose another name."
        )
    if _is_database(path):
        raise OutputError(f"{path} may be an archive, and is never replaced. Choose another name.")
    refuse_existing(path, overwrite)


def refuse_png(path: Path, overwrite: bool, slide: Slide | None = None) -> None:
    """Fail now for what `write_png` would fail for after long work."""
    refuse_output(path, overwrite, slide)
    if path.suffix.lower() != ".png":
        raise OutputError(f"{path} must end in .png, which keeps the pixels exactly.")


def write_png(path: Path, image: Image.Image, overwrite: bool, slide: Slide | None = None) -> None:
    refuse_png(path, overwrite, slide)
    text = PngInfo()
    text.add_text("Software", _SOFTWARE)
    with writing(path, overwrite=overwrite) as partial:
        image.save(partial, "PNG", pnginfo=text, compress_level=1, dpi=image.info.get("dpi"))


def _is_database(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(15) == b"SQLite format 3"
    except OSError:
        return False


def _is_our_picture(path: Path) -> bool:
    try:
        with PngImageFile(path) as image:
            return image.info.get("Software") == _SOFTWARE
    except (OSError, SyntaxError, ValueError):  # Pillow's word for "no PNG" is SyntaxError.
        return False
