"""What the encoder is taught to give for each example."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_splice.embedding.encoders.tissue_cnn import FEATURES
from napari_splice.embedding.vectors import unit
from napari_splice.training.encoder.examples import Examples

_WHITENING = 0.15


def targets(slides: Sequence[Examples]) -> NDArray[np.float32]:
    """A unit row for each example, slide after slide.

    It is the teacher's vector less what is usual at its magnification, plus the mean of that over
    all magnifications of its place, because low power tells organs apart best.
    """
    vectors = np.concatenate([slide.vectors for slide in slides], dtype=np.float32)
    firsts = np.concatenate([np.diff(slide.places, prepend=-1) > 0 for slide in slides])
    starts, places = np.flatnonzero(firsts), firsts.cumsum() - 1
    levels = np.arange(len(vectors)) - starts[places]
    for level in np.unique(levels):
        vectors[levels == level] -= vectors[levels == level].mean(axis=0)
    vectors += (np.add.reduceat(vectors, starts) / np.bincount(places)[:, None])[places]
    variances, axes = np.linalg.eigh(vectors.T @ vectors)
    gains = np.maximum(variances / variances[-1], 1e-4) ** -_WHITENING
    leading = (axes * gains)[:, ::-1][:, :FEATURES]
    leading = np.pad(leading, ((0, 0), (0, FEATURES - leading.shape[1])))
    # The principal axes are mixed, so that no barcode bit or stored number outweighs the others.
    mixing = np.linalg.qr(np.random.default_rng(0).standard_normal((FEATURES, FEATURES)))[0]
    return unit(vectors @ (leading @ mixing).astype(np.float32))
