"""OME-Zarr 0.4 and 0.5, also as the series that bioformats2raw writes."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from napari_splice.errors import SlideError
from napari_splice.location import Url
from napari_splice.remote import Downloads
from napari_splice.slide.box import Grid
from napari_splice.slide.channels import Channels
from napari_splice.slide.file import SlideFile
from napari_splice.slide.folder import Folder
from napari_splice.slide.layout import side_by_side
from napari_splice.slide.limits import refuse_absurd_size, refuse_huge_piece, refuse_many_regions
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.regions import is_overview, is_photograph
from napari_splice.slide.source import (
    DamagedTile,
    Source,
    StoredLevel,
    downsample_of,
    spread_tiles,
)
from napari_splice.slide.suffixes import ZARR_DOCUMENTS

_MICRONS = {
    "nanometer": 1e-3,
    "micrometer": 1.0,
    "millimeter": 1e3,
    "centimeter": 1e4,
    "meter": 1e6,
}
_SERIES_NAMES = "OME/METADATA.ome.xml"
_SMALLEST_TILE = 256


class _Image(NamedTuple):
    prefix: str
    name: str
    attributes: dict[str, Any]


def read(file: SlideFile) -> Source | None:
    if file.name not in ZARR_DOCUMENTS:
        return None
    root, zarr_format = file.path.parent, 3 if file.name == "zarr.json" else 2
    file.name = root.name  # Messages speak of the slide.
    document = json.loads(file.read(0, file.size))
    folder = Folder(root, file)
    images = list(_images(file, folder, zarr_format, _attributes(document, zarr_format)))
    scans = [image for image in images if not is_photograph(image.name)]
    if not scans:
        raise SlideError(
            f"{file.name} is a Zarr folder, but holds no OME-Zarr image. "
            "Of a plate or a collection, open the folder of one image."
        )
    regions = [_region(file, folder, zarr_format, image) for image in scans]
    finest = min((min(region.spacing) for region in regions if region.spacing), default=0)
    regions = [r for r in regions if not (r.spacing and is_overview(min(r.spacing), finest))]
    source = side_by_side(regions)
    source.signature = b"".join(region.signature or b"" for region in regions)
    source.path = root
    return source


def _attributes(document: dict[str, Any], zarr_format: int) -> dict[str, Any]:
    attributes = document.get("attributes", {}) if zarr_format == 3 else document
    return attributes.get("ome", attributes)


def _images(
    file: SlideFile, folder: Folder, zarr_format: int, attributes: dict[str, Any]
) -> Iterator[_Image]:
    if "multiscales" in attributes:
        yield _Image("", "", attributes)
    elif "bioformats2raw.layout" in attributes and "plate" not in attributes:
        document = "zarr.json" if zarr_format == 3 else ".zattrs"
        folder.prefetch([_SERIES_NAMES, *(f"{number}/{document}" for number in range(4))])
        names = _series_names(folder)
        for number in count():
            if (data := folder.read(f"{number}/{document}")) is None:
                if number < len(names) and not all(map(is_photograph, names[number:])):
                    raise file.unreadable(f"its series {number} is missing")
                return
            refuse_many_regions(file.name, number + 1)
            own = _attributes(json.loads(data), zarr_format)
            name = own["multiscales"][0].get("name") or ""
            yield _Image(f"{number}/", names[number] if names[number:] else name, own)


def _series_names(folder: Folder) -> list[str]:
    with suppress(ElementTree.ParseError):
        ome = ElementTree.fromstring(folder.read(_SERIES_NAMES) or b"")
        return [image.get("Name", "") for image in ome.iterfind("{*}Image")]
    return []


def _region(file: SlideFile, folder: Folder, zarr_format: int, image: _Image) -> Source:
    from napari_splice.slide.readers.zarr_store import open_arrays

    scales = image.attributes["multiscales"][0]
    # Before 0.4 axes were bare names, and before 0.3 always these five.
    axes = [{"name": a} if isinstance(a, str) else a for a in scales.get("axes", "tczyx")]
    paths = [image.prefix + dataset["path"] for dataset in scales["datasets"]]
    planes = [_Plane(file, array, axes) for array in open_arrays(file, folder, paths, zarr_format)]
    finest, coarsest = planes[0], planes[-1]
    samples = [
        (plane, tile) for plane in (coarsest, finest) for tile in spread_tiles(plane.grid, 2)
    ]
    for plane, tile in samples:
        plane.prefetch([tile])
    signature = hashlib.sha256(ascii([plane.grid[:2] for plane in planes]).encode())
    for plane, tile in samples:
        with suppress(DamagedTile):
            signature.update(plane.samples(*tile).tobytes())
    channels = Channels(finest.channels, finest.dtype, coarsest.sample, _colours(image.attributes))

    def tile_of(plane: _Plane, column: int, row: int, shrink: int) -> Pixels | None:
        values = plane.samples(column, row)
        # A chunk that was never written is all zeros.
        return channels(values) if values.any() else None

    size = finest.grid.width, finest.grid.height
    levels = [
        StoredLevel(
            plane.grid,
            downsample_of((plane.grid.width, plane.grid.height), size),
            partial(tile_of, plane),
            prefetch=plane.prefetch,
        )
        for plane in planes
    ]
    return Source(
        file,
        "OME-Zarr",
        levels,
        spacing=_spacing(scales, axes, finest),
        brightfield=channels.brightfield,
        signature=signature.digest(),
        release=folder.release,
        other_bytes=folder.size,
    )


def _colours(attributes: dict[str, Any]) -> list[tuple[int, int, int]]:
    with suppress(KeyError, TypeError, ValueError):
        stated = [bytes.fromhex(one["color"]) for one in attributes["omero"]["channels"]]
        return [(red, green, blue) for red, green, blue in stated]
    return []


def _spacing(
    scales: dict[str, Any], axes: list[dict[str, Any]], plane: "_Plane"
) -> tuple[float, float] | None:
    steps = [
        *scales["datasets"][0].get("coordinateTransformations", ()),
        *scales.get("coordinateTransformations", ()),
    ]
    factors = [step["scale"] for step in steps if "scale" in step]
    if not factors or any(axes[axis].get("unit") not in _MICRONS for axis in (plane.x, plane.y)):
        return None
    across, down = (
        math.prod(factor[axis] for factor in factors) * _MICRONS[axes[axis]["unit"]]
        for axis in (plane.x, plane.y)
    )
    return across, down


class _Plane:
    """One level's channels, in the middle focal plane and at the first time."""

    def __init__(self, file: SlideFile, array: Any, axes: list[dict[str, Any]]) -> None:
        names = ["c" if axis.get("type") == "channel" else axis["name"].lower() for axis in axes]
        if len(names) != array.ndim or array.dtype.kind not in "uif":
            raise file.unreadable("its arrays do not fit its description")
        self._array, self._names = array, names
        self.x, self.y, self.dtype = names.index("x"), names.index("y"), array.dtype
        self.channels = array.shape[names.index("c")] if "c" in names else 1
        width, height = array.shape[self.x], array.shape[self.y]
        refuse_absurd_size(file.name, width, height)
        across, down = (
            chunk * -(-_SMALLEST_TILE // chunk)
            for chunk in (array.chunks[self.x], array.chunks[self.y])
        )
        refuse_huge_piece(file.name, math.prod(array.chunks), 1)
        refuse_huge_piece(file.name, across, down * max(1, self.channels // 3))
        self.grid = Grid(width, height, across, down)
        # zarr alone knows which bytes of a shard make a tile, so whole tiles are read ahead.
        self._ahead: Downloads[tuple[int, int]] | None = None
        if isinstance(file.path, Url):
            self._ahead = Downloads(None, lambda tiles: [self._decode(*tiles[0])])

    def prefetch(self, tiles: Iterable[tuple[int, int]]) -> None:
        if self._ahead is not None:
            self._ahead.start(tiles)

    def samples(self, column: int, row: int) -> NDArray[Any]:
        """(rows, columns, channels) as they are stored."""
        data = self._ahead.get([(column, row)])[0] if self._ahead else self._decode(column, row)
        if not data:
            raise DamagedTile
        cell = self.grid.cell(column, row)
        return np.frombuffer(data, self.dtype).reshape(cell.height, cell.width, self.channels)

    def sample(self) -> NDArray[Any]:
        """(pixels, channels) from all over the image."""
        found = [np.zeros((1, self.channels), self.dtype)]
        self.prefetch(tiles := spread_tiles(self.grid, 4))
        for tile in tiles:
            with suppress(DamagedTile):
                found.append(self.samples(*tile)[::3, ::3].reshape(-1, self.channels))
        return np.concatenate(found)

    def _decode(self, column: int, row: int) -> bytes:
        """Empty for a damaged tile."""
        cell = self.grid.cell(column, row)
        kept = {"y": slice(cell.y, cell.bottom), "x": slice(cell.x, cell.right), "c": slice(None)}
        choice = tuple(
            kept.get(name, length // 2 if name == "z" else 0)
            for name, length in zip(self._names, self._array.shape, strict=True)
        )
        try:
            values = self._array[choice]
        except (SlideError, MemoryError):
            raise
        except Exception:  # Each codec has errors of its own.
            return b""
        order = [name for name in self._names if name in kept]
        return values.transpose([order.index(name) for name in kept if name in order]).tobytes()
