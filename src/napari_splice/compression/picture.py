"""Saving a reconstruction as a PNG."""

from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from napari_splice.errors import OutputError, SlideError
from napari_splice.files import refuse_existing, writing
from napari_splice.slide import open_slide
from napari_splice.vae import Pixels

_MARK = "napari-splice reconstruction"


def check_picture_path(path: Path, source: Path, overwrite: bool) -> None:
    """Refuse to replace a slide. A PNG may be one, unless it is an earlier reconstruction."""
    if path.is_file() and (path.samefile(source) or _is_slide(path)):
        raise OutputError(f"{path} is a slide, and slides are never replaced. Choose another name.")
    if path.suffix.lower() != ".png":
        raise OutputError(f"{path} must end in .png, which keeps the reconstruction exactly.")
    refuse_existing(path, overwrite)


def save_picture(pixels: Pixels, path: Path, source: Path, *, overwrite: bool = False) -> None:
    """Write the reconstruction of a region of the slide `source`."""
    check_picture_path(path, source, overwrite)
    mark = PngInfo()
    mark.add_text("Software", _MARK)
    with writing(path, overwrite=overwrite) as partial:
        Image.fromarray(pixels).save(partial, "PNG", pnginfo=mark, compress_level=3)


def _is_slide(path: Path) -> bool:
    try:
        open_slide(path).close()
    except SlideError:
        return False
    with path.open("rb") as file:
        return _MARK.encode() not in file.read(128)
