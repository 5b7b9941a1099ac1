"""What the zarr library asks of every store, so that ours need only say what a key holds."""

from collections.abc import AsyncIterator, Iterable

from zarr.abc.store import (
    ByteRequest,
    OffsetByteRequest,
    RangeByteRequest,
    Store,
    SuffixByteRequest,
)
from zarr.core.buffer import Buffer, BufferPrototype, default_buffer_prototype


class ReadOnlyStore(Store):
    supports_writes = False
    supports_deletes = False
    supports_listing = True

    def __eq__(self, other: object) -> bool:
        return other is self

    def listed(self) -> Iterable[str]:
        """The keys that a listing shows."""
        return ()

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return [await self.get(key, prototype, byte_range) for key, byte_range in key_ranges]

    async def exists(self, key: str) -> bool:
        return await self.get(key, default_buffer_prototype()) is not None

    async def set(self, key: str, value: Buffer) -> None:
        self._check_writable()

    async def delete(self, key: str) -> None:
        self._check_writable()

    async def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        for key in self.listed():
            if key.startswith(prefix):
                yield key

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        keys = [key.removeprefix(prefix).lstrip("/") async for key in self.list_prefix(prefix)]
        for name in dict.fromkeys(key.split("/")[0] for key in keys):
            yield name

    def list(self) -> AsyncIterator[str]:
        return self.list_prefix("")


def as_slice(request: ByteRequest | None) -> slice:
    match request:
        case RangeByteRequest(start, end):
            return slice(start, end)
        case OffsetByteRequest(offset):
            return slice(offset, None)
        case SuffixByteRequest(suffix):
            return slice(-suffix, None if suffix else 0)
    return slice(None)
