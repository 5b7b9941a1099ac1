"""The kinds of array that this package passes around."""

import numpy as np
from numpy.typing import NDArray

Rgb = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Floats = NDArray[np.floating]
Indices = NDArray[np.intp]
Polygon = NDArray[np.float64]
"""(n, 2) corners as x, y in level-0 pixels. What it winds around twice is a hole."""
