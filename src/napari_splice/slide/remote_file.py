"""Opening a file that may be on a server, where it is read in ranges."""

import hashlib
from collections.abc import Iterable, Iterator

from napari_splice.location import Location, Url
from napari_splice.remote import Downloads, fetch
from napari_splice.slide.file import LocalFile, SlideFile, changed_meanwhile, reaching

# Small blocks waste little around scattered tiles; neighbouring ones share a request.
_BLOCK = 8192
_BLOCKS_A_REQUEST = 48
_BLOCKS_SKIPPED = 2  # A gap up to this long costs less than another request.
_AHEAD = 65_536


def open_file(location: Location) -> SlideFile:
    if isinstance(location, Url):
        return RemoteFile(location)
    with reaching(location):
        return LocalFile(location)


class RemoteFile(SlideFile):
    """Every reply is checked to be of the version that was opened."""

    path: Url

    def __init__(self, url: Url) -> None:
        first = fetch(url, (0, _AHEAD))
        super().__init__(url, first.size, first.version)
        start = hashlib.sha256(first.data[:_AHEAD]).digest()
        version = (str(url), self.size, first.version, start) if first.version else None
        self._blocks: Downloads[int] = Downloads(version, self._fetch, _runs)
        self._blocks.keep(dict(enumerate(_in_blocks(first.data))))
        # The directory of a zip file is at its end, and so are those of a TIFF's small levels.
        self.prefetch([(self.size - 4 * _AHEAD, 4 * _AHEAD)])

    def _read(self, offset: int, count: int) -> bytes:
        data = b"".join(self._blocks.get(self._covering(offset, count)))
        return data[offset % _BLOCK :][:count]

    def read_ahead(self, offset: int, count: int) -> bytes:
        if self._blocks.lacking(self._covering(offset, count)):
            # In a TIFF file, a long table of offsets is followed by one of lengths.
            self.prefetch([(offset, count + max(_AHEAD, min(count, 16 * _AHEAD)))])
        return self.read(offset, count)

    def prefetch(self, spans: Iterable[tuple[int, int]]) -> None:
        if not self.closed:
            self._blocks.start(block for span in spans for block in self._covering(*span))

    def require_present(self) -> None:
        self._fetch([0])

    def close(self) -> None:
        super().close()
        self._blocks.cancel()

    def _covering(self, offset: int, count: int) -> range:
        end = min(offset + count, self.size)
        return range(max(offset, 0) // _BLOCK, -(-end // _BLOCK) if end > offset else 0)

    def _fetch(self, blocks: list[int]) -> list[bytes]:
        span = blocks[0] * _BLOCK, min(self.size, (blocks[-1] + 1) * _BLOCK)
        reply = fetch(self.path, span)
        if (reply.size, reply.version) != (self.size, self.changed):
            raise changed_meanwhile(self.name)
        found = _in_blocks(reply.cut(span))
        return [found[block - blocks[0]] for block in blocks]


def _in_blocks(data: bytes) -> list[bytes]:
    return [data[start : start + _BLOCK] for start in range(0, len(data), _BLOCK)]


def _runs(blocks: list[int]) -> Iterator[list[int]]:
    run: list[int] = []
    for block in sorted(blocks):
        if run and (block - run[-1] > _BLOCKS_SKIPPED + 1 or block - run[0] >= _BLOCKS_A_REQUEST):
            yield run
            run = []
        run.append(block)
    if run:
        yield run
