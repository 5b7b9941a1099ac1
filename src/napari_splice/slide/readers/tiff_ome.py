"""OME-TIFF: what its XML says of each image, and in which file and page each plane lies."""

import math
import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tifffile import TiffFile, TiffPage

from napari_splice.errors import SlideError
from napari_splice.slide.channels import Colour, colour_named
from napari_splice.slide.file import SlideFile
from napari_splice.slide.limits import refuse_many_regions
from napari_splice.slide.readers.tiff_images import Image, Plane, keyframe, open_tiff, with_subifds
from napari_splice.slide.readers.tiff_metadata import MICROMETRES, Metadata, number, tagged_spacing
from napari_splice.slide.regions import photograph_named
from napari_splice.slide.remote_file import open_file
from napari_splice.slide.source import Lossy

_LONGEST_COMPANION = 200_000_000
_MOST_CHANNELS = 1000


def ome_images(file: SlideFile, tiff: TiffFile) -> list[Image]:
    """The images of which `file` holds a plane; none if its XML does not say.

    An image that lies wholly in other files is a slide of its own.
    """
    try:
        root = ElementTree.fromstring(tiff.ome_metadata or "")
    except ElementTree.ParseError:
        return []
    files = _Files(file, tiff, root.get("UUID"))
    if (elsewhere := root.find("{*}BinaryOnly")) is not None:
        root = files.description(elsewhere.get("MetadataFile", ""))
    references = root.findall("{*}Image/{*}Pixels/{*}TiffData/{*}UUID")
    files.single = len({(each.text, each.get("FileName")) for each in references}) == 1
    elements = [
        element
        for element in root.findall("{*}Image")
        if any(map(files.is_own, element.findall("{*}Pixels/{*}TiffData")))
    ]
    refuse_many_regions(file.name, len(elements))
    images = []
    for element in elements:
        if planes := list(_planes(element, files)):
            facts = _metadata(root, element, keyframe(planes))
            # An image is often named after its file, whatever that is called.
            named = photograph_named(element.get("Name", "")) if len(elements) > 1 else None
            images.append(Image(with_subifds(planes), facts, named))
    return images


class _Files:
    """The files of one set. Only those in the same folder are opened, and only when needed."""

    def __init__(self, file: SlideFile, tiff: TiffFile, uuid: str | None) -> None:
        self.file, self._uuid = file, uuid
        self.single = False
        self._opened = {file.name: (file, tiff)}

    def is_own(self, data: Element) -> bool:
        named = data.find("{*}UUID")
        if named is None or self.single:
            return True
        return named.text == self._uuid if self._uuid else named.get("FileName") == self.file.name

    def plane(self, data: Element, offset: int) -> Plane:
        """One of the planes that a TiffData element lists."""
        named = data.find("{*}UUID")
        name = self.file.name if named is None or self.is_own(data) else named.get("FileName", "")
        if name not in self._opened:
            other = self._beside(name)
            self._opened[name] = other, open_tiff(other)
        file, tiff = self._opened[name]
        if named is not None and not self.is_own(data):
            uuid = re.search(r'<(?:\w+:)?OME\b[^>]*\bUUID="([^"]*)"', tiff.ome_metadata or "")
            if uuid and uuid[1] != named.text:  # Another slide's file of that name.
                raise self._lacking(name)
        index = int(data.get("IFD", 0)) + offset
        if not 0 <= index < len(tiff.pages):
            raise file.truncated()
        return Plane(file, tiff.pages[index].aspage())

    def description(self, name: str) -> Element:
        other = self._beside(name)
        try:
            if name.lower().endswith(".ome"):
                return ElementTree.fromstring(other.read(0, _LONGEST_COMPANION))
            return ElementTree.fromstring(open_tiff(other).ome_metadata or "")
        finally:
            other.close()

    def _beside(self, name: str) -> SlideFile:
        name = name.replace("\\", "/").rpartition("/")[2].rpartition(":")[2]
        try:
            return open_file(self.file.path.parent / name)
        except SlideError as error:
            raise self._lacking(name) from error

    def _lacking(self, name: str) -> SlideError:
        return SlideError(
            f"{self.file.name} is one part of an image that is spread over several files, and its "
            f"{name} is missing or unreadable. Put them all in one folder, under their first names."
        )


def _planes(image: Element, files: _Files) -> Iterator[Plane]:
    """The channels of the middle focal plane, at the first time."""
    pixels = image.find("{*}Pixels")
    assert pixels is not None
    sizes = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in "CZT"}
    own = next(filter(files.is_own, pixels.findall("{*}TiffData")))
    samples = files.plane(own, 0).page.aspage().samplesperpixel
    sizes["C"] = max(1, sizes["C"] // samples)
    order = pixels.get("DimensionOrder", "XYCZT")[2:]
    strides = {axis: math.prod(sizes[a] for a in order[: order.index(axis)]) for axis in "CZT"}
    for number_of_channel in range(1 if samples > 1 else min(sizes["C"], _MOST_CHANNELS)):
        wanted = number_of_channel * strides["C"] + sizes["Z"] // 2 * strides["Z"]
        for data in pixels.findall("{*}TiffData"):
            first = sum(int(data.get(f"First{axis}", 0)) * strides[axis] for axis in "CZT")
            count = int(data.get("PlaneCount", data.get("NumPlanes", "IFD" in data.attrib)))
            if first <= wanted < first + (count or math.inf):
                yield files.plane(data, wanted - first)
                break
        else:
            raise files.file.unreadable("its description lists fewer planes than it has channels")


def _metadata(root: Element, image: Element, page: TiffPage) -> Metadata:
    pixels = image.find("{*}Pixels")
    assert pixels is not None
    across, down = (
        (number(pixels.get(f"PhysicalSize{axis}")) or 0)
        * MICROMETRES.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
        for axis in "XY"
    )
    objectives = root.findall("{*}Instrument/{*}Objective")
    used = {settings.get("ID") for settings in image.findall("{*}ObjectiveSettings")}
    objectives = [each for each in objectives if each.get("ID") in used] or objectives
    powers = {number(objective.get("NominalMagnification")) for objective in objectives}
    channels = pixels.findall("{*}Channel")
    return Metadata(
        "OME-TIFF",
        (across, down or across) if across else tagged_spacing(page),
        powers.pop() if len(powers) == 1 else None,
        page.samplesperpixel == 1 and any(map(_is_fluorescent, channels)),
        tuple(map(_colour, channels)),
        Lossy.described(image.findtext("{*}Description", ""), (page.imagewidth, page.imagelength)),
    )


def _is_fluorescent(channel: Element) -> bool:
    name = channel.get("Name", "").lower()
    return (
        "fluorescence"
        in f"{channel.get('IlluminationType')}{channel.get('ContrastMethod')}".lower()
        or any(channel.get(key) for key in ("Fluor", "ExcitationWavelength", "EmissionWavelength"))
        or any(dye in name for dye in ("dapi", "hoechst", "fitc", "alexa", "opal"))
    )


def _colour(channel: Element) -> Colour | None:
    named = colour_named(channel.get("Name", ""))
    if named or (rgba := channel.get("Color")) is None:
        return named
    red, green, blue, _ = (int(rgba) % 2**32).to_bytes(4)
    return red, green, blue
