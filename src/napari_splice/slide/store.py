"""A pyramid as a read-only Zarr store."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable

from zarr.abc.store import (
    ByteRequest,
    OffsetByteRequest,
    RangeByteRequest,
    Store,
    SuffixByteRequest,
)
from zarr.core.buffer import Buffer, BufferPrototype

from napari_splice.slide.box import Box
from napari_splice.slide.pyramid import BLOCK, Pyramid
from napari_splice.slide.zarr_documents import array_document, group_document
from napari_splice.threads import POOL


class PyramidStore(Store):
    """A Zarr 3 group whose array `k` is level k. Chunks are decoded when they are asked for."""

    supports_writes = False
    supports_deletes = False
    supports_listing = True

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

    def __eq__(self, other: object) -> bool:
        return other is self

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
            return prototype.buffer.from_bytes(document[_span(byte_range)])
        chunk = self._chunk(key)
        if chunk is None:
            return None
        pixels = await asyncio.wrap_future(POOL.submit(self._pyramid.region, *chunk))
        return prototype.buffer.from_array_like(pixels.reshape(-1)[_span(byte_range)])

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return [await self.get(key, prototype, byte_range) for key, byte_range in key_ranges]

    async def exists(self, key: str) -> bool:
        return key in self._documents or self._chunk(key) is not None

    async def set(self, key: str, value: Buffer) -> None:
        self._check_writable()

    async def delete(self, key: str) -> None:
        self._check_writable()

    async def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        for key in self._documents:
            if key.startswith(prefix):
                yield key

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        keys = [key.removeprefix(prefix).lstrip("/") async for key in self.list_prefix(prefix)]
        for name in dict.fromkeys(key.split("/")[0] for key in keys):
            yield name

    def list(self) -> AsyncIterator[str]:
        return self.list_prefix("")


def _span(request: ByteRequest | None) -> slice:
    match request:
        case RangeByteRequest(start, end):
            return slice(start, end)
        case OffsetByteRequest(offset):
            return slice(offset, None)
        case SuffixByteRequest(suffix):
            return slice(-suffix, None if suffix else 0)
    return slice(None)


def _whole_tiles(tile: int) -> int:
    return tile * max(1, BLOCK // tile) if tile <= 2 * BLOCK else BLOCK
