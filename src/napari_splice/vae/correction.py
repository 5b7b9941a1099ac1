"""Thirty bytes that fit the decoder's colours and sharpness to one image, by least squares.

At high ratios the decoder leans towards the stains it was trained on; this takes the cast out.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from napari_splice.vae.fidelity import Pixels
from napari_splice.vae.threads import one_thread, product

Decoded = NDArray[np.float32]
"""The decoder's (H, W, 3) output in grey levels, not yet rounded."""

_TERMS = 10
CORRECTION_BYTES = 3 * _TERMS
NO_CORRECTION = bytes(CORRECTION_BYTES)
_STEP = 0.25  # Grey levels for a term of one.
_RIDGE = 1e-3
_SPACING = 3  # Coprime to the stride, so that every place within a latent's cell is sampled.


@numba.njit(cache=True, nogil=True, fastmath=True)
def _row_terms(decoded: Decoded, y: int, terms: NDArray[np.float32]) -> None:
    """Fill (terms, W): each channel, it times brightness, its fine detail; and a constant."""
    height, width, _ = decoded.shape
    above, row, below = decoded[max(y - 1, 0)], decoded[y], decoded[min(y + 1, height - 1)]
    for x in range(width):
        left, right = max(x - 1, 0), min(x + 1, width - 1)
        brightness = (row[x, 0] + row[x, 1] + row[x, 2] - np.float32(540)) / np.float32(192)
        for c in range(3):
            around = above[x, c] + below[x, c] + row[left, c] + row[right, c]
            terms[c, x] = (row[x, c] - np.float32(180)) / np.float32(64)
            terms[3 + c, x] = terms[c, x] * brightness
            terms[6 + c, x] = (np.float32(4) * row[x, c] - around) / np.float32(32)
        terms[9, x] = 1


@numba.njit(cache=True, nogil=True, fastmath=True)
def _apply(decoded: Decoded, weights: NDArray[np.float32], out: Pixels) -> None:
    height, width, _ = decoded.shape
    terms, shift = np.empty((_TERMS, width), np.float32), np.empty(width, np.float32)
    for y in range(height):
        _row_terms(decoded, y, terms)
        for c in range(3):
            shift[:] = 0.5
            for term in range(_TERMS):
                weight = weights[term, c]
                for x in range(width):
                    shift[x] += weight * terms[term, x]
            for x in range(width):
                out[y, x, c] = min(max(decoded[y, x, c] + shift[x], 0), 255)


def _weights(correction: bytes) -> NDArray[np.float32]:
    return (np.frombuffer(correction, np.int8).reshape(_TERMS, 3) * _STEP).astype(np.float32)


def corrected(decoded: Decoded, correction: bytes) -> Pixels:
    out = np.empty(decoded.shape, np.uint8)
    _apply(decoded, _weights(correction), out)
    return out


@one_thread()
def fit_correction(pairs: list[tuple[Decoded, Pixels]]) -> bytes:
    """The correction that brings some decoded parts of an image nearest to their originals."""
    rows, misses = [], []
    for decoded, original in pairs:
        for y in range(0, len(decoded), _SPACING):
            rows.append(np.empty((_TERMS, decoded.shape[1]), np.float32))
            _row_terms(decoded, y, rows[-1])
            misses.append(original[y] - decoded[y])
    terms, errors = np.hstack(rows).astype(float), np.vstack(misses).astype(float)
    gram, moments = (product(terms, other) / len(errors) for other in (terms.T, errors))
    ideal = np.linalg.solve(gram + _RIDGE * np.eye(_TERMS), moments)
    # Where a weight would not fit its byte, all shrink alike, which can never add error.
    shrink = np.maximum(np.abs(ideal).max(0) / (127 * _STEP), 1)
    return np.rint(ideal / shrink / _STEP).astype(np.int8).tobytes()
