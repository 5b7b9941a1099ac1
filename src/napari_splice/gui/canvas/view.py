"""What a pane shows of a slide, and the conversion between level-0 pixels and the screen."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_splice.alignment import Alignment
from napari_splice.slide import Box


@dataclass(frozen=True)
class View:
    """Points are x, y. The slide is first mirrored left to right, then turned clockwise."""

    centre: tuple[float, float]
    """In level-0 pixels."""
    scale: float
    """Screen pixels a level-0 pixel."""
    angle: float = 0
    """In degrees, from 0 up to 360."""
    mirrored: bool = False
    size: tuple[int, int] = (1, 1)
    """The pane's width and height."""

    @property
    def orientation(self) -> NDArray[np.float64]:
        """The 2 × 2 matrix that takes a direction on the slide to that on the screen."""
        cosine, sine = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        return np.array([[cosine, -sine], [sine, cosine]]) * (-1 if self.mirrored else 1, 1)

    @property
    def matrix(self) -> NDArray[np.float64]:
        """2 × 3, from level-0 pixels to the screen."""
        linear = self.scale * self.orientation
        return np.column_stack([linear, np.divide(self.size, 2) - linear @ self.centre])

    def to_screen(self, xy: ArrayLike) -> NDArray[np.float64]:
        offset = np.subtract(xy, self.centre) @ self.orientation.T
        return offset * self.scale + np.divide(self.size, 2)

    def to_slide(self, screen: ArrayLike) -> NDArray[np.float64]:
        offset = np.subtract(screen, np.divide(self.size, 2)) / self.scale
        return offset @ self.orientation + self.centre

    @property
    def corners(self) -> NDArray[np.float64]:
        """The pane's corners on the slide, clockwise from the top left of the screen."""
        return self.to_slide(corners_of(Box(0, 0, *self.size)))

    @property
    def box(self) -> Box:
        """The smallest box around all that is shown. It may reach past the slide."""
        corners = self.corners
        return Box(*(round(value) for value in (*corners.min(axis=0), *np.ptp(corners, axis=0))))

    def at(self, xy: ArrayLike) -> Self:
        x, y = np.asarray(xy, float).tolist()
        return replace(self, centre=(x, y))

    def oriented(self, linear: ArrayLike) -> Self:
        """With the turn and the mirroring that come nearest to a 2 × 2 matrix."""
        nearest = Alignment(np.column_stack([np.asarray(linear, float), (0, 0)]))
        return replace(self, angle=round(nearest.degrees, 6) % 360, mirrored=nearest.mirrored)

    def turned(self, degrees: float) -> Self:
        return replace(self, angle=(self.angle + degrees) % 360)

    def flipped(self) -> Self:
        """With the screen's left and right exchanged."""
        return replace(self, angle=-self.angle % 360, mirrored=not self.mirrored)

    def fitted(self, box: Box, share: float = 0.96) -> Self:
        """With `box` filling that share of its width or height."""
        corners = corners_of(box)
        needed = np.ptp(corners @ self.orientation.T, axis=0)
        scale = float(np.min(self.size / needed)) * share
        return replace(self.at(corners.mean(axis=0)), scale=scale)

    def carried(self, matrix: NDArray[np.float64]) -> Self:
        """The same tissue on another slide, to whose pixels the 2 × 3 `matrix` leads."""
        linear = matrix[:, :2]
        moved = self.at(Alignment(matrix).apply(self.centre))
        scale = self.scale / Alignment(matrix).scale
        return replace(moved.oriented(self.orientation @ np.linalg.inv(linear)), scale=scale)

    def matrix_to(self, other: "View") -> NDArray[np.float64]:
        """The matrix that carries this view to `other`."""
        linear = other.orientation.T @ self.orientation * (self.scale / other.scale)
        return np.column_stack([linear, other.centre - linear @ self.centre])


def corners_of(box: Box) -> NDArray[np.float64]:
    """Clockwise from the top left."""
    x, y, right, bottom = box.x, box.y, box.right, box.bottom
    return np.array([(x, y), (right, y), (right, bottom), (x, bottom)], float)


def inverse(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of a 2 × 3 matrix."""
    return np.asarray(Alignment(matrix).inverse().matrix, float)
