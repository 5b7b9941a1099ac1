"""Deep Zoom: NAME.dzi, beside a folder NAME_files with a file for each tile of each 2× level."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import simplejpeg
from PIL import Image

from napari_splice.errors import SlideError
from napari_splice.remote import Unavailable
from napari_splice.slide.box import Box, Grid
from napari_splice.slide.file import SlideFile
from napari_splice.slide.folder import Folder
from napari_splice.slide.limits import refuse_absurd_size
from napari_splice.slide.pixels import Pixels, to_rgb
from napari_splice.slide.source import DamagedTile, Source, StoredLevel, spread_tiles
from napari_splice.slide.suffixes import DEEP_ZOOM_TILES

_PROPERTIES = "vips-properties.xml"
_LARGEST_DESCRIPTION = 50_000_000
_LARGEST_TILE = 8192
_BLANK = 24  # Grey levels between the darkest and the brightest pixel of bare glass.


def read(file: SlideFile) -> Source | None:
    if file.path.suffix.lower() != ".dzi":
        return None
    image = ElementTree.fromstring(file.read(0, _LARGEST_DESCRIPTION))
    if (size := image.find("{*}Size")) is None:
        raise file.unreadable("it describes no single image")
    width, height = int(size.attrib["Width"]), int(size.attrib["Height"])
    refuse_absurd_size(file.name, width, height)
    side, overlap = int(image.attrib["TileSize"]), int(image.get("Overlap", 0))
    if not (
        0 <= overlap < side and 16 <= side <= _LARGEST_TILE and image.attrib["Format"].isalnum()
    ):
        raise file.unreadable("its tiles cannot be as it describes them")
    folder = Folder(file.path.parent / (file.path.stem + DEEP_ZOOM_TILES), file)
    tiles = _Tiles(folder, Grid(width, height, side, side), overlap, image.attrib["Format"])
    sample = tiles.sample()
    folder.prefetch([*sample, _PROPERTIES])
    found = [folder.read(name) or b"" for name in sample]
    if not any(found):
        raise SlideError(
            f"{file.name} only describes a Deep Zoom slide: its folder of tiles, "
            f"{file.path.stem}{DEEP_ZOOM_TILES}, must lie beside it."
        )
    spacing, objective = _scale(folder)
    return Source(
        file,
        "Deep Zoom",
        [
            StoredLevel(
                grid, (2.0**k,) * 2, partial(tiles.tile, k), prefetch=partial(tiles.prefetch, k)
            )
            for k, grid in enumerate(tiles.grids)
        ],
        spacing=spacing,
        objective=objective,
        signature=b"".join(hashlib.sha256(data).digest() for data in found),
        release=folder.release,
        other_bytes=folder.size,
    )


def _scale(folder: Folder) -> tuple[tuple[float, float] | None, float | None]:
    """Deep Zoom has no pixel size, but libvips, which writes most of it, notes the scanner's."""
    with suppress(Unavailable, ElementTree.ParseError, ValueError, KeyError, ZeroDivisionError):
        stated = {
            entry.findtext("{*}name"): entry.findtext("{*}value") or ""
            for entry in ElementTree.fromstring(folder.read(_PROPERTIES) or b"").iterfind(
                ".//{*}property"
            )
        }
        level = stated.get("slide-level", "0")
        down = float(stated.get(f"openslide.level[{level}].downsample", 1))
        power = float(stated.get("openslide.objective-power", 0)) / down or None
        if "openslide.mpp-x" in stated:
            across, along = (float(stated[f"openslide.mpp-{axis}"]) * down for axis in "xy")
        else:
            across, along = (1000 / float(stated[f"{axis}res"]) for axis in "xy")
        return (across, along), power
    return None, None


class _Tiles:
    """Levels are counted from the finest, as ours are, but Deep Zoom's folders from one pixel."""

    def __init__(self, folder: Folder, finest: Grid, overlap: int, suffix: str) -> None:
        self._folder, self._overlap, self._suffix = folder, overlap, suffix
        self._finest_number = (max(finest.width, finest.height) - 1).bit_length()
        self.grids = [finest]
        while (last := self.grids[-1]).columns * last.rows > 1:
            self.grids.append(last._replace(width=-(-last.width // 2), height=-(-last.height // 2)))

    def sample(self) -> list[str]:
        """The tiles that tell this slide from others: all of it from afar, and some close up."""
        far = next(k for k, grid in enumerate(self.grids) if grid.columns * grid.rows <= 6)
        return [
            self._name(level, *tile)
            for level in (far, 0)
            for tile in spread_tiles(self.grids[level], 6 if level else 3)
        ]

    def _name(self, level: int, column: int, row: int) -> str:
        return f"{self._finest_number - level}/{column}_{row}.{self._suffix}"

    def prefetch(self, level: int, tiles: Iterable[tuple[int, int]]) -> None:
        self._folder.prefetch(self._name(level, *tile) for tile in tiles)

    def tile(self, level: int, column: int, row: int, shrink: int = 1) -> Pixels | None:
        data = self._folder.read(self._name(level, column, row))
        if data is None:
            if self._is_blank(level, column, row):
                return None
            raise DamagedTile
        try:
            pixels = _decode(data, self.grids[0].tile_width + 2 * self._overlap)
        except Exception as error:  # Each codec has errors of its own.
            raise DamagedTile from error
        return pixels[self._overlap * (row > 0) :, self._overlap * (column > 0) :]

    def _is_blank(self, level: int, column: int, row: int) -> bool:
        """Writers leave out bare glass, but a copy may lack tissue. The next level shows which."""
        if level + 1 == len(self.grids):
            return False
        coarser = self.tile(level + 1, column // 2, row // 2)
        if coarser is None:
            return True
        half = self.grids[0].tile_width // 2
        part = coarser[Box(column % 2 * half, row % 2 * half, half, half).within(Box(0, 0, 0, 0))]
        return part.size == 0 or bool(np.ptp(part, axis=(0, 1)).max() <= _BLANK)


def _decode(data: bytes, most: int) -> Pixels:
    if simplejpeg.is_jpeg(data):
        if max(simplejpeg.decode_jpeg_header(data)[:2]) > most:
            raise ValueError("The tile is too large.")
        return simplejpeg.decode_jpeg(data)
    with Image.open(BytesIO(data), formats=("PNG", "WEBP")) as image:
        if max(image.size) > most:
            raise ValueError("The tile is too large.")
        return to_rgb(np.asarray(image.convert("RGBA")), alpha=True)
