"""A few bytes that fit the decoder's colours and optics to one image, by least squares.

The decoder leans towards the stains and scanners that it was trained on. This takes out the cast,
and puts back a lens's own sharpness and colour fringes.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from napari_splice.vae.fidelity import Pixels
from napari_splice.vae.threads import one_thread, product

Decoded = NDArray[np.float32]
"""The decoder's (H, W, 3) output in grey levels, not yet rounded."""

_TERMS = 19
CORRECTION_BYTES = 3 * _TERMS
NO_CORRECTION = bytes(CORRECTION_BYTES)
_STEP = 0.25  # Grey levels for a term of one.
_RIDGE = 1e-3
_REACH = 4
_SPACING = 5  # Coprime to the stride, so that every place within a latent's cell is sampled.


@numba.njit(cache=True, nogil=True)
def _planes(decoded: Decoded) -> NDArray[np.float32]:
    """(3, H, W) about zero, with the edge repeated for `_REACH`."""
    height, width, _ = decoded.shape
    planes = np.empty((3, height + 2 * _REACH, width + 2 * _REACH), np.float32)
    for y in range(height + 2 * _REACH):
        row = decoded[min(max(y - _REACH, 0), height - 1)]
        for c in range(3):
            line = planes[c, y, _REACH:]
            for x in range(width):
                line[x] = (row[x, c] - np.float32(180)) * np.float32(1 / 64)
            line[width:], planes[c, y, :_REACH] = line[width - 1], line[0]
    return planes


@numba.njit(cache=True, nogil=True, fastmath=True)
def _row_terms(planes: NDArray[np.float32], row: int, terms: NDArray[np.float32]) -> None:
    """Fill (terms, W) for one row of the image."""
    y, width, two, four = row + _REACH, terms.shape[1], np.float32(2), np.float32(4)
    red, green, blue = planes[0, y, _REACH:], planes[1, y, _REACH:], planes[2, y, _REACH:]
    for c in range(3):
        here = planes[c, y, _REACH:]
        for x in range(width):
            terms[c, x] = here[x]
        for x in range(width):  # Its product with brightness.
            terms[3 + c, x] = here[x] * (red[x] + green[x] + blue[x]) * np.float32(1 / 3)
    # Detail: the finest and the coarsest of each channel, and between them green's.
    for term, (c, far) in enumerate(((0, 1), (1, 1), (2, 1), (0, 4), (1, 4), (2, 4), (1, 2))):
        up, down = planes[c, y - far, _REACH:], planes[c, y + far, _REACH:]
        left, right = planes[c, y, _REACH - far :], planes[c, y, _REACH + far :]
        here = planes[c, y, _REACH:]
        for x in range(width):
            terms[6 + term, x] = two * (four * here[x] - up[x] - down[x] - left[x] - right[x])
    # Green's slopes, which shift a channel, and its detail in each direction.
    above, level = planes[1, y - 1, _REACH - 1 :], planes[1, y, _REACH - 1 :]
    below = planes[1, y + 1, _REACH - 1 :]
    for x in range(width):
        terms[13, x] = two * (level[x + 2] - level[x])
        terms[14, x] = two * (below[x + 1] - above[x + 1])
        terms[15, x] = two * (level[x] + level[x + 2] - above[x + 1] - below[x + 1])
    for x in range(width):
        terms[16, x] = two * (two * level[x + 1] - above[x] - below[x + 2])
        terms[17, x] = two * (two * level[x + 1] - above[x + 2] - below[x])
    terms[18] = 1


@numba.njit(cache=True, nogil=True, fastmath=True)
def _apply(planes: NDArray[np.float32], weights: NDArray[np.float32], out: Pixels) -> None:
    height, width, _ = out.shape
    terms, grey = np.empty((_TERMS, width), np.float32), np.empty(width, np.float32)
    for y in range(height):
        _row_terms(planes, y, terms)
        for c in range(3):
            for x in range(width):
                grey[x] = terms[c, x] * np.float32(64) + np.float32(180.5)
            for term in range(_TERMS):
                weight = weights[term, c]
                for x in range(width):
                    grey[x] += weight * terms[term, x]
            for x in range(width):
                out[y, x, c] = min(max(grey[x], np.float32(0)), np.float32(255))


def corrected(decoded: Decoded, correction: bytes) -> Pixels:
    out = np.empty(decoded.shape, np.uint8)
    weights = np.frombuffer(correction, np.int8).reshape(_TERMS, 3) * np.float32(_STEP)
    _apply(_planes(decoded), weights, out)
    return out


@one_thread()
def normal_equations(decoded: Decoded, original: Pixels) -> NDArray[np.float64]:
    """What one part of an image says of the correction. Those of several parts add up."""
    planes, rows = _planes(decoded), range(0, len(decoded), _SPACING)
    table = np.empty((len(rows), _TERMS + 3, decoded.shape[1]), np.float32)
    for line, y in zip(table, rows, strict=True):
        _row_terms(planes, y, line[:_TERMS])
        line[_TERMS:] = (original[y] - decoded[y]).T
    columns = np.concatenate(list(table), axis=1, dtype=float)
    return product(columns[:_TERMS], columns.T)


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
