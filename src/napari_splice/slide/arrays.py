"""A pyramid's levels as dask arrays, over a read-only Zarr store."""

import asyncio
import json
import uuid
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import zarr
from numpy.typing import DTypeLike, NDArray
from zarr.abc.store import ByteRequest
from zarr.core.buffer import Buffer, BufferPrototype

from napari_splice.slide.box import Box
from napari_splice.slide.limits import refuse_huge_read
from napari_splice.slide.pyramid import BLOCK, Pyramid
from napari_splice.slide.read_only_store import ReadOnlyStore, as_slice
from napari_splice.slide.zarr_documents import array_document, group_document
from napari_splice.threads import POOL

_ONE_TASK = 8192**2  # Pixels; more than any screen shows.
_Reader = Callable[[Box], NDArray[Any]]


def dask_levels(pyramid: Pyramid, sizes: list[tuple[int, int]], name: str) -> list[da.Array]:
    """Level k as an array of `sizes[k]` (width, height), for the slide called `name`."""
    store = PyramidStore(pyramid, sizes)
    levels: list[da.Array] = []
    for index, size in enumerate(sizes):
        stored = zarr.open_array(store, path=str(index), mode="r", zarr_format=3)
        array = da.from_zarr(stored, name=_unique_name(), inline_array=True)
        levels.append(LevelArray.of(array, partial(pyramid.region, index), Box(0, 0, *size), name))
    return levels


class LevelArray(da.Array):
    """A box of a level. Any dask operation works; cutting out a smaller box is made quick.

    Dask would walk a graph of every chunk in the level for each view of the screen. Here a box is
    one read of the pyramid, and one too large for memory is refused.
    """

    _read: _Reader
    _box: Box
    _slide: str
    _pristine: str  # Assigning to a dask array renames it, and the shortcuts then no longer hold.

    @classmethod
    def of(cls, array: da.Array, read: _Reader, box: Box, slide: str) -> "LevelArray":
        self = cls(array.dask, array.name, array.chunks, meta=array._meta)
        self._read, self._box, self._slide, self._pristine = read, box, slide, array.name
        return self

    def __getitem__(self, index: Any) -> da.Array:
        box = self._box_of(index if isinstance(index, tuple) else (index,))
        if box is None:
            return super().__getitem__(index)
        if box.width * box.height > _ONE_TASK:
            array = super().__getitem__(index)
        else:
            name = _unique_name()
            graph = {(name, 0, 0, 0): (partial(self._read, box),)}
            array = da.Array(graph, name, ((box.height,), (box.width,), (3,)), meta=self._meta)
        return self.of(array, self._read, box, self._slide)

    def _box_of(self, index: tuple[Any, ...]) -> Box | None:
        plain = len(index) <= 3 and all(isinstance(part, slice) for part in index)
        if not plain or self.name != self._pristine:
            return None
        parts = (*index, *[slice(None)] * 3)
        rows, columns, colours = (
            range(n)[part] for n, part in zip(self.shape, parts, strict=False)
        )
        if not (rows and columns and rows.step == columns.step == 1 and colours == range(3)):
            return None
        return Box(self._box.x + columns.start, self._box.y + rows.start, len(columns), len(rows))

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None, **_: Any
    ) -> NDArray[Any]:
        return np.asarray(self.compute(), dtype)

    def compute(self, **options: Any) -> NDArray[Any]:
        refuse_huge_read(self._slide, self._box.width, self._box.height)
        if options or self.name != self._pristine:
            return super().compute(**options)
        return self._read(self._box)


def _unique_name() -> str:
    return f"slide-{uuid.uuid4().hex}"


class PyramidStore(ReadOnlyStore):
    """A Zarr 3 group whose array `k` is level k. Chunks are decoded when they are asked for."""

    def __init__(self, pyramid: Pyramid, sizes: list[tuple[int, int]]) -> None:
        super().__init__(read_only=True)
        self._pyramid = pyramid
        self._chunks = [
            (_whole_tiles(level.grid.tile_width), _whole_tiles(level.grid.tile_height))
            for level in pyramid.levels
        ]
        self._documents = {"zarr.json": group_document()}
        for index, (width, height) in enumerate(sizes):
            self._documents[f"{index}/zarr.json"] = array_document(
                [height, width, 3], [*self._chunks[index][::-1], 3], "uint8", pyramid.background
            )

    def listed(self) -> Iterable[str]:
        return self._documents

    def _chunk(self, key: str) -> tuple[int, Box] | None:
        match key.split("/"):
            case [level, "c", row, column, "0"] if f"{level}/zarr.json" in self._documents:
                width, height = self._chunks[int(level)]
                return int(level), Box(int(column) * width, int(row) * height, width, height)
        return None

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        if key in self._documents:
            document = json.dumps(self._documents[key]).encode()
            return prototype.buffer.from_bytes(document[as_slice(byte_range)])
        chunk = self._chunk(key)
        if chunk is None:
            return None
        pixels = await asyncio.wrap_future(POOL.submit(self._pyramid.region, *chunk))
        return prototype.buffer.from_array_like(pixels.reshape(-1)[as_slice(byte_range)])

    async def exists(self, key: str) -> bool:
        return key in self._documents or self._chunk(key) is not None


def _whole_tiles(tile: int) -> int:
    return tile * max(1, BLOCK // tile) if tile <= 2 * BLOCK else BLOCK
