"""The colour of a field, as SPLICE compares it."""

from collections.abc import Sequence

import numpy as np

from napari_splice.patching.raster import Floats, Rgb
from napari_splice.patching.settings import Descriptor

BINS = 16


def describe(fields: Sequence[Rgb]) -> dict[Descriptor, Floats]:
    """Both descriptors of each small image, one row an image.

    `histogram` is the paper's: 16 fractions for each of R, G and B, then the three standard
    deviations over 255. `moments` is its authors' code's: three means, then three deviations.
    """
    import cv2

    counts = np.empty((len(fields), 3, BINS))
    moments = np.empty((len(fields), 2, 3))
    for field, count, moment in zip(fields, counts, moments, strict=True):
        for channel in range(3):
            count[channel] = cv2.calcHist([field], [channel], None, [BINS], [0, 256]).ravel()
        moment[0, :, None], moment[1, :, None] = cv2.meanStdDev(field)
    fractions = counts / counts.sum(axis=2, keepdims=True)
    return {
        "histogram": np.hstack([fractions.reshape(-1, 3 * BINS), moments[:, 1] / 255]),
        "moments": moments.reshape(-1, 6),
    }
