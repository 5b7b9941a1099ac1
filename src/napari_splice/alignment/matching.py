"""Improving a placement, and gathering the evidence for it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_splice.alignment.section import Section, detail
from napari_splice.alignment.transform import Alignment, Floats

# In pixels of the planes that are compared.
_SQUARE = 20
_REACH = 12
_AGREEING = 2.0
_LONGEST = 1280

_STRETCH = 1.08
_MOST_SAMPLES = 30_000  # OpenCV remaps rows of up to 32,766.


@dataclass(frozen=True)
class Squares:
    """Small squares of one section, looked for on the other near where a placement puts them.

    A section stretches as it is laid on glass, so each square is off by a little. On the same
    block, neighbours are off by the same; on unrelated tissue they scatter.
    """

    agreeing: int
    """How many were found where two of their neighbours were."""
    count: int
    """How many lie on tissue in both sections."""

    @property
    def convincing(self) -> bool:
        return self.agreeing >= max(12, 0.3 * self.count)


class Pair:
    """Two sections at the power at which the smaller one's tissue fills `size` pixels a side."""

    def __init__(self, a: Section, b: Section, scale: float, size: int, width: float) -> None:
        step = max(min(a.size, b.size / scale) / size, max(a.length, b.length / scale) / _LONGEST)
        self._a, self._b = a.resampled(step), b.resampled(step * scale)
        self._detail_a, self._detail_b = (detail(s.density, width) for s in (self._a, self._b))

    def settled(self, guess: Alignment) -> tuple[float, Alignment]:
        """The placement near `guess` at which the planes correlate best, and that correlation."""
        points, terms, stride = self._samples
        if len(points) < _SQUARE:
            return 0, guess
        start, change = self._between_planes(guess), Alignment.of()
        to_b, middle = start, points.mean(axis=0)
        for _ in range(8):
            laid = self._values_at(to_b.apply(points))
            shared = terms[laid != 0]
            if len(shared) < _SQUARE:
                break
            normal = (shared.T @ shared).astype(float)
            gain, *move = np.linalg.lstsq(normal, laid @ terms)[0]
            if gain < 0.05:
                break
            step = Alignment(np.eye(2, 3) - np.reshape(move, (2, 3)) / gain)
            change = _plausible(step.then(change))
            to_b = _about(middle, change).then(start)
        product = stride * terms[:, 0] @ self._values_at(to_b.apply(points))
        return float(product * to_b.scale / self._energy), self._between_slides(to_b)

    @cached_property
    def _samples(self) -> tuple[Floats, Floats, int]:
        """Points with detail, and how many pixels each stands for.

        With each comes its value, and how that changes with each number of the matrix.
        """
        down, across = np.gradient(np.pad(self._detail_a, (0, 1)))
        found = np.argwhere(np.hypot(down, across)[:-1, :-1] > 0.02)
        stride = len(found) // _MOST_SAMPLES + 1
        points = found[::stride, ::-1].astype(float)
        at = tuple(found[::stride].T)
        x, y = (points - points.sum(axis=0) / max(1, len(points))).T
        slopes = [np.asarray(slope)[at] * place for slope in (across, down) for place in (x, y, 1)]
        return points, np.column_stack([self._detail_a[at], *slopes]).astype(np.float32), stride

    @cached_property
    def _energy(self) -> float:
        return float(np.linalg.norm(self._detail_a) * np.linalg.norm(self._detail_b)) + 1e-9

    def _values_at(self, points: Floats) -> Floats:
        x, y = points.T.astype(np.float32, order="C")[:, None]
        return np.asarray(cv2.remap(self._detail_b, x, y, cv2.INTER_LINEAR)[0], np.float32)

    def squares(self, guess: Alignment) -> Squares:
        to_b = self._between_planes(guess)
        size = self._detail_a.shape[::-1]
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        laid = cv2.warpAffine(self._b.tissue, to_b.matrix, size, flags=flags)
        shared = cv2.bitwise_and(self._a.tissue, laid)
        half = _SQUARE // 2
        filled = cv2.boxFilter(shared, cv2.CV_32F, (_SQUARE, _SQUARE))
        corners = np.argwhere(filled[half:-half:_SQUARE, half:-half:_SQUARE] > 0.25)[:, ::-1]
        corners *= _SQUARE
        agreeing = _agreeing(corners, self._offsets(to_b, corners))
        return Squares(int(agreeing.sum()), len(corners))

    def _offsets(self, to_b: Alignment, corners: NDArray[np.intp]) -> Floats:
        """How far each square must move to fit best; NaN if that is out of reach."""
        size = np.add(self._detail_a.shape[::-1], 2 * _REACH).tolist()
        matrix = Alignment.of(shift=(-_REACH, -_REACH)).then(to_b).matrix
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        laid = cv2.warpAffine(self._detail_b, matrix, size, flags=flags)
        offsets = np.full((len(corners), 2), np.nan)
        window = _SQUARE + 2 * _REACH
        for index, (x, y) in enumerate(corners.tolist()):
            square = self._detail_a[y : y + _SQUARE, x : x + _SQUARE]
            fits = cv2.matchTemplate(laid[y : y + window, x : x + window], square, cv2.TM_CCORR)
            _, best, _, at = cv2.minMaxLoc(fits)
            if best > 0 and min(at) > 0 and max(at) < 2 * _REACH:
                offsets[index] = np.subtract(at, _REACH)
        return offsets

    def _between_planes(self, slides: Alignment) -> Alignment:
        return self._a.placement.then(slides).then(self._b.placement.inverse())

    def _between_slides(self, planes: Alignment) -> Alignment:
        return self._a.placement.inverse().then(planes).then(self._b.placement)


def _agreeing(corners: NDArray[np.intp], offsets: Floats) -> NDArray[np.bool_]:
    places, moves = corners @ (1, 1j), offsets @ (1, 1j)
    apart = np.abs(places[:, None] - places)
    alike = np.abs(moves[:, None] - moves) <= _AGREEING
    return (alike & (apart > 0) & (apart < 2.3 * _SQUARE)).sum(axis=1) >= 2


def _plausible(change: Alignment) -> Alignment:
    """With no more stretch in any direction than one step may find."""
    left, stretches, right = np.linalg.svd(change.matrix[:, :2])
    linear = left * stretches.clip(1 / _STRETCH, _STRETCH) @ right
    return Alignment(np.column_stack([linear, change.matrix[:, 2]]))


def _about(middle: Floats, change: Alignment) -> Alignment:
    return Alignment.of(shift=-middle).then(change).then(Alignment.of(shift=middle))
