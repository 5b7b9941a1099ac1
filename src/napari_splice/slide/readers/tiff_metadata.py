"""What the dialects of TIFF other than OME say of pixel size, objective and channels."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from tifffile import RESUNIT, TiffFile, TiffFrame, TiffPage

from napari_splice.slide.channels import Colour
from napari_splice.slide.source import Lossy

MICROMETRES = {
    **dict.fromkeys(("µm", "μm", "um", "micron", "microns", "\\u00B5m"), 1.0),
    **{"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "in": 25_400.0},
}
_RESOLUTION_UNITS: dict[int, float] = {
    RESUNIT.INCH: 25_400.0,
    RESUNIT.CENTIMETER: 1e4,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1.0,
}
_SVS_FIELD = r"(?i)(?:^|[|;\s]){}\s*=\s*([-+\d.,e]+)"


@dataclass(frozen=True)
class Metadata:
    """`fluorescence` is what the file says outright; `colours` are its channels', if it has any."""

    format: str
    spacing: tuple[float, float] | None
    objective: float | None = None
    fluorescence: bool = False
    colours: tuple[Colour | None, ...] = ()
    lossy: Lossy | None = None


def is_svs(tiff: TiffFile) -> bool:
    """Other makers write Aperio's layout and fields without Aperio's name."""
    first = tiff.pages.first
    fields = (re.search(_SVS_FIELD.format(name), first.description) for name in ("MPP", "AppMag"))
    return first.is_svs or (not tiff.is_ome and "|" in first.description and any(fields))


def metadata(tiff: TiffFile, channels: Sequence[TiffPage | TiffFrame]) -> Metadata:
    page = channels[0].keyframe
    assert page is not None
    if tiff.is_qpi:
        power = _find_number(r"<Objective>([\d.]+)", page.description)
        colours = tuple(_qpi_colour(channel.aspage().description) for channel in channels)
        return Metadata("QPTIFF", tagged_spacing(page), power, page.samplesperpixel == 1, colours)
    text = tiff.pages.first.description if is_svs(tiff) else page.description
    mpp, power = (_find_number(_SVS_FIELD.format(name), text) for name in ("MPP", "AppMag"))
    unit = MICROMETRES.get((tiff.imagej_metadata or {}).get("unit", ""))
    name = "Aperio SVS" if tiff.pages.first.is_svs else "SVS" if is_svs(tiff) else "TIFF"
    return Metadata(name, (mpp, mpp) if mpp else tagged_spacing(page, unit), power)


def tagged_spacing(page: TiffPage, unit: float | None = None) -> tuple[float, float] | None:
    unit = unit or _RESOLUTION_UNITS.get(page.resolutionunit)
    with suppress(ZeroDivisionError, TypeError, ValueError):
        across, down = page.resolution
        if unit and "XResolution" in page.tags:
            return unit / across, unit / (down if "YResolution" in page.tags else across)
    return None


def number(text: str | None) -> float | None:
    with suppress(ValueError):
        # Scanners write a decimal comma where their computer is set to.
        return float((text or "").rstrip(",").replace(",", "."))
    return None


def _find_number(pattern: str, text: str) -> float | None:
    match = re.search(pattern, text)
    return number(match[1]) if match else None


def _qpi_colour(description: str) -> Colour | None:
    match = re.search(r"<Color>(\d+),(\d+),(\d+)</Color>", description)
    return (int(match[1]), int(match[2]), int(match[3])) if match else None
