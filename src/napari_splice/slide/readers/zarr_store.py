"""A slide's folder as a read-only store for the zarr library."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import zarr
from zarr.abc.store import ByteRequest
from zarr.core.buffer import Buffer, BufferPrototype

from napari_splice.errors import SlideError
from napari_splice.remote.requesting import CONNECTIONS
from napari_splice.slide.file import SlideFile
from napari_splice.slide.folder import Folder
from napari_splice.slide.read_only_store import ReadOnlyStore, as_slice

_READERS = ThreadPoolExecutor(CONNECTIONS, thread_name_prefix="zarr")


def open_arrays(
    file: SlideFile, folder: Folder, paths: list[str], zarr_format: Any
) -> list["zarr.Array[Any]"]:
    document = "zarr.json" if zarr_format == 3 else ".zarray"
    folder.prefetch(f"{path}/{document}" for path in paths)
    for path in paths:
        if (data := folder.read(f"{path}/{document}")) is None:
            raise file.unreadable(f"its level {path} is missing")
        described = json.dumps(json.loads(data)).lower()
        if "pickle" in described:
            raise SlideError(
                f"{file.name} holds pickled data, which could run code. It is not read."
            )
        if "imagecodecs_" in described:
            from imagecodecs.numcodecs import register_codecs

            register_codecs(verbose=False)
    store = _FolderStore(folder)
    return [zarr.open_array(store, path=path, mode="r", zarr_format=zarr_format) for path in paths]


class _FolderStore(ReadOnlyStore):
    def __init__(self, folder: Folder) -> None:
        super().__init__(read_only=True)
        self._folder = folder

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        if key.endswith(".zattrs"):  # An array's own attributes are of no use here.
            return None
        part = as_slice(byte_range)
        span = None if byte_range is None else (part.start, part.stop)
        data = await asyncio.wrap_future(_READERS.submit(self._folder.read, key, span))
        return None if data is None else prototype.buffer.from_bytes(data)
