"""Blocks of pixels that were slow to make, kept in the user's cache folder."""

import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path

import imagecodecs
import numpy as np

from napari_splice.errors import OutputError
from napari_splice.files import cache_folder, writing
from napari_splice.slide.pixels import Pixels

CAPACITY = 4_000_000_000
_FOLDER = "levels-1"  # The number is the format's version.


class DiskCache:
    """One slide's blocks. Past `CAPACITY` bytes, the slides least recently used lose theirs."""

    def __init__(self, key: str) -> None:
        self.folder = cache_folder(_FOLDER) / key
        self._room = 0  # Bytes that may be written before the whole cache is measured again.
        self._lock = threading.Lock()
        with suppress(OSError):
            os.utime(self.folder)

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def get(self, name: str, width: int, height: int) -> Pixels | None:
        """The block, or None if it is absent or spoilt."""
        block = np.empty((height, width, 3), np.uint8)
        try:
            size = len(imagecodecs.zstd_decode(self.load(name), out=block.reshape(-1).data))
        except (RuntimeError, ValueError):
            return None
        return block if size == block.nbytes else None

    def put(self, name: str, block: Pixels) -> bool:
        """Store a block, and say whether that worked."""
        return self.save(name, imagecodecs.zstd_encode(block.tobytes(), level=-1))

    def load(self, name: str) -> bytes:
        """The bytes saved under a name, or none."""
        try:
            return (self.folder / name).read_bytes()
        except OSError:
            return b""

    def save(self, name: str, packed: bytes | bytearray) -> bool:
        """Store bytes, and say whether that worked."""
        with self._lock:
            if self._room < len(packed):
                self._room = self._make_room(CAPACITY // 20)
            if self._room < len(packed):
                return False
            self._room -= len(packed)
        try:
            with writing(self.folder / name, overwrite=True) as partial:
                partial.write_bytes(packed)
        except OutputError:
            return False
        return True

    def _make_room(self, wanted: int) -> int:
        """Delete other slides' blocks until `wanted` bytes are free; return how many are."""
        slides = sorted(_age_and_size(folder) for folder in self.folder.parent.glob("*"))
        free = CAPACITY - sum(size for _, size, _ in slides)
        for _, size, folder in slides:
            if free < wanted and folder != self.folder:
                shutil.rmtree(folder, ignore_errors=True)
                free += size
        return min(free, wanted)


def _age_and_size(folder: Path) -> tuple[float, int, Path]:
    used, size = 0.0, 0
    with suppress(OSError), os.scandir(folder) as entries:
        used = folder.stat().st_mtime
        for entry in entries:
            with suppress(OSError):  # Another process may be renaming or deleting it.
                size += entry.stat().st_size
    return used, size, folder
