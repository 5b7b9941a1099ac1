"""Pixels for codec tests that need no data folder."""

from functools import cache

import numpy as np
import skimage.data


@cache
def _sample():
    return skimage.data.immunohistochemistry()


def tissue(height=512, width=512):
    """Real tissue, mirrored to any size."""
    rows, columns = (max(0, side - 512) for side in (height, width))
    return np.pad(_sample(), [(0, rows), (0, columns), (0, 0)], "symmetric")[:height, :width].copy()
