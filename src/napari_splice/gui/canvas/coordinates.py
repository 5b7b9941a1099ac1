"""The one conversion between level-0 pixels (x, y) and napari's world (y, x)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_splice.gui.canvas.view import corners_of
from napari_splice.slide import Box


@dataclass(frozen=True)
class Frame:
    """A slide's place in the world: in µm if `mpp` is known, else in pixels.

    Level-0 coordinates name pixel corners, while napari's name pixel centres.
    """

    mpp: float | None

    @property
    def step(self) -> float:
        """World units a level-0 pixel."""
        return self.mpp or 1.0

    @property
    def units(self) -> tuple[str, str]:
        return ("µm", "µm") if self.mpp else ("pixel", "pixel")

    def placement(self, cell: float = 1, x: float = 0, y: float = 0) -> dict[str, Any]:
        """Layer arguments for an array of `cell` level-0 px an element, cornered at x, y."""
        return {
            "scale": (cell * self.step,) * 2,
            "translate": tuple(self.to_world((x + cell / 2, y + cell / 2))),
            "units": self.units,
        }

    def to_world(self, xy: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(xy, float)[..., ::-1] - 0.5) * self.step

    def to_slide(self, world: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(world, float)[..., -2:][..., ::-1] / self.step + 0.5

    def rectangle(self, box: Box) -> NDArray[np.float64]:
        """The world corners of `box`, for an unscaled Shapes layer."""
        return self.to_world(corners_of(box))


def centre(box: Box) -> tuple[float, float]:
    return box.x + box.width / 2, box.y + box.height / 2
