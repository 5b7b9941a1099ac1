"""A DICOM slide on a DICOMweb server, whose frames are asked for by number."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import imagecodecs
import numpy as np
from pydicom import Dataset

from napari_splice.errors import SlideError
from napari_splice.location import Url
from napari_splice.remote import Downloads
from napari_splice.remote.dicom_web import DicomWeb
from napari_splice.slide.box import Grid
from napari_splice.slide.file import SlideFile
from napari_splice.slide.layout import side_by_side
from napari_splice.slide.limits import refuse_absurd_size, refuse_huge_piece
from napari_splice.slide.pixels import Pixels, to_rgb
from napari_splice.slide.readers.codestreams import (
    decode_jpeg,
    from_ycbcr,
    jpeg_2000_decodes_as_stored,
)
from napari_splice.slide.readers.dicom_regions import flavour, matrix_size, pyramids
from napari_splice.slide.source import DamagedTile, Source, StoredLevel, downsample_of

_WHOLE_SLIDE_CLASS = "1.2.840.10008.5.1.4.1.1.77.1.6"
_FRAMES_A_REQUEST = 8
# Tags that are read from the JSON itself. A Dataset of every frame's place would take seconds.
_EACH_FRAME, _PLACE, _COLUMN, _ROW, _DEPTH = (
    "52009230",
    "0048021A",
    "0048021E",
    "0048021F",
    "0040074A",
)
_OPTICAL_PATHS, _PROFILE, _CONCATENATION_OFFSET = "00480105", "00282000", "00209228"

_Json = dict[str, Any]
_Frame = tuple[str, int]
"""An instance's UID, and a frame's number in it."""


class Series(SlideFile):
    """Stands for a slide's file. The server gives no file's bytes, so its content is the UID."""

    path: Url

    def __init__(self, url: Url) -> None:
        self.server = DicomWeb(url)
        if self.server.series is None:
            raise SlideError(f"{url} names no single slide. Add /series/ and the series' UID.")
        self.instances = self.server.instances()
        self._uid = self.server.series.encode()
        self.frames: Downloads[_Frame] = Downloads(str(url), self._fetch, _batches)
        super().__init__(url, len(self._uid), len(self.instances))

    def _read(self, offset: int, count: int) -> bytes:
        return self._uid[offset : offset + count]

    def _fetch(self, frames: list[_Frame]) -> list[bytes]:
        return self.server.frames(frames[0][0], [number for _, number in frames])

    def close(self) -> None:
        super().close()
        self.frames.cancel()


def read(file: SlideFile) -> Source | None:
    if not isinstance(file, Series):
        return None
    described = [(_dataset(instance), instance) for instance in file.instances]
    described = [pair for pair in described if pair[0].get("SOPClassUID") == _WHOLE_SLIDE_CLASS]

    def plane(dataset: Dataset) -> _Plane:
        """A large level may be split among the instances of a concatenation."""
        whole = dataset.get("ConcatenationUID")
        parts = [
            pair
            for pair in described
            if pair[0] is dataset or (whole and pair[0].get("ConcatenationUID") == whole)
        ]
        return _Plane(file, parts)

    found = pyramids([dataset for dataset, _ in described])
    if not found:
        raise SlideError(
            f"{file.path} is not a whole-slide image: it may be a radiology image or a report."
        )
    source = side_by_side([_region(file, list(map(plane, levels))) for levels in found])
    source.other_bytes = lambda: None
    photographs = {flavour(dataset): dataset for dataset, _ in described}
    if label := photographs.get("LABEL") or photographs.get("OVERVIEW"):
        source.label = lambda: plane(label).whole()
    return source


def _dataset(instance: _Json) -> Dataset:
    with warnings.catch_warnings(action="ignore"):  # pydicom warns of every value that is too long.
        wanted = {tag: value for tag, value in instance.items() if tag != _EACH_FRAME}
        return Dataset.from_json(wanted, lambda *_: b"")


def _region(file: Series, planes: list["_Plane"]) -> Source:
    planes = sorted({p.grid.width: p for p in planes}.values(), key=lambda p: -p.grid.width)
    finest = planes[0]
    size = finest.grid.width, finest.grid.height
    levels = [
        StoredLevel(
            plane.grid,
            downsample_of((plane.grid.width, plane.grid.height), size),
            plane.tile,
            prefetch=plane.prefetch,
        )
        for plane in planes
    ]
    optics = (finest.dataset.get("OpticalPathSequence") or [Dataset()])[0]
    return Source(
        file,
        "DICOM",
        levels,
        spacing=_spacing(finest.dataset),
        objective=float(optics.get("ObjectiveLensPower") or 0) or None,
        brightfield="fluorescence" not in str(optics.get("IlluminationTypeCodeSequence")).lower(),
        signature=b"",
        profile=optics.get("ICCProfile") or finest.profile(),
    )


def _spacing(dataset: Dataset) -> tuple[float, float] | None:
    try:
        down, across = (
            dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].PixelSpacing
        )
    except (AttributeError, IndexError, TypeError, ValueError):
        return None
    return 1000 * float(across), 1000 * float(down)


def _batches(frames: list[_Frame]) -> Iterator[list[_Frame]]:
    for instance in dict.fromkeys(uid for uid, _ in frames):
        own = sorted(frame for frame in frames if frame[0] == instance)
        for start in range(0, len(own), _FRAMES_A_REQUEST):
            yield own[start : start + _FRAMES_A_REQUEST]


def _first(item: _Json, tag: str, default: Any = None) -> Any:
    return (item.get(tag, {}).get("Value") or [default])[0]


def _is_jpeg_ls(data: bytes) -> bool:
    """It starts as JPEG does, but has a frame marker of its own and no quantisation tables."""
    header = data.partition(b"\xff\xda")[0]
    return b"\xff\xf7" in header and b"\xff\xdb" not in header


class _Plane:
    """One level's middle focal plane."""

    def __init__(self, file: Series, parts: list[tuple[Dataset, _Json]]) -> None:
        self._file = file
        self._parts = sorted(parts, key=lambda part: _first(part[1], _CONCATENATION_OFFSET, 0))
        self.dataset = dataset = self._parts[0][0]
        size = matrix_size(dataset)
        self.grid = Grid(*size, dataset.Columns, dataset.Rows)
        refuse_absurd_size(file.name, *size)
        refuse_huge_piece(file.name, dataset.Columns, dataset.Rows)
        if dataset.BitsAllocated != 8 or (dataset.get("NumberOfOpticalPaths") or 1) > 1:
            raise SlideError(
                f"{file.path} has several channels or more than 8 bits, and only ordinary colour "
                "slides are read from a DICOMweb server. Export it as OME-TIFF."
            )
        if dataset.get("DimensionOrganizationType") == "TILED_FULL":
            tiles = self.grid.columns * self.grid.rows
            self._start = (dataset.get("TotalPixelMatrixFocalPlanes") or 1) // 2 * tiles
            self._places = None
            if sum(int(part.NumberOfFrames) for part, _ in self._parts) < self._start + tiles:
                raise file.unreadable("the server lacks some of its frames")
        else:
            self._places = self._stated_places()

    def _stated_places(self) -> dict[tuple[int, int], _Frame]:
        by_depth: dict[float, dict[tuple[int, int], _Frame]] = {}
        for dataset, instance in self._parts:
            each = instance.get(_EACH_FRAME, {}).get("Value", ())
            for number, place in enumerate((_first(groups, _PLACE, {}) for groups in each), 1):
                column, x = divmod(_first(place, _COLUMN, 1) - 1, self.grid.tile_width)
                row, y = divmod(_first(place, _ROW, 1) - 1, self.grid.tile_height)
                if x or y:
                    raise self._file.unreadable("its frames do not lie on a grid")
                frames = by_depth.setdefault(float(_first(place, _DEPTH, 0)), {})
                frames[column, row] = str(dataset.SOPInstanceUID), number
        if not by_depth and self.grid.columns * self.grid.rows > 1:
            raise self._file.unreadable("the server does not say where its frames lie")
        planes = [by_depth[depth] for depth in sorted(by_depth)]
        if len(planes) > (self.dataset.get("TotalPixelMatrixFocalPlanes") or 1):
            # The depths follow the section's focus, and are not those of a stack.
            return {tile: frame for plane in planes for tile, frame in plane.items()}
        return (
            planes[len(planes) // 2] if planes else {(0, 0): (str(self.dataset.SOPInstanceUID), 1)}
        )

    def _frame(self, column: int, row: int) -> _Frame | None:
        if self._places is not None:
            return self._places.get((column, row))
        index = self._start + row * self.grid.columns + column
        for dataset, _ in self._parts:
            if index < dataset.NumberOfFrames:
                break
            index -= int(dataset.NumberOfFrames)
        return str(dataset.SOPInstanceUID), index + 1

    def prefetch(self, tiles: Iterable[tuple[int, int]]) -> None:
        self._file.frames.start(filter(None, (self._frame(*tile) for tile in tiles)))

    def tile(self, column: int, row: int, shrink: int = 1) -> Pixels | None:
        if (frame := self._frame(column, row)) is None:
            return None
        (data,) = self._file.frames.get([frame])
        try:
            return to_rgb(np.atleast_3d(self._decode(data)), alpha=False)
        except Exception as error:  # Each codec has errors of its own.
            raise DamagedTile from error

    def _decode(self, data: bytes) -> Pixels:
        """The server does not say reliably how it has coded a frame, but the frame does."""
        dataset, colours = self.dataset, self.dataset.PhotometricInterpretation
        rows, columns, depth = dataset.Rows, dataset.Columns, dataset.SamplesPerPixel
        if len(data) - rows * columns * depth in (0, 1):  # Lengths are padded to even.
            samples = np.frombuffer(data, np.uint8, rows * columns * depth)
            if dataset.get("PlanarConfiguration"):
                samples = samples.reshape(depth, -1).T
            samples = samples.reshape(rows, columns, depth)
        elif imagecodecs.jpeg2k_check(data):
            samples = imagecodecs.jpeg2k_decode(data)
            if not jpeg_2000_decodes_as_stored(data):
                return samples
        elif imagecodecs.jpegxl_check(data):
            return imagecodecs.jpegxl_decode(data)
        elif _is_jpeg_ls(data):
            samples = imagecodecs.jpegls_decode(data)
        else:
            return decode_jpeg(data, colours == "RGB")
        return from_ycbcr(samples) if colours.startswith("YBR") else samples

    def whole(self) -> Pixels:
        """Of a photograph, which is one frame."""
        pixels = self.tile(0, 0)
        assert pixels is not None
        return pixels[: self.grid.height, : self.grid.width].copy()

    def profile(self) -> bytes | None:
        """A colour profile that was too large to come with the description."""
        optics = _first(self._parts[0][1], _OPTICAL_PATHS, {})
        address = optics.get(_PROFILE, {}).get("BulkDataURI")
        return self._file.server.bulk(address) if address else None
