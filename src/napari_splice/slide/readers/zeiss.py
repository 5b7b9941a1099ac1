"""Zeiss CZI that OpenSlide does not read, such as JPEG XR, through Zeiss's own libCZI."""

from functools import partial
from itertools import product
from typing import Any
from xml.etree import ElementTree

import numpy as np

from napari_splice.errors import SlideError
from napari_splice.extras import require_extra
from napari_splice.slide.box import Box, Grid
from napari_splice.slide.channels import Channels, Colour, Samples
from napari_splice.slide.file import SlideFile
from napari_splice.slide.limits import refuse_absurd_size
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.readers.tiff_metadata import number
from napari_splice.slide.source import DamagedTile, Source, StoredLevel

# A camera's frame is decoded whole for each tile that it touches, so tiles are about as large.
_TILE = 1024
_SAMPLED_SIDE = 256


def read_with_libczi(file: SlideFile) -> Source:
    """All scenes, where they lie on the glass."""
    require_extra("pylibCZIrw", "scanners", f"Reading {file.name}", SlideError)
    document = _Document(file)
    root = ElementTree.fromstring(document.reader.raw_metadata)
    described = root.findall("Metadata/Information/Image/Dimensions/Channels/Channel")
    lamps = " ".join(channel.findtext("ContrastMethod", "") for channel in described)
    channels = Channels(
        3 if document.colour else len(document.planes),
        document.dtype,
        document.sample,
        [] if document.colour else [_colour(channel.findtext("Color")) for channel in described],
        not document.colour and "fluorescence" in lamps.lower(),
    )

    def tile(grid: Grid, factor: int, column: int, row: int, shrink: int) -> Pixels:
        box = grid.cell(column, row).scaled(factor)
        return channels(document.read(box, factor, background=channels.brightfield))

    width, height = document.extent[2:]
    grids = {f: Grid(width // f, height // f, _TILE, _TILE) for f in document.factors}
    across, down = (
        number(root.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value"))
        for axis in "XY"
    )
    objective = "Metadata/Information/Instrument/Objectives/Objective/NominalMagnification"
    return Source(
        file,
        "Zeiss CZI",
        [StoredLevel(grid, (f, f), partial(tile, grid, f)) for f, grid in grids.items()],
        spacing=(1e6 * across, 1e6 * (down or across)) if across else None,
        objective=number(root.findtext(objective)),
        brightfield=channels.brightfield,
        signature=b"",  # Its header holds a GUID.
    )


def _colour(argb: str | None) -> Colour | None:
    if not argb:
        return None
    red, green, blue = bytes.fromhex(argb.strip()[-6:])
    return red, green, blue


class _Document:
    """Closes when it is let go of, since closing while another thread reads would crash."""

    def __init__(self, file: SlideFile) -> None:
        from pylibCZIrw.czi import CziReader

        self._file = file
        self.reader: Any = CziReader(str(file.require_local()))
        self.extent = Box(*self.reader.total_bounding_rectangle_no_pyramid)
        refuse_absurd_size(file.name, *self.extent[2:])
        kinds = self.reader.pixel_types
        self.colour = all(kind.startswith("Bgr") for kind in kinds.values())
        if len(set(kinds.values())) > 1:
            raise SlideError(
                f"{file.name} holds channels of different kinds, which cannot be shown as one "
                "slide. Export each as a file of its own."
            )
        depths = {"Bgr24": np.uint8, "Gray8": np.uint8, "Bgr48": np.uint16, "Gray16": np.uint16}
        self.dtype = depths.get(kinds[min(kinds)], np.float32)
        middle = sum(self.reader.total_bounding_box["Z"]) // 2
        self.planes = [{"C": c, "Z": middle} for c in sorted(kinds)[: 1 if self.colour else None]]
        self._scenes = [Box(*box) for box in self.reader.scenes_bounding_rectangle.values()]
        shrunk = {1}

        def note(index: int, block: Any) -> bool:
            shrunk.add(round(block.logicalRect.w / block.physicalSize.w))
            return True

        self.reader.enumerate_subblocks(note)
        self.factors = sorted(factor for factor in shrunk if 0 < factor <= min(self.extent[2:]))

    def read(self, box: Box, factor: int, background: bool) -> Samples:
        """A level-0 box, `factor` times smaller, and white or black where nothing was scanned."""
        place = self.extent.x + box.x, self.extent.y + box.y
        # libCZI rounds the size down, and a third is a little less than a third.
        spare = factor // 2 if factor & (factor - 1) else 0
        options = {"zoom": 1 / factor, "background_pixel": (float(background),) * 3}
        roi = *place, box.width + spare, box.height + spare
        try:
            planes = [self.reader.read(roi, plane, **options) for plane in self.planes]
        except RuntimeError as error:
            self._file.require_unchanged()
            raise DamagedTile from error
        return np.asarray(planes[0][..., ::-1] if self.colour else np.concatenate(planes, axis=2))

    def sample(self) -> Samples:
        factor, found = self.factors[-1], []
        scene = max(self._scenes or [self.extent], key=lambda box: box.width * box.height)
        side = max(factor, min(_SAMPLED_SIDE * factor, scene.width // 3, scene.height // 3))
        for across, down in product((1, 3, 5), repeat=2):
            x = scene.x - self.extent.x + scene.width * across // 6 - side // 2
            y = scene.y - self.extent.y + scene.height * down // 6 - side // 2
            samples = self.read(Box(x, y, side, side), factor, background=False)
            found.append(samples.reshape(-1, samples.shape[2]))
        return np.concatenate(found)
