"""The one conversion between level-0 pixels (x, y) and napari's world (y, x)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.components import ViewerModel
from numpy.typing import ArrayLike, NDArray

from napari_splice.slide import Box

# By convention a 10× objective gives 1 µm a pixel, so 20× is 0.5 µm a screen pixel.
_MAGNIFICATION_AT_ONE_MICRON = 10.0
_FIT_MARGIN = 0.96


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
        right, bottom = box.x + box.width, box.y + box.height
        return self.to_world([(box.x, box.y), (right, box.y), (right, bottom), (box.x, bottom)])

    def visible_box(self, viewer: ViewerModel) -> Box:
        """What the canvas shows, which may reach past the slide."""
        camera = viewer.scene.camera
        size = _as_displayed(viewer, viewer.canvas.size)[::-1] / (camera.zoom * self.step)
        corner = self.to_slide(_as_displayed(viewer, camera.center[-2:])) - size / 2
        return Box(*(round(value) for value in (*corner, *size)))

    def look_at(self, viewer: ViewerModel, xy: ArrayLike) -> None:
        viewer.scene.camera.center = (0, *_as_displayed(viewer, self.to_world(xy)))

    def fit(self, viewer: ViewerModel, box: Box) -> None:
        """Fill the canvas with `box`."""
        height, width = _as_displayed(viewer, viewer.canvas.size)
        self.look_at(viewer, centre(box))
        screen_pixels = min(width / box.width, height / box.height) * _FIT_MARGIN
        viewer.scene.camera.zoom = screen_pixels / self.step

    def magnification(self, viewer: ViewerModel) -> float | None:
        return viewer.scene.camera.zoom * _MAGNIFICATION_AT_ONE_MICRON if self.mpp else None

    def magnify(self, viewer: ViewerModel, magnification: float) -> None:
        if self.mpp:
            viewer.scene.camera.zoom = magnification / _MAGNIFICATION_AT_ONE_MICRON


def is_transposed(viewer: ViewerModel) -> bool:
    return viewer.dims.displayed[-2] > viewer.dims.displayed[-1]


def _as_displayed(viewer: ViewerModel, pair: ArrayLike) -> NDArray[np.float64]:
    """Swaps a pair between the world's order and the screen's, if the user has transposed it."""
    return np.asarray(pair, float)[:: -1 if is_transposed(viewer) else 1]


def centre(box: Box) -> tuple[float, float]:
    return box.x + box.width / 2, box.y + box.height / 2
