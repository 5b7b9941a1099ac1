"""The space in which an archive's vectors are compared."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.embedding.vectors import unit
from napari_splice.search.signature import Signature

Floats = NDArray[np.float32]

_AXES = 48
_KNEE = 16
"""The direction of this rank loses half its variance; stronger ones more, weaker ones less."""
_FEWEST = 200
_MOST = 3000


class Whitening(NamedTuple):
    """Centres vectors, and damps the directions in which one and the same tissue varies."""

    centre: Floats
    axes: Floats
    """(D, k), orthonormal."""
    losses: Floats
    """The fraction that is taken away along each axis."""

    def apply(self, vectors: NDArray[np.floating]) -> Floats:
        return self.damp(vectors.astype(np.float32) - self.centre)

    def damp(self, centred: Floats) -> Floats:
        return np.subtract(centred, (centred @ self.axes * self.losses) @ self.axes.T)

    def lengths(self, centred: Floats) -> Floats:
        """The lengths that `apply` would give, for half the work. Never zero."""
        lost = np.square(centred @ self.axes) @ (self.losses * (2 - self.losses))
        return np.sqrt(np.maximum(np.vecdot(centred, centred) - lost, 1e-24), dtype=np.float32)

    def project(self, signature: Signature) -> Signature:
        """The signature with unit vectors in the archive's space, and without its tiles."""
        rows = self.apply(signature.vectors)
        return signature._replace(
            vectors=unit(rows), tiles=(), lengths=np.linalg.norm(rows, axis=1)
        )


def fit_whitening(sample: Sequence[Signature]) -> Whitening:
    """Uses no label. A sample too small to show how tissue varies is only centred."""
    vectors = np.concatenate([slide.vectors for slide in sample], dtype=np.float32)
    count, features = vectors.shape
    # Drawn slightly towards the origin, or an archive of one patch would have no direction.
    centre = vectors.sum(axis=0) / np.float32(count + 1 / count)
    noise = _variation(sample, vectors - centre)
    if len(noise) < _FEWEST or features <= _AXES:
        return Whitening(centre, np.zeros((features, 0), np.float32), np.zeros(0, np.float32))
    axes = np.random.default_rng(0).standard_normal((features, _AXES), np.float32)
    for _ in range(6):
        axes = np.linalg.qr(noise.T @ (noise @ axes))[0]
    _, spreads, turn = np.linalg.svd(noise @ axes, full_matrices=False)
    knee = max(spreads[_KNEE], 1e-2 * spreads[0])
    return Whitening(centre, axes @ turn.T, 1 - knee / np.hypot(spreads, knee))


def _variation(sample: Sequence[Signature], centred: Floats) -> Floats:
    """How tiles differ from their patch; without enough tiles, patches from their nearest."""
    rows = [
        tiles.astype(np.float32) - vector
        for slide in sample
        for tiles, vector in zip(slide.tiles[:8], slide.vectors, strict=False)
        if len(tiles) > 1
    ]
    if sum(map(len, rows)) >= _FEWEST:
        noise = _thinned(np.concatenate(rows))
    else:
        centred = _thinned(centred)
        likeness = unit(centred) @ unit(centred).T
        np.fill_diagonal(likeness, -1)
        noise = centred - centred[likeness.argmax(axis=1)]
    return noise[noise.any(axis=1)]


def _thinned(rows: Floats) -> Floats:
    return rows[:: 1 + (len(rows) - 1) // _MOST]
