"""The colour of a field, as SPLICE compares it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_splice.patching.raster import Floats, Mask, Rgb
from napari_splice.patching.settings import Descriptor

BINS = 16


def describe(
    fields: Sequence[Rgb], tissue: Sequence[Mask] | None = None
) -> dict[Descriptor, Floats]:
    """Each descriptor of each small image, one row an image.

    `histogram` is the paper's: 16 fractions for each of R, G and B, then the three standard
    deviations over 255. `moments` is its authors' code's: three means, then three deviations.
    `tissue` is the cumulative histogram of the pixels that `tissue` marks in each image, in which
    a larger change of colour is always a longer distance.
    """
    import cv2

    counts = np.empty((2, len(fields), 3, BINS))
    moments = np.empty((len(fields), 2, 3, 1))
    for index, field in enumerate(fields):
        moments[index] = cv2.meanStdDev(field)
        counts[:, index] = _count_levels(field, None)
        if tissue is not None and 0 < np.count_nonzero(tissue[index]) < tissue[index].size:
            counts[1, index] = _count_levels(field, tissue[index])
    whole, within = counts / counts.sum(axis=3, keepdims=True)
    return {
        "tissue": within.cumsum(axis=2).reshape(-1, 3 * BINS),
        "histogram": np.hstack([whole.reshape(-1, 3 * BINS), moments[:, 1, :, 0] / 255]),
        "moments": moments.reshape(-1, 6),
    }


def _count_levels(field: Rgb, mask: Mask | None) -> list[NDArray[np.number]]:
    import cv2

    where = None if mask is None else mask.view(np.uint8)
    return [cv2.calcHist([field], [rgb], where, [BINS], [0, 256]).ravel() for rgb in range(3)]
