"""A section to draw on, in amounts of stain rather than colours. Lengths are pixels at 20×."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_splice.slide.pixels import Pixels

MPP = 0.5
GLASS = (243, 242, 244)
COARSE = 8
"""Pixels in each value of a field or a zone."""

Stain = tuple[float, float]
"""Haematoxylin and eosin, each from 0 to 255."""
Point = tuple[int, int]
Field = NDArray[np.float32]
Zone = NDArray[np.bool_]

EMPTY: Stain = (0, 0)
# Optical densities of red, green and blue at full strength.
_HAEMATOXYLIN = np.array([1.55, 2.05, 0.8])
_EOSIN = np.array([0.17, 1.6, 0.72])


def smooth_noise(rng: np.random.Generator, shape: tuple[int, int], scale: float) -> Field:
    """(rows, columns) values of about unit deviation that change over `scale` of them."""
    knots = rng.standard_normal([int(side / scale) + 3 for side in shape], np.float32)
    noise = cv2.resize(knots, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    return np.asarray(noise[: shape[0], : shape[1]], np.float32)


class Canvas:
    def __init__(self, size: tuple[int, int], rng: np.random.Generator) -> None:
        self.size = size
        self.rng = rng
        self.shape = -(-size[1] // COARSE), -(-size[0] // COARSE)
        self._stains = np.zeros((size[1], size[0], 2), np.uint8)

    def field(self, scale: float) -> Field:
        return smooth_noise(self.rng, self.shape, scale / COARSE)

    def points(self, zone: Zone, spacing: float, jitter: float = 0.5) -> NDArray[np.int32]:
        """(n, 2) positions x, y in a zone, on a hexagonal grid shaken by a part of its spacing."""
        width, height = self.size
        y, x = np.mgrid[0 : height : spacing * 0.87, 0:width:spacing]
        x[::2] += spacing / 2
        points = np.stack([x.ravel(), y.ravel()], axis=1)
        points += self.rng.uniform(-jitter, jitter, points.shape) * spacing
        inside = points.clip(0, (width - 1, height - 1)).astype(np.int32)
        return inside[self.at(zone, inside)]

    def scatter(self, zone: Zone, spacing: float, jitter: float = 0.5) -> Iterator[Point]:
        return ((x, y) for x, y in self.points(zone, spacing, jitter).tolist())

    @staticmethod
    def at(values: NDArray[Any], points: NDArray[np.int32]) -> NDArray[Any]:
        return values[points[:, 1] // COARSE, points[:, 0] // COARSE]

    def wash(self, zone: Zone, stain: Stain) -> None:
        self._stains[self._enlarge(zone.astype(np.float32) - 0.5) > 0] = stain

    def oval(self, centre: Point, radii: tuple[float, float], angle: float, stain: Stain) -> None:
        """`angle` is in radians."""
        box = centre, (2 * radii[0], 2 * radii[1]), np.degrees(angle)
        cv2.ellipse(self._stains, box, stain, cv2.FILLED)

    def shape_of(self, outline: NDArray[np.floating], stain: Stain) -> None:
        cv2.fillPoly(self._stains, [outline.round().astype(np.int32)], stain)

    def strokes(self, lines: NDArray[np.floating], width: int, stain: Stain) -> None:
        """`lines` is (lines, points, 2)."""
        cv2.polylines(self._stains, list(lines.round().astype(np.int32)), False, stain, width)

    def photograph(self, outline: Field) -> Pixels:
        """The section, cut to where `outline` is positive, as one lab's scanner would see it."""
        stains = cv2.bitwise_and(self._stains, self._stains, mask=self._inside(outline))
        grain = smooth_noise(self.rng, (251, 502), 2.0).reshape(251, 251, 2)
        grain = (128 + 15 * grain).clip(0, 255).astype(np.uint8)
        height, width = stains.shape[:2]
        grain = np.tile(grain, (height // 251 + 1, width // 251 + 1, 1))[:height, :width]
        stains = cv2.GaussianBlur(cv2.multiply(stains, grain, scale=1 / 128), (3, 3), 0.8)
        light = []
        for amounts, density in zip(cv2.split(stains), (_HAEMATOXYLIN, _EOSIN), strict=True):
            strength = self.rng.uniform(0.88, 1.12) * self.rng.uniform(0.95, 1.05, 3)
            passed = np.exp(-np.outer(np.linspace(0, 1, 256), density * strength))
            table = (passed * np.sqrt(np.array(GLASS) * 255)).round().astype(np.uint8)
            light.append(cv2.LUT(cv2.merge([amounts] * 3), table[None]))
        return np.asarray(cv2.multiply(light[0], light[1], scale=1 / 255), np.uint8)

    def _inside(self, outline: Field) -> Pixels:
        return (self._enlarge(outline) > 0).view(np.uint8)

    def _enlarge(self, field: Field) -> Field:
        return np.asarray(cv2.resize(field, self.size, interpolation=cv2.INTER_LINEAR), np.float32)
