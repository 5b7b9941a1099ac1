"""The compiled loops of a region search, on the rows that `pack_tiles` writes."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from napari_splice.embedding.vectors import PART_BYTES

_PAIRS = PART_BYTES - 2
STEPS = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
"""Every float16 by its bits, as numba has no such type."""


@njit(cache=True, nogil=True, fastmath=True)
def dot_products(
    rows: NDArray[np.uint8],
    steps: NDArray[np.float32],
    high: NDArray[np.float32],
    low: NDArray[np.float32],
    out: NDArray[np.float32],
) -> None:
    """Of each row with a vector whose even and odd features are `high` and `low`, by part."""
    for row in range(len(rows)):
        total = np.float32(0)
        for part in range(len(high)):
            at, inner = part * PART_BYTES, np.float32(0)
            for pair in range(_PAIRS):
                byte = np.int32(rows[row, np.uintp(at + 2 + pair)])
                inner += (np.float32(np.int32(byte >> 4)) - np.float32(7.5)) * high[part, pair]
                inner += (np.float32(np.int32(byte & 15)) - np.float32(7.5)) * low[part, pair]
            total += inner * steps[rows[row, at] | np.uintp(rows[row, at + 1]) << np.uintp(8)]
        out[row] = total
