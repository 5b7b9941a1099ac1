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
from napari_splice.slide.vaez.header import CODED, GLASS, KEY, VERSION, Header, level_grids
from napari_splice.slide.zarr_documents import array_document, group_document

_LARGEST_HEADER = 50_000_000
_LARGEST_WEIGHTS = 200_000_000
_LARGEST_TILE = 4_000_000
_LOCAL_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of two fields that follow.


class Writer:
    def __init__(self, packed: ZipFile) -> None:
        self._packed = packed

    def write_header(self, header: Header) -> None:
        self._describe("", group_document(header.to_attributes()))

    def write_weights(self, weights: bytes) -> None:
        self._write_array("weights", np.frombuffer(weights, np.uint8))

    def write_level(self, level: int, grid: Grid, tiles: Iterable[bytes]) -> NDArray[np.uint32]:
        """Take a level's tiles in row order, and return the length of each."""
        index = np.empty((grid.rows * grid.columns, 2), "<u4")
        with self._packed.open(ZipInfo(f"{level}/tiles/c/0"), "w", force_zip64=True) as member:
            for entry, tile in zip(index, tiles, strict=True):
                entry[:] = member.write(tile), zlib.crc32(tile)
        total = int(index[:, 0].sum())
        self._describe(f"{level}/", group_document())
        self._describe(f"{level}/tiles/", array_document([total], [total], "uint8"))
        self._write_array(f"{level}/index", index.reshape(grid.rows, grid.columns, 2))
        return index[:, 0]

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
        self.header = self._read_header(packed)
        refuse_absurd_size(file.name, *self.header.size)
        self.grids = level_grids(self.header.size)
        member = packed.getinfo("weights/c/0")
        self._weights, self._weights_checksum = self._place(member, _LARGEST_WEIGHTS), member.CRC
        self._indices, self._starts = [], []
        for level, grid in enumerate(self.grids):
            member = packed.getinfo(f"{level}/index/c/0/0/0")
            self._place(member, 8 * grid.rows * grid.columns)
            index = np.frombuffer(packed.read(member), "<u4").reshape(grid.rows, grid.columns, 2)
            start, size = self._place(packed.getinfo(f"{level}/tiles/c/0"), file.size)
            lengths = index[..., 0].astype(np.int64)
            if lengths.sum() != size or lengths.max() > _LARGEST_TILE:
                raise ValueError("its tiles do not fit their index")
            self._indices.append(index)
            self._starts.append(start + lengths.cumsum().reshape(lengths.shape) - lengths)

    def weights(self) -> bytes:
        return mend_one_bit(self.file.read(*self._weights), self._weights_checksum)

    def prefetch(self, level: int, tiles: Iterable[tuple[int, int]]) -> None:
        starts, index = self._starts[level], self._indices[level]
        self.file.prefetch((starts.item(y, x), index.item(y, x, 0)) for x, y in tiles)

    def tile(self, level: int, column: int, row: int) -> tuple[bytes, bytes]:
        """A tile's kind, and the rest of its bytes."""
        length, checksum = self._indices[level][row, column].tolist()
        coded = self.file.read(self._starts[level].item(row, column), length)
        if zlib.crc32(coded) != checksum or coded[:1] not in (GLASS, CODED):
            raise DamagedTile
        return coded[:1], coded[1:]

    def _read_header(self, packed: ZipFile) -> Header:
        with packed.open("zarr.json") as member:
            attributes = json.loads(member.read(_LARGEST_HEADER)).get("attributes", {})
        if KEY not in attributes:
            raise SlideError(f"{self.file.name} is a Zarr archive, but no compressed slide.")
        refuse_newer(attributes[KEY]["version"], VERSION, self.file.name, SlideError)
        return Header.parse(attributes[KEY])

    def _place(self, member: ZipInfo, most: int) -> tuple[int, int]:
        """Where a member's bytes start in the file, and their number."""
        if member.compress_type != ZIP_STORED:
            raise SlideError(
                f"{self.file.name} has been zipped anew. Use the file as it was written, or zip "
                "its parts without compression."
            )
        if member.file_size > most:
            raise ValueError(f"{member.filename} is too large")
        fields = _LOCAL_HEADER.unpack(self.file.read(member.header_offset, _LOCAL_HEADER.size))
        return member.header_offset + _LOCAL_HEADER.size + sum(fields), member.file_size
