"""The paper's slide search: the median of minimum Hamming distances, exactly."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_splice.threads import thread_count

SHORTLIST = 100
_WORDS_A_THREAD = 1_000_000
_DISTANCES_A_BLOCK = 1_000_000


class BarcodeIndex:
    """The barcodes of many slides: slide `i` owns rows `offsets[i]:offsets[i + 1]`.

    Barcodes are rows of uint8. Several threads may search at once.
    """

    def __init__(self, barcodes: ArrayLike, offsets: ArrayLike) -> None:
        barcodes = _checked(barcodes)
        self._bytes = barcodes.shape[1]
        self._words = _words(barcodes)
        self._offsets = np.array(offsets, np.int64)
        # The compiled loop checks no bounds.
        if (
            self._offsets.ndim != 1
            or self._offsets[:1].tolist() != [0]
            or self._offsets[-1] != len(barcodes)
            or (np.diff(self._offsets) < 0).any()
        ):
            raise ValueError(f"Offsets must rise from 0 to the {len(barcodes)} barcodes.")
        self._empty = np.flatnonzero(np.diff(self._offsets) == 0)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    @property
    def digest(self) -> str:
        return hashlib.sha256(self._offsets.tobytes() + self._words.tobytes()).hexdigest()

    def subset(self, kept: NDArray[np.bool_]) -> "BarcodeIndex":
        """An index of some of the slides."""
        counts = np.diff(self._offsets)
        barcodes = self._words.view(np.uint8)[np.repeat(kept, counts), : self._bytes]
        return BarcodeIndex(barcodes, np.concatenate([[0], counts[kept].cumsum()]))

    def distances(self, query_barcodes: ArrayLike) -> NDArray[np.float64]:
        """For each slide, the median over the query's barcodes of the least Hamming distance.

        It may end in .5, is not symmetric, and is infinite for a slide without barcodes.
        """
        query = _checked(query_barcodes)
        out = np.zeros(len(self))
        if not len(query):
            raise ValueError("A query needs at least one barcode.")
        if not len(self._words):
            return out + np.inf
        if query.shape[1] != self._bytes:
            raise ValueError(f"Barcodes have {self._bytes} bytes here, not {query.shape[1]}.")
        threads = min(thread_count(), self._words.size // _WORDS_A_THREAD)
        search = partial(self._search, _words(query), out)
        if threads < 2:
            search((0, len(self)))
        else:
            # Threads of our own: numba's default pool aborts when two searches share it.
            cuts = np.linspace(0, len(self), 2 * threads + 1).astype(int)
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(search, pairwise(cuts)))
        out[self._empty] = np.inf
        return out

    def all_distances(self) -> Iterator[tuple[int, NDArray[np.float32]]]:
        """Every slide as a query: the first slide of a block, and its (query, slide) distances."""
        rows = max(1, _DISTANCES_A_BLOCK // max(1, len(self)))
        threads = thread_count()

        def fill(block: NDArray[np.float64], first: int, thread: int) -> None:
            for row in range(thread, len(block), threads):
                start, stop = self._offsets[first + row : first + row + 2]
                if start == stop:
                    block[row] = np.inf
                else:
                    self._search(self._words[start:stop], block[row], (0, len(self)))

        with ThreadPoolExecutor(threads) as pool:
            for first in range(0, len(self), rows):
                block = np.zeros((min(rows, len(self) - first), len(self)))
                list(pool.map(partial(fill, block, first), range(threads)))
                block[:, self._empty] = np.inf
                yield first, block.astype(np.float32)

    def _search(
        self, query: NDArray[np.uint32], out: NDArray[np.float64], slides: tuple[int, int]
    ) -> None:
        from napari_splice.search.kernel import LANES, median_of_minima

        patches, width = query.shape
        lanes = np.zeros((-(-patches // LANES), LANES, width), np.uint32)
        lanes.reshape(-1, width)[:patches] = query
        groups = lanes.transpose(0, 2, 1).copy()
        first, last = slides
        offsets = self._offsets[first : last + 1]
        median_of_minima(self._words, offsets, groups, patches, (0,) * width, out[first:last])


def shortlist(
    distances: NDArray[np.floating],
    eligible: NDArray[np.bool_] | None = None,
    size: int = SHORTLIST,
) -> NDArray[np.intp]:
    """The `size` nearest eligible slides, nearest first, the earlier of equals first."""
    usable = np.isfinite(distances)
    slides = np.flatnonzero(usable if eligible is None else usable & eligible)
    if 0 < size < len(slides):
        near = distances[slides]
        slides = slides[near <= np.partition(near, size - 1)[size - 1]]
    return slides[np.argsort(distances[slides], kind="stable")[:size]]


def hamming(query: NDArray[np.uint8], other: NDArray[np.uint8]) -> NDArray[np.int64]:
    """The (query, other) Hamming distances between two small sets of barcodes."""
    differences = _words(query)[:, None] ^ _words(other)
    return np.bitwise_count(differences).sum(axis=2, dtype=np.int64)


def _checked(barcodes: ArrayLike) -> NDArray[np.uint8]:
    rows = np.asarray(barcodes)
    if rows.ndim != 2 or rows.dtype != np.uint8:
        raise ValueError(f"Barcodes must be rows of uint8, not {rows.dtype} of shape {rows.shape}.")
    return rows


def _words(barcodes: NDArray[np.uint8]) -> NDArray[np.uint32]:
    if spare := -barcodes.shape[1] % 4:
        barcodes = np.pad(barcodes, ((0, 0), (0, spare)))
    words = np.require(np.ascontiguousarray(barcodes).view(np.uint32), requirements="A")
    # Read-only whatever came in, so that one compiled loop serves all.
    words.flags.writeable = False
    return words
