"""The forms that vectors take: directions, barcodes, and four bits a number for storage."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_GROUP = 64
# The step that gives a normal variable the least error in sixteen levels.
_STEP = 0.335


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
    rest = np.pad(rest, ((0, 0), (0, -len(vector) % _GROUP))).reshape(-1, _GROUP)
    spread = np.maximum(_STEP * np.sqrt(np.square(rest).mean(axis=1)), np.abs(rest).max(axis=1) / 9)
    steps = spread.astype("<f2")[:, None]
    levels = np.floor(rest / np.where(steps > 0, steps, 1) + 8).clip(0, 15).astype(np.uint8)
    return np.hstack([steps.view(np.uint8), levels[:, ::2] << 4 | levels[:, 1::2]]).tobytes()


def unpack_tiles(packed: bytes, vector: NDArray[np.floating]) -> NDArray[np.float32]:
    """The (tiles, features) vectors that were packed, to about a tenth of their spread."""
    groups = np.frombuffer(packed, np.uint8).reshape(-1, 2 + _GROUP // 2)
    steps = groups[:, :2].copy().view("<f2").astype(np.float32)
    levels = np.stack([groups[:, 2:] >> 4, groups[:, 2:] & 15], axis=2).reshape(-1, _GROUP)
    rest = (levels - np.float32(7.5)) * steps
    padded = len(vector) + -len(vector) % _GROUP
    return rest.reshape(-1, padded)[:, : len(vector)] + vector.astype(np.float32)
