"""The file by which a slide is opened, from the location that a user gives for it."""

from pathlib import Path

from napari_splice.errors import SlideError
from napari_splice.location import Location, Url
from napari_splice.remote import Unavailable
from napari_splice.remote.dicom_web import is_dicom_web
from napari_splice.slide.file import SlideFile, reaching
from napari_splice.slide.readers import dicom
from napari_splice.slide.remote_file import open_file
from napari_splice.slide.suffixes import SLIDE_SUFFIXES, ZARR_DOCUMENTS

_SIGNED: dict[str, Url] = {}
"""By their text, the URLs with a secret that have served. Only this process knows them."""


def open_main_file(location: Location) -> SlideFile:
    if isinstance(location, Path):
        with reaching(location):
            return open_file(_main_path(location))
    text = str(location)
    url = location if location.has_secret else _SIGNED.get(text, location)
    file = _open_remote(url)
    if url.has_secret:
        _SIGNED[text] = url
    return file


def _main_path(path: Path) -> Path:
    if path.is_dir():
        for name in ZARR_DOCUMENTS:
            if (path / name).exists():
                return path / name
        if path.suffix.lower() == ".zarr":
            raise SlideError(
                f"{path} lacks zarr.json or .zattrs. Copy it again, with hidden files."
            )
        if len(deep_zooms := list(path.glob("*.dzi"))) == 1:
            return deep_zooms[0]
    return dicom.main_file(path)


def _open_remote(url: Url) -> SlideFile:
    if is_dicom_web(url):
        from napari_splice.slide.readers.dicom_web import Series

        return Series(url)
    # Only a request tells a file from a Zarr folder, so the likelier is asked for first.
    suffix, in_zarr = url.suffix.lower(), [url / name for name in ZARR_DOCUMENTS]
    candidates = [url] if suffix in SLIDE_SUFFIXES else [url, *in_zarr]
    if suffix == ".zarr" or (".zarr/" in url.key.lower() and url.name not in ZARR_DOCUMENTS):
        candidates = [*in_zarr, url]
    for candidate in candidates:
        try:
            return open_file(candidate)
        except Unavailable as error:
            if candidate is url:
                reason = error
    raise reason
