"""Scanners' own formats, through OpenSlide."""

import threading
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openslide
from PIL import Image

from napari_splice.errors import SlideError
from napari_splice.slide.box import Box, Grid
from napari_splice.slide.file import SlideFile, Stamp, out_of_reach
from napari_splice.slide.layout import mixed_light
from napari_splice.slide.limits import refuse_absurd_size
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.readers.tiff_images import open_tiff
from napari_splice.slide.source import (
    DamagedTile,
    Source,
    StoredLevel,
    downsample_of,
)

_FORMATS = {
    "aperio": "Aperio SVS",
    "dicom": "DICOM",
    "hamamatsu": "Hamamatsu",
    "leica": "Leica SCN",
    "mirax": "MIRAX",
    "philips": "Philips TIFF",
    "ventana": "Ventana BIF",
    "zeiss": "Zeiss CZI",
}
_VENDORS_SUFFIXES = (".ndpi", ".mrxs", ".scn", ".bif", ".svslide", ".vms", ".vmu", ".czi", ".avs")
_TILE = 512
# OpenSlide's own cache would be 32 MB a slide. It only has to hold tiles that ours straddle.
_CACHE = openslide.OpenSlideCache(24_000_000)
_SYSTEM_FAILURES = ("Couldn't open", "I/O error", "Input/output error")


def read(file: SlideFile) -> Source | None:
    if not isinstance(file.path, Path) and not _seems_a_vendors(file):
        return None
    path = file.require_local()
    vendor = openslide.OpenSlide.detect_format(path)
    if vendor is None and file.path.suffix.lower() == ".mrxs":
        raise SlideError(
            f"{file.name} is only the cover of a MIRAX slide: "
            f"its folder {file.path.stem}, with Slidedat.ini in it, must lie beside it."
        )
    if vendor in (None, "aperio", "generic-tiff"):  # Our own TIFF reader is faster.
        return None
    if vendor == "leica":
        _refuse_mixed_light(file)
    try:
        return read_with_openslide(file, vendor, path)
    except SlideError as error:
        if vendor == "zeiss":
            from napari_splice.slide.readers.zeiss import read_with_libczi

            return read_with_libczi(file)
        if vendor == "ventana" and "Bad direction" in str(error):
            raise SlideError(
                f"{file.name} is a BIF file of a Ventana DP 200 or DP 600, whose overlapping tiles "
                "cannot be joined here. Have the scanner save it as TIFF or DICOM."
            ) from error
        raise


def _refuse_mixed_light(file: SlideFile) -> None:
    """OpenSlide joins a Leica slide's brightfield scans, and leaves out any others."""
    collection = ElementTree.fromstring(open_tiff(file).pages.first.description).find(
        "{*}collection"
    )
    assert collection is not None
    lights = {
        image.findtext("{*}scanSettings/{*}illuminationSettings/{*}illuminationSource")
        for image in collection.findall("{*}image")
        for view in image.findall("{*}view")
        if any(view.get(side) != collection.get(side) for side in ("sizeX", "sizeY"))
    }
    if len(lights) > 1:
        raise mixed_light(file.name)


def _seems_a_vendors(file: SlideFile) -> bool:
    """For a file on a server, which OpenSlide cannot be asked about.

    Read as a plain TIFF or JPEG, it would be a preview, or tiles that are not stitched.
    """
    if file.path.suffix.lower() in _VENDORS_SUFFIXES:
        return True
    if file.read(0, 2) not in (b"II", b"MM"):
        return False
    page = open_tiff(file).pages.first
    known = page.is_ndpi or page.is_scn or page.is_bif or page.is_philips
    return known or page.software.startswith("MedScan") or "Huron" in page.tags.valueof("Make", "")


def read_with_openslide(
    file: SlideFile, vendor: str, path: Path, ycbcr: Collection[tuple[int, int]] = ()
) -> Source:
    """`path` is the file's, or a link. Images of the sizes `ycbcr` are mistaken for RGB."""
    format_name = _FORMATS.get(vendor, vendor.title())
    try:
        handle = _Handle(file, path, ycbcr)
    except openslide.OpenSlideError as error:
        raise SlideError(
            f"{file.name} is a damaged or unsupported kind of {format_name} slide ({error}). "
            "Copy it again with all its files, or export it as OME-TIFF."
        ) from error
    slide = handle.current()
    refuse_absurd_size(file.name, *slide.dimensions)
    properties = dict(slide.properties)
    if properties.get("zeiss.Information.Image.PixelType") == "Bgr48":
        # OpenSlide keeps the upper byte, which leaves a camera's 12 or 14 bits nearly black.
        raise SlideError(f"{file.name} has 16 bits a colour, which OpenSlide shows too dark.")
    levels = []
    for index, size in enumerate(slide.level_dimensions):
        tile = [_number(properties, f"level[{index}].tile-{side}") for side in ("width", "height")]
        # The file's own tiles, if handy, so that a damaged one spoils no neighbour.
        handy = [int(side) for side in tile if side and 128 <= side <= 1024]
        grid = Grid(*size, *(handy if len(handy) == 2 else (_TILE, _TILE)))
        stated = slide.level_downsamples[index]
        downsample = downsample_of(size, slide.dimensions, stated)
        levels.append(StoredLevel(grid, downsample, partial(handle.tile, index, grid, stated)))
    across, down = _number(properties, "mpp-x"), _number(properties, "mpp-y")
    bounds = [_number(properties, f"bounds-{side}") for side in Box._fields]
    # Where there is no label, the photograph of the whole glass slide shows it.
    label = next((name for name in ("label", "macro") if name in slide.associated_images), None)
    folder = file.require_local().with_suffix("")
    return Source(
        file,
        format_name,
        levels,
        spacing=(across, down or across) if across else None,
        objective=_number(properties, "objective-power"),
        bounds=None if None in bounds else Box(*(int(side or 0) for side in bounds)),
        brightfield=not _is_fluorescence(file, vendor, properties),
        profile=slide.color_profile.tobytes() if slide.color_profile else None,
        label=partial(handle.photograph, label) if label else None,
        signature=properties.get("openslide.quickhash-1", "").encode(),
        parts=[Stamp(path) for path in folder.glob("*.dat")] if vendor == "mirax" else [],
        release=handle.release,
    )


def _number(properties: Mapping[str, str], name: str) -> float | None:
    with suppress(KeyError, ValueError):
        return float(properties[f"openslide.{name}"])
    return None


def _is_fluorescence(file: SlideFile, vendor: str, properties: Mapping[str, str]) -> bool:
    if vendor == "hamamatsu" and file.read(0, 2) == b"II":
        return bool((open_tiff(file).pages.first.ndpi_tags or {}).get("Fluorescence"))
    return any(
        "fluorescence" in value.lower()
        for name, value in properties.items()
        if name == "mirax.GENERAL.SLIDE_TYPE" or "IlluminationTypeCodeSequence" in name
    )


class _Handle:
    """An OpenSlide handle that is replaced after an error, which leaves it useless.

    Closing a handle while another thread reads would crash, so one is only ever let go of:
    it closes itself when its last reader has finished.
    """

    def __init__(self, file: SlideFile, path: Path, ycbcr: Collection[tuple[int, int]]) -> None:
        self._file, self._path, self._ycbcr = file, path, ycbcr
        self._lock = threading.Lock()
        self._slide: openslide.OpenSlide | None = self._open()

    def _open(self) -> openslide.OpenSlide:
        slide = openslide.OpenSlide(self._path)
        slide.set_cache(_CACHE)
        return slide

    def _reopen(self) -> openslide.OpenSlide:
        self._file.require_unchanged()
        try:
            return self._open()
        except openslide.OpenSlideError as error:
            raise out_of_reach(self._file.path, error) from error

    def current(self) -> openslide.OpenSlide:
        with self._lock:
            if self._slide is None:
                self._slide = self._reopen()
            return self._slide

    def release(self) -> None:
        with self._lock:
            self._slide = None

    def tile(
        self, level: int, grid: Grid, downsample: float, column: int, row: int, shrink: int
    ) -> Pixels | None:
        cell = grid.cell(column, row)
        # OpenSlide divides by its exact factor; a nominal one lands between pixels, and blurs.
        request = (round(cell.x * downsample), round(cell.y * downsample)), level, cell[2:]
        ycbcr = grid[:2] in self._ycbcr
        try:
            return _on_glass(self.current().read_region(*request), ycbcr)
        except openslide.OpenSlideError:
            self.release()
        try:  # Another thread's tile may have been at fault, so try on a handle of our own.
            return _on_glass(self._reopen().read_region(*request), ycbcr)
        except openslide.OpenSlideError as error:
            if any(failure in str(error) for failure in _SYSTEM_FAILURES):
                raise out_of_reach(self._file.path, error) from error
            raise DamagedTile from error

    def photograph(self, name: str) -> Pixels:
        image = self._reopen().associated_images[name]
        return np.array((_from_ycbcr(image) if image.size in self._ycbcr else image).convert("RGB"))


def _from_ycbcr(image: Image.Image) -> Image.Image:
    *colours, alpha = image.split()
    return Image.merge("RGBA", [*Image.merge("YCbCr", colours).convert("RGB").split(), alpha])


def _on_glass(image: Image.Image, ycbcr: bool) -> Pixels | None:
    """RGBA pixels over white, or None if all are transparent."""
    least, most = image.getchannel("A").getextrema()
    if most == 0:
        return None
    if ycbcr:
        image = _from_ycbcr(image)
    if least != 255:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    data = image.tobytes("raw", "RGB")
    return np.frombuffer(data, np.uint8).reshape(image.height, image.width, 3)
