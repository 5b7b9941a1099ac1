"""Mirror, turn, scale, shift and the little that a section stretches, as one matrix."""

import cmath
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Alignment:
    """Where each point of one slide lies on another. x runs right and y down."""

    matrix: Floats
    """2 × 3: the second slide's level-0 x, y are `matrix @ (x, y, 1)`."""
    reliable: bool = True
    """False for a guess, which the detail of the tissue does not bear out."""

    @classmethod
    def of(
        cls,
        scale: float = 1,
        degrees: float = 0,
        shift: ArrayLike = (0, 0),
        *,
        mirrored: bool = False,
    ) -> Self:
        """Negate x if `mirrored`, turn clockwise and scale about the origin, then shift."""
        turn = cmath.rect(scale, math.radians(degrees))
        flip = -1 if mirrored else 1
        linear = [[flip * turn.real, -turn.imag], [flip * turn.imag, turn.real]]
        return cls(np.column_stack([linear, np.asarray(shift, float)]))

    @classmethod
    def fitted(
        cls, sources: Floats, targets: Floats, *, mirrored: bool, weights: Floats | None = None
    ) -> Self:
        """What takes (n, 2) points to their targets with the least squared error."""
        start, end = sources @ (-1 if mirrored else 1, 1j), targets @ (1, 1j)
        start_mean, end_mean = (np.average(points, weights=weights) for points in (start, end))
        start, end = start - start_mean, end - end_mean
        spread = np.average(np.abs(start) ** 2, weights=weights)
        turn = np.average(end * start.conj(), weights=weights) / spread
        shift = end_mean - turn * start_mean
        degrees = math.degrees(cmath.phase(turn))
        return cls.of(abs(turn), degrees, (shift.real, shift.imag), mirrored=mirrored)

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.matrix[:, :2]) < 0)

    @property
    def degrees(self) -> float:
        """The clockwise turn that follows the mirroring of x, from −180 to 180."""
        (xx, xy), (yx, yy) = self.matrix[:, :2] * (-1 if self.mirrored else 1, 1)
        return math.degrees(math.atan2(yx - xy, xx + yy))

    @property
    def scale(self) -> float:
        """The second slide's pixels to one of the first's, on average over directions."""
        return math.sqrt(abs(np.linalg.det(self.matrix[:, :2])))

    def apply(self, points: ArrayLike) -> Floats:
        """One x, y of the first slide, or (n, 2) of them, on the second."""
        return np.asarray(points, float) @ self.matrix[:, :2].T + self.matrix[:, 2]

    def inverse(self) -> Self:
        """From the second slide to the first."""
        return type(self)(np.linalg.inv(self._square)[:2], self.reliable)

    def then(self, other: "Alignment") -> Self:
        """From the first slide, through the second, to the slide that `other` leads to."""
        return type(self)(other.matrix @ self._square, self.reliable and other.reliable)

    @property
    def _square(self) -> Floats:
        return np.vstack([self.matrix, (0, 0, 1)])
