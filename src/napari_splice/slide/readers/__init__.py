"""One module for each family of formats.

A reader is a function `read(file: SlideFile) -> Source | None` that returns None for files that
are not its own. To add a format, write its module and name it in `_READERS`.
"""

from importlib import import_module

from napari_splice.errors import SlideError
from napari_splice.location import Location
from napari_splice.remote.dicom_web import is_dicom_web
from napari_splice.slide.file import SlideFile
from napari_splice.slide.layout import with_square_pixels
from napari_splice.slide.readers.main_file import open_main_file
from napari_splice.slide.source import Source
from napari_splice.slide.suffixes import why_unreadable

# In the order in which they are asked. A MIRAX file is also a JPEG, and many vendors' are TIFFs.
_READERS = ("vaez", "deep_zoom", "ome_zarr", "dicom", "olympus", "vendor", "tiff", "image")


def open_source(path: Location) -> Source:
    """Open a file, or a folder that is one slide, with the first reader that knows it."""
    path = path.absolute()
    if reason := why_unreadable(path):
        raise SlideError(reason)
    file = open_main_file(path)
    try:
        file.prefetch(file.samples)  # For its fingerprint, while the header is read.
        source = with_square_pixels(_ask_readers(file))
    except BaseException:
        file.close()
        raise
    if str(source.path) == str(path):
        source.path = path  # Not with a signature that was remembered.
    return source


def _ask_readers(file: SlideFile) -> Source:
    if file.size == 0:
        raise SlideError(f"{file.name} is empty (0 bytes). Copy or export it again.")
    for name in ("dicom_web",) if is_dicom_web(file.path) else _READERS:
        reader = import_module(f"{__name__}.{name}")
        try:
            source = reader.read(file)
        except SlideError:
            raise
        except Exception as error:  # A damaged header makes parsers raise almost anything.
            file.require_unchanged()
            raise file.unreadable(str(error) or type(error).__name__) from error
        if source is not None:
            return source
    raise SlideError(
        f"{file.name} is not a slide or an image in a known format (SVS, NDPI, MRXS, SCN, BIF, "
        "DICOM, TIFF, OME-TIFF, OME-Zarr, Deep Zoom, PNG, JPEG or VAEZ), or its header is damaged."
    )
