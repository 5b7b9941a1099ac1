"""Rough placements of one section on another, from trying every turn and mirror at low power."""

import math
from itertools import product

import cv2
import numpy as np

from napari_splice.alignment.section import Section, detail
from napari_splice.alignment.transform import Alignment

# In pixels of the planes that are compared.
_TISSUE_SIZE = 44
_LONGEST_TURNED = 96
_LONGEST_FIXED = 224
_TURNS = 60


def guesses(a: Section, b: Section, scale: float) -> list[tuple[float, Alignment]]:
    """Each turn that fits better than its neighbours, at its best shift, with its correlation.

    `scale` is the level-0 pixels of `b` to one of `a`.
    """
    if a.length * scale <= b.length:
        return _turned_over(a, b, scale)
    return [(score, guess.inverse()) for score, guess in _turned_over(b, a, 1 / scale)]


def _turned_over(a: Section, b: Section, scale: float) -> list[tuple[float, Alignment]]:
    step = max(
        min(a.size, b.size / scale) / _TISSUE_SIZE,
        a.length / _LONGEST_TURNED,
        b.length / scale / _LONGEST_FIXED,
    )
    a, b = a.resampled(step), b.resampled(step * scale)
    turned, fixed = detail(a.density, 4), detail(b.density, 4)
    side = math.ceil(math.hypot(*turned.shape))
    middle = (np.array(turned.shape[::-1]) - 1) / 2
    # With half a side of margin, a placement wraps round only if its middle is off the other.
    rows, columns = (cv2.getOptimalDFTSize(max(n + side // 2, side)) for n in fixed.shape)
    spectrum = cv2.dft(np.pad(fixed, [(0, rows - len(fixed)), (0, columns - fixed.shape[1])]))
    energy = float(np.linalg.norm(turned) * np.linalg.norm(fixed)) + 1e-9

    scores, placements = np.empty((2, _TURNS)), {}
    for mirrored, index in product((0, 1), range(_TURNS)):
        turn = Alignment.of(degrees=360 * index / _TURNS, mirrored=bool(mirrored))
        turn.matrix[:, 2] = side / 2 - turn.apply(middle)
        plane = cv2.warpAffine(turned, turn.matrix, (columns, rows))
        cross = cv2.mulSpectrums(spectrum, cv2.dft(plane), 0, conjB=True)
        _, best, _, shift = cv2.minMaxLoc(cv2.idft(cross, flags=cv2.DFT_REAL_OUTPUT))
        lowest = (np.subtract(fixed.shape[::-1], (columns, rows)) - side) / 2
        turn.matrix[:, 2] += (shift - lowest) % (columns, rows) + lowest
        scores[mirrored, index], placements[mirrored, index] = best / plane.size / energy, turn
    peaks = (scores >= np.roll(scores, 1, axis=1)) & (scores >= np.roll(scores, -1, axis=1))
    to_plane = a.placement.inverse()
    return [
        (float(scores[at]), to_plane.then(turn).then(b.placement))
        for at, turn in placements.items()
        if peaks[at]
    ]
