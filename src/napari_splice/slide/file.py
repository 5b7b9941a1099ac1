"""A slide's file, which may vanish or change while it is open."""

import errno
import hashlib
import stat
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from io import BufferedReader, FileIO, RawIOBase
from pathlib import Path
from typing import IO, Any

import imagecodecs
import numpy as np

from napari_splice.cache import DiskCache
from napari_splice.errors import SlideError
from napari_splice.location import Location, Url
from napari_splice.slide.pixels import Pixels

DISK_CACHE = DiskCache("levels-1", 4_000_000_000)
_READING = 2  # Raised whenever a file is read as other pixels than before.
_HASHED_WHOLE = 16_000_000
_HASHED_AT_ONCE = 2**20
_SAMPLES, _SAMPLE_BYTES = 64, 32_768


@contextmanager
def reaching(path: Path) -> Iterator[None]:
    """Turn a failure to get at a path that the user named into a sentence."""
    try:
        yield
    except FileNotFoundError:
        raise SlideError(f"{path} does not exist. Check the name and the drive.") from None
    except OSError as error:
        raise SlideError(f"Cannot open {path}: {error.strerror or error}.") from error


def out_of_reach(path: Location, cause: object) -> SlideError:
    return SlideError(
        f"{path} can no longer be read ({cause}). "
        "Check that it has not been moved and that its drive is connected."
    )


def changed_meanwhile(name: str) -> SlideError:
    return SlideError(f"{name} has changed since it was opened. Open it again.")


class Stamp:
    """A file's size and time of change when it was opened."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SlideError(f"{path} is not an ordinary file.")
        self.size, self.changed = status.st_size, status.st_mtime_ns

    def require_unchanged(self) -> None:
        try:
            status = self.path.stat()
        except OSError as error:
            raise out_of_reach(self.path, error.strerror) from error
        if (status.st_size, status.st_mtime_ns) != (self.size, self.changed):
            raise changed_meanwhile(self.name)


class SlideFile(ABC):
    """Bytes of a file here or on a server, for any thread. `changed` tells its versions apart."""

    def __init__(self, path: Location, size: int, changed: object) -> None:
        self.path, self.name, self.size, self.changed = path, path.name, size, changed
        self.closed = False

    def read(self, offset: int, count: int) -> bytes:
        """`count` bytes, or fewer if the file ends before."""
        self.require_open()
        count = min(count, self.size - offset)
        return self._read(offset, count) if count > 0 else b""

    @abstractmethod
    def _read(self, offset: int, count: int) -> bytes: ...

    def read_ahead(self, offset: int, count: int) -> bytes:
        """As `read`, for a parser that will soon want what follows."""
        return self.read(offset, count)

    def prefetch(self, spans: Iterable[tuple[int, int]]) -> None:  # noqa: B027
        """Start to download these (offset, count), which are about to be read."""

    def stream(self) -> IO[bytes]:
        """A file object for a parser. It need not be closed."""
        return BufferedReader(_Stream(self), 8192)  # Python 3.14 would take 128 kB.

    def require_local(self) -> Path:
        """The path, for a library that can read nothing else."""
        if isinstance(self.path, Url):
            raise SlideError(
                f"{self.name} is in a format that cannot be streamed. Download it first, "
                "or have it exported as SVS, OME-TIFF or OME-Zarr."
            )
        return self.path

    @cached_property
    def digest(self) -> bytes:
        """A hash of a small file whole, or of a large one's size and evenly spread samples."""
        digest = hashlib.sha256(self.size.to_bytes(8))
        for span in self.samples:
            digest.update(self.read(*span))
        return digest.digest()

    @property
    def samples(self) -> list[tuple[int, int]]:
        """The (offset, count) that `digest` reads."""
        if self.size <= _HASHED_WHOLE:
            return [(0, self.size)]
        last = self.size - _SAMPLE_BYTES
        return [(last * sample // (_SAMPLES - 1), _SAMPLE_BYTES) for sample in range(_SAMPLES)]

    @cached_property
    def whole_digest(self) -> bytes:
        """A hash of every byte. A large file's is kept in the disk cache."""
        if self.size <= _HASHED_WHOLE:
            return self.digest
        digest = hashlib.sha256()
        kept = DISK_CACHE.load_bytes(self._key("sha256"))
        if len(kept) == digest.digest_size:
            return kept
        for offset in range(0, self.size, _HASHED_AT_ONCE):
            self.prefetch([(offset, 8 * _HASHED_AT_ONCE)])
            digest.update(self.read(offset, _HASHED_AT_ONCE))
        self.require_unchanged()
        DISK_CACHE.save_bytes(self._key("sha256"), digest.digest())
        return digest.digest()

    def has_block(self, name: str) -> bool:
        return DISK_CACHE.has(self._key(name))

    def load_block(self, name: str, width: int, height: int) -> Pixels | None:
        """What `save_block` was given, or None if it is absent or damaged."""
        packed = DISK_CACHE.load_bytes(self._key(name))
        block = np.empty((height, width, 3), np.uint8)
        try:
            size = len(imagecodecs.zstd_decode(packed, out=block.reshape(-1).data))
        except (RuntimeError, ValueError):
            return None
        return block if size == block.nbytes else None

    def save_block(self, name: str, block: Pixels) -> bool:
        """Keep pixels that were slow to make in the disk cache, and say whether that worked."""
        packed = imagecodecs.zstd_encode(block.tobytes(), level=-1)
        return DISK_CACHE.save_bytes(self._key(name), packed)

    def _key(self, name: str) -> object:
        # Place and time tell apart files, and versions of one, that agree in every sample.
        place = self.path.signed if isinstance(self.path, Url) else str(self.path)
        return self.digest, place, self.changed, name, _READING

    def require_open(self) -> None:
        if self.closed:
            raise SlideError(f"{self.name} has been closed. Open it again.")

    def require_unchanged(self) -> None:
        """Raise SlideError if the file is known to be gone, or to be another."""
        self.require_open()

    def require_present(self) -> None:
        """As `require_unchanged`, but a server is asked."""
        self.require_unchanged()

    def unreadable(self, cause: object) -> SlideError:
        cause = str(cause).rstrip(".")
        return SlideError(
            f"{self.name} is damaged or incomplete ({cause}). Copy or export it again."
        )

    def truncated(self) -> SlideError:
        return self.unreadable("the file is cut short")

    def close(self) -> None:
        self.closed = True


class LocalFile(SlideFile):
    """After a failure the next read tries a new handle."""

    path: Path

    def __init__(self, path: Path) -> None:
        self._stamp = Stamp(path)
        super().__init__(path, self._stamp.size, self._stamp.changed)
        self._lock = threading.Lock()
        self._handle: FileIO | None = FileIO(path)

    def __del__(self) -> None:
        if hasattr(self, "_handle"):
            self._drop_handle()

    def _read(self, offset: int, count: int) -> bytes:
        with self._lock:
            self.require_open()
            try:
                if self._handle is None:
                    self._handle = FileIO(self.path)
                self._handle.seek(offset)
                data = self._handle.read(count)
                while len(data) < count and (more := self._handle.read(count - len(data))):
                    data += more
            except OSError as error:
                self._drop_handle()
                raise out_of_reach(self.path, error.strerror or error) from error
        if len(data) < count:
            self.require_unchanged()
            raise out_of_reach(self.path, "it ends early")
        return data

    def require_unchanged(self) -> None:
        super().require_unchanged()
        self._stamp.require_unchanged()

    def close(self) -> None:
        with self._lock:
            self.closed = True
            self._drop_handle()

    def _drop_handle(self) -> None:
        handle, self._handle = self._handle, None
        if handle is not None:
            with suppress(OSError):
                handle.close()


class _Stream(RawIOBase):
    def __init__(self, file: SlideFile) -> None:
        self.name = file.name
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "it points before its start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._file.read_ahead(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
