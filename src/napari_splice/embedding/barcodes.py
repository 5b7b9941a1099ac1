"""MinMax barcodes."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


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
