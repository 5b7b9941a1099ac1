"""A few bytes that fit the decoder's colours and optics to one image, by least squares.

The decoder leans towards the stains and scanners that it was trained on. This takes out the cast,
and puts back a lens's own sharpness and colour fringes.
"""

import numpy as np
from numpy.typing import NDArray

from napari_splice.vae.codec.prior import product
from napari_splice.vae.fidelity import Pixels

Decoded = NDArray[np.float32]
"""The decoder's (H, W, 3) output in grey levels, not yet rounded."""

_TERMS = 19
_BY_BRIGHTNESS = slice(3, 6)
CORRECTION_BYTES = 3 * _TERMS
NO_CORRECTION = bytes(CORRECTION_BYTES)
_STEP = 0.25  # Grey levels for a term of one.
_CENTRE, _SCALE = 180, 64  # The terms are made of (grey - centre) / scale.
_RIDGE = 1e-3
_REACH = 4
_SPACING = 5  # Coprime to the stride, so that every place within a latent's cell is sampled.
_BAND = 64  # Rows that stay in the processor's cache.


def _kernels() -> NDArray[np.float32]:
    """(term, channel, y, x). The terms 3 to 5 are each channel times brightness, and the last 1."""
    kernels = np.zeros((_TERMS, 3, 2 * _REACH + 1, 2 * _REACH + 1), np.float32)
    kernels[range(3), range(3), _REACH, _REACH] = 1
    # Detail: the finest and the coarsest of each channel, and between them green's.
    for term, (channel, far) in enumerate(((0, 1), (1, 1), (2, 1), (0, 4), (1, 4), (2, 4), (1, 2))):
        cross = slice(_REACH - far, _REACH + far + 1, far)
        kernels[6 + term, channel, cross, cross] = [[0, -2, 0], [-2, 8, -2], [0, -2, 0]]
    # Green's slopes, which shift a channel, and its detail in each direction.
    kernels[13:18, 1, _REACH - 1 : _REACH + 2, _REACH - 1 : _REACH + 2] = [
        [[0, 0, 0], [-2, 0, 2], [0, 0, 0]],
        [[0, -2, 0], [0, 0, 0], [0, 2, 0]],
        [[0, -2, 0], [2, 0, 2], [0, -2, 0]],
        [[-2, 0, 0], [0, 4, 0], [0, 0, -2]],
        [[0, 0, -2], [0, 4, 0], [-2, 0, 0]],
    ]
    return kernels


_KERNELS = _kernels()
_TAPS = np.nonzero(_KERNELS.any(0))
_TAPS_TO_TERMS = np.ascontiguousarray(_KERNELS[:, _KERNELS.any(0)], np.float64)


def _planes(decoded: Decoded) -> NDArray[np.float32]:
    """(3, H, W) about zero, with the edge repeated for `_REACH`."""
    planes = np.pad(decoded.transpose(2, 0, 1), [(0, 0), *[(_REACH, _REACH)] * 2], "edge")
    planes -= _CENTRE
    planes *= 1 / _SCALE
    return planes


def corrected(decoded: Decoded, correction: bytes) -> Pixels:
    import cv2

    weights = np.frombuffer(correction, np.int8).reshape(_TERMS, 3) * np.float32(_STEP)
    weights[:3] += _SCALE * np.eye(3)
    filters = np.einsum("to,tcyx->ocyx", weights, _KERNELS)
    planes, bands = _planes(decoded), []
    for top in range(0, len(decoded), _BAND):
        band = planes[:, top : top + _BAND + 2 * _REACH]
        grey = np.einsum("co,cyx->oyx", weights[_BY_BRIGHTNESS] / 3, band)
        grey *= band.sum(0)
        for out, kernels, offset in zip(grey, filters, weights[-1], strict=True):
            for plane, kernel in zip(band, kernels, strict=True):
                out += cv2.filter2D(plane, -1, kernel)
            out += offset + (_CENTRE + 0.5)
        levels = grey.clip(0, 255, out=grey).astype(np.uint8)
        bands.append(cv2.merge(list(levels))[_REACH:-_REACH, _REACH:-_REACH])
    return np.concatenate(bands)


def normal_equations(decoded: Decoded, original: Pixels) -> NDArray[np.float64]:
    """What one part of an image says of the correction. Those of several parts add up."""
    planes, (height, width) = _planes(decoded), decoded.shape[:2]
    taps = [
        planes[c, y : y + height : _SPACING, x : x + width] for c, y, x in zip(*_TAPS, strict=True)
    ]
    terms = product(_TAPS_TO_TERMS, np.array(taps, np.float64).reshape(len(taps), -1))
    terms[_BY_BRIGHTNESS], terms[-1] = terms[:3] * terms[:3].mean(0), 1
    errors = (original[::_SPACING] - decoded[::_SPACING]).reshape(-1, 3)
    return product(terms, np.hstack([terms.T, errors]))


def solve_correction(equations: NDArray[np.float64]) -> bytes:
    """The correction that brings the decoded parts nearest to their originals."""
    gram, moments = np.hsplit(equations / equations[-1, _TERMS - 1], [_TERMS])
    ideal = np.linalg.solve(gram + _RIDGE * np.eye(_TERMS), moments)
    # Where a weight would not fit its byte, all shrink alike, which can never add error.
    ideal /= np.maximum(np.abs(ideal).max(0) / (127 * _STEP), 1)
    # The terms are much alike, so each makes up for the rounding of those before it.
    factor = np.linalg.cholesky(gram[::-1, ::-1] + _RIDGE * np.eye(_TERMS)).T[::-1, ::-1]
    whole = np.zeros_like(ideal)
    for term, row in enumerate(factor):
        owed = row[:term] @ (ideal - whole * _STEP)[:term] / row[term]
        whole[term] = np.rint((ideal[term] + owed) / _STEP).clip(-127, 127)
    return whole.astype(np.int8).tobytes()
