"""What the dialects of TIFF say of pixel size, objective and channels."""

import re
from contextlib import suppress
from dataclasses import dataclass
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile, TiffPage, TiffPageSeries

from napari_splice.slide.source import Lossy

Colour = tuple[int, int, int]

_MICROMETRES = {
    **dict.fromkeys(("µm", "μm", "um", "micron", "microns", "\\u00B5m"), 1.0),
    **{"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "in": 25_400.0},
}
_RESOLUTION_UNITS: dict[int, float] = {
    RESUNIT.INCH: 25_400.0,
    RESUNIT.CENTIMETER: 1e4,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1.0,
}


@dataclass(frozen=True)
class Metadata:
    """`fluorescence` is what the file says outright; `colours` are its channels', if it has any."""

    format: str
    spacing: tuple[float, float] | None
    objective: float | None = None
    fluorescence: bool = False
    colours: tuple[Colour | None, ...] = ()
    lossy: Lossy | None = None


def metadata(tiff: TiffFile, series: TiffPageSeries) -> Metadata:
    page = series.keyframe
    if series.kind == "ome":
        return _ome(tiff, series)
    if tiff.is_svs:
        mpp = _find_number(r"\|\s*MPP\s*=\s*([^|;]+)", page.description)
        power = _find_number(r"\|\s*AppMag\s*=\s*([^|;]+)", page.description)
        return Metadata("Aperio SVS", (mpp, mpp) if mpp else _from_tags(page), power)
    if tiff.is_qpi:
        texts = [channel.aspage().description for channel in series.pages if channel is not None]
        power = _find_number(r"<Objective>([\d.]+)", page.description)
        colours = tuple(_qpi_colour(text) for text in texts)
        return Metadata("QPTIFF", _from_tags(page), power, page.samplesperpixel == 1, colours)
    unit = (tiff.imagej_metadata or {}).get("unit", "")
    return Metadata("TIFF", _from_tags(page, _MICROMETRES.get(unit)))


def _from_tags(page: TiffPage, unit: float | None = None) -> tuple[float, float] | None:
    unit = unit or _RESOLUTION_UNITS.get(page.resolutionunit)
    with suppress(ZeroDivisionError, TypeError, ValueError):
        across, down = page.resolution
        if unit and "XResolution" in page.tags:
            return unit / across, unit / down
    return None


def _find_number(pattern: str, text: str) -> float | None:
    match = re.search(pattern, text)
    return _number(match[1]) if match else None


def _number(text: str | None) -> float | None:
    with suppress(ValueError):
        # Scanners write a decimal comma where their computer is set to.
        return float((text or "").replace(",", "."))
    return None


def _qpi_colour(description: str) -> Colour | None:
    match = re.search(r"<Color>(\d+),(\d+),(\d+)</Color>", description)
    return (int(match[1]), int(match[2]), int(match[3])) if match else None


def _ome(tiff: TiffFile, series: TiffPageSeries) -> Metadata:
    root = ElementTree.fromstring(tiff.ome_metadata or "")
    page = series.keyframe
    size = str(page.imagewidth), str(page.imagelength)
    images = root.findall("{*}Image/{*}Pixels")
    image = next((i for i in images if (i.get("SizeX"), i.get("SizeY")) == size), images[0])
    across, down = (
        (_number(image.get(f"PhysicalSize{axis}")) or 0)
        * _MICROMETRES.get(image.get(f"PhysicalSize{axis}Unit", "µm"), 0)
        for axis in "XY"
    )
    objectives = root.findall("{*}Instrument/{*}Objective")
    powers = {_number(objective.get("NominalMagnification")) for objective in objectives}
    channels = image.findall("{*}Channel")
    description = root.findtext("{*}Image/{*}Description", "")
    return Metadata(
        "OME-TIFF",
        (across, down or across) if across else _from_tags(page),
        powers.pop() if len(powers) == 1 else None,
        page.samplesperpixel == 1 and any(map(_is_fluorescent, channels)),
        tuple(_ome_colour(channel.get("Color")) for channel in channels),
        Lossy.described(description, (page.imagewidth, page.imagelength)),
    )


def _is_fluorescent(channel: ElementTree.Element) -> bool:
    name = channel.get("Name", "").lower()
    return (
        "fluorescence"
        in f"{channel.get('IlluminationType')}{channel.get('ContrastMethod')}".lower()
        or any(channel.get(key) for key in ("Fluor", "ExcitationWavelength", "EmissionWavelength"))
        or any(dye in name for dye in ("dapi", "hoechst", "fitc", "alexa", "opal"))
    )


def _ome_colour(rgba: str | None) -> Colour | None:
    if rgba is None:
        return None
    red, green, blue, _ = (int(rgba) % 2**32).to_bytes(4)
    return red, green, blue
