"""The zip file. Each array is one uncompressed chunk, so a tile is read straight from its place."""

import json
import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

from napari_splice.errors import SlideError, refuse_newer
from napari_splice.slide.box import Grid
from napari_splice.slide.file import SlideFile
from napari_splice.slide.limits import refuse_absurd_size
from napari_splice.slide.source import DamagedTile
from napari_splice.slide.vaez.header import KEY, KINDS, VERSION, Header, level_grid
from napari_splice.slide.vaez.model import LARGEST
from napari_splice.slide.zarr_documents import array_document, group_document

_LARGEST_HEADER = 50_000_000
_LARGEST_TILE = 4_000_000
_LOCAL_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of two fields that follow.


class Writer:
    """All that opening needs goes at the end, where a server gives it in one piece."""

    def __init__(self, packed: ZipFile) -> None:
        self._packed = packed
        self._indices: list[NDArray[np.uint32]] = []

    def write_weights(self, weights: bytes) -> None:
        self._write_array("weights", np.frombuffer(weights, np.uint8))

    def write_level(self, grid: Grid, tiles: Iterable[bytes]) -> NDArray[np.uint32]:
        """Take the next level's tiles in row order, and return the length of each."""
        index = np.empty((grid.rows * grid.columns, 2), "<u4")
        name = f"{len(self._indices)}/tiles/c/0"
        with self._packed.open(ZipInfo(name), "w", force_zip64=True) as member:
            for entry, tile in zip(index, tiles, strict=True):
                entry[:] = member.write(tile), zlib.crc32(tile)
        self._indices.append(index.reshape(grid.rows, grid.columns, 2))
        return index[:, 0]

    def finish(self, header: Header) -> None:
        for level, index in enumerate(self._indices):
            total = int(index[..., 0].sum())
            self._describe(f"{level}/", group_document())
            self._describe(f"{level}/tiles/", array_document([total], [total], "uint8"))
            self._write_array(f"{level}/index", index)
        self._describe("", group_document(header.to_attributes()))

    def _write_array(self, name: str, array: NDArray[Any]) -> None:
        self._describe(f"{name}/", array_document(array.shape, array.shape, array.dtype.name))
        self._packed.writestr(ZipInfo(f"{name}/c{'/0' * array.ndim}"), array.tobytes())

    def _describe(self, folder: str, document: dict[str, Any]) -> None:
        self._packed.writestr(ZipInfo(f"{folder}zarr.json"), json.dumps(document))


@contextmanager
def creating(path: Path) -> Iterator[Writer]:
    with path.open("wb") as file:
        with ZipFile(file, "w") as packed:
            yield Writer(packed)
        file.flush()
        os.fsync(file.fileno())  # The original may be deleted next.


def is_intact(path: Path) -> bool:
    """Whether every member still has its checksum."""
    with ZipFile(path) as packed:
        return packed.testzip() is None


def read_header(path: Path) -> Header:
    """Of a file that is known to open."""
    with ZipFile(path) as packed:
        return _read_header(packed, path.name)


def _read_header(packed: ZipFile, name: str) -> Header:
    with packed.open("zarr.json") as member:
        attributes = json.loads(member.read(_LARGEST_HEADER)).get("attributes", {})
    if KEY not in attributes:
        raise SlideError(f"{name} is a Zarr archive, but no compressed slide.")
    refuse_newer(attributes[KEY]["version"], VERSION, name, SlideError)
    return Header.parse(attributes[KEY])


def mend_one_bit(data: bytes, checksum: int) -> bytes:
    """`data` as it was when its CRC-32 was taken, if one bit has flipped since; else as it is."""
    if not (difference := zlib.crc32(data) ^ checksum):
        return data
    # A CRC is linear, so the difference is the CRC of the error alone. Undo that byte by byte.
    steps = [zlib.crc32(bytes([byte])) ^ zlib.crc32(b"\0") for byte in range(256)]
    undo = {step >> 24: (step << 8 & 0xFFFFFFFF) | byte for byte, step in enumerate(steps)}
    for place in reversed(range(len(data))):
        difference = (difference << 8 & 0xFFFFFFFF) ^ undo[difference >> 24]
        if difference < 256 and difference.bit_count() == 1:
            return data[:place] + bytes([data[place] ^ difference]) + data[place + 1 :]
    return data


class Reader:
    """Thread-safe. Opening raises any error of a parser if the file is damaged."""

    def __init__(self, file: SlideFile, packed: ZipFile) -> None:
        self.file = file
        self.header = _read_header(packed, file.name)
        refuse_absurd_size(file.name, *self.header.size)
        self.grids = [level_grid(self.header.size, down) for down in self.header.downsamples]
        self._weights = self._member(packed, "weights/c/0", LARGEST)
        self._indices, self._tiles, self._offsets = [], [], []
        self._starts: dict[str, int] = {}
        for level, grid in enumerate(self.grids):
            member = self._member(packed, f"{level}/index/c/0/0/0", 8 * grid.rows * grid.columns)
            index = np.frombuffer(packed.read(member), "<u4").reshape(grid.rows, grid.columns, 2)
            tiles = self._member(packed, f"{level}/tiles/c/0", file.size)
            lengths = index[..., 0].astype(np.int64)
            if lengths.sum() != tiles.file_size or lengths.max() > _LARGEST_TILE:
                raise ValueError("its tiles do not fit their index")
            self._indices.append(index)
            self._tiles.append(tiles)
            self._offsets.append(lengths.cumsum().reshape(lengths.shape) - lengths)

    def weights(self) -> bytes:
        member = self._weights
        return mend_one_bit(self.file.read(self._start(member), member.file_size), member.CRC)

    def tile(self, level: int, column: int, row: int) -> tuple[bytes, bytes]:
        """A tile's kind, and the rest of its bytes."""
        coded = self.file.read(*self._span(level, column, row))
        checksum = self._indices[level].item(row, column, 1)
        if zlib.crc32(coded) != checksum or coded[:1] not in KINDS:
            raise DamagedTile
        return coded[:1], coded[1:]

    def prefetch(self, level: int, tiles: Iterable[tuple[int, int]]) -> None:
        self.file.prefetch(self._span(level, column, row) for column, row in tiles)

    def _span(self, level: int, column: int, row: int) -> tuple[int, int]:
        start = self._start(self._tiles[level]) + self._offsets[level].item(row, column)
        return start, self._indices[level].item(row, column, 0)

    def _member(self, packed: ZipFile, name: str, most: int) -> ZipInfo:
        member = packed.getinfo(name)
        if member.compress_type != ZIP_STORED:
            raise SlideError(
                f"{self.file.name} has been zipped anew. Use the file as it was written, or zip "
                "its parts without compression."
            )
        last = self.file.size - _LOCAL_HEADER.size
        if member.file_size > most or not 0 <= member.header_offset <= last:
            raise ValueError(f"{name} does not fit")
        return member

    def _start(self, member: ZipInfo) -> int:
        """Where a member's bytes start. It is read late, since each may cost a request."""
        if member.filename not in self._starts:
            fields = _LOCAL_HEADER.unpack(self.file.read(member.header_offset, _LOCAL_HEADER.size))
            self._starts[member.filename] = member.header_offset + _LOCAL_HEADER.size + sum(fields)
        return self._starts[member.filename]
