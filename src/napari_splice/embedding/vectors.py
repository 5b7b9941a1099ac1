"""The forms that vectors take: directions, barcodes, and four bits a number for storage."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

PART_FEATURES = 64
PART_BYTES = 2 + PART_FEATURES // 2
# The step that gives a normal variable the least error in sixteen levels.
_STEP = 0.335
_LEVELS_BY_BYTE = (
    (np.stack(np.divmod(np.arange(256), 16), axis=1) - 7.5).astype("f4").view("u8")[:, 0]
)


def unit(vectors: NDArray[np.floating]) -> NDArray[np.float32]:
    """Each row at length 1; a row of zeros stays as it is."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def minmax_barcodes(vectors: ArrayLike) -> NDArray[np.uint8]:
    """(N, D) features to rows of D − 1 bits, in `np.packbits` order.

    Bit `i` says whether feature `i + 1` is below feature `i`.
    """
    features = np.asarray(vectors)
    if features.ndim != 2 or features.shape[1] < 2:
        raise ValueError(f"Vectors must be rows of two or more numbers, not {features.shape}.")
    if not np.isfinite(features).all():
        raise ValueError("Vectors must be finite.")
    return np.packbits(features[:, 1:] < features[:, :-1], axis=1)


def pack_tiles(tile_vectors: NDArray[np.floating], vector: NDArray[np.floating]) -> bytes:
    """For each tile and 64 features: a float16 step, then 64 half bytes."""
    rest = tile_vectors.astype(np.float32) - vector
    rest = np.pad(rest, ((0, 0), (0, -len(vector) % PART_FEATURES))).reshape(-1, PART_FEATURES)
    spread = np.maximum(_STEP * np.sqrt(np.square(rest).mean(axis=1)), np.abs(rest).max(axis=1) / 9)
    steps = spread.astype("<f2")[:, None]
    levels = np.floor(rest / np.where(steps > 0, steps, 1) + 8).clip(0, 15).astype(np.uint8)
    return np.hstack([steps.view(np.uint8), levels[:, ::2] << 4 | levels[:, 1::2]]).tobytes()


def pack_rows(vectors: NDArray[np.floating]) -> NDArray[np.uint8]:
    """As `pack_tiles` around the origin, with a row for each vector."""
    packed = pack_tiles(vectors, np.zeros(vectors.shape[1], np.float32))
    return np.frombuffer(packed, np.uint8).reshape(len(vectors), -1)


def unpack_tiles(
    packed: bytes | NDArray[np.uint8], vector: NDArray[np.floating]
) -> NDArray[np.float32]:
    """The (tiles, features) vectors that were packed, to about a tenth of their spread."""
    across = -(-len(vector) // PART_FEATURES)
    rows = np.frombuffer(packed, np.uint8) if isinstance(packed, bytes) else packed
    parts = rows.reshape(-1, across, PART_BYTES)
    rest = _LEVELS_BY_BYTE.take(parts[..., 2:], mode="wrap").view(np.float32)
    rest *= parts[..., :2].copy().view("<f2").astype(np.float32)
    tiles = rest.reshape(-1, across * PART_FEATURES)[:, : len(vector)]
    if vector.any():
        tiles += vector.astype(np.float32)
    return tiles
