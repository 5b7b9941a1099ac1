"""Finding, among many annotations, those in view and the one under the pointer."""

from collections.abc import Mapping

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from napari_splice.annotation.annotation import Annotation
from napari_splice.slide import Box


class Lookup:
    """Annotations from the largest down. `spans` are their longer sides in level-0 pixels."""

    def __init__(self, by_id: Mapping[str, Annotation]) -> None:
        self.by_id = by_id
        annotations = np.fromiter(by_id.values(), object)
        geometries = np.fromiter((each.geometry for each in by_id.values()), object)
        bounds = shapely.bounds(geometries)
        spans = (bounds[:, 2:] - bounds[:, :2]).max(axis=1)
        order = np.argsort(-spans, kind="stable")
        self.annotations, self.geometries = annotations[order], geometries[order]
        self.bounds, self.spans = bounds[order], spans[order]

    def within(self, box: Box) -> NDArray[np.intp]:
        """The positions of those whose bounds touch `box`."""
        return self._touching(box[:2], (box.right, box.bottom))

    def at(self, xy: ArrayLike, reach: float) -> Annotation | None:
        """The one whose line is nearest, within `reach`; or else the smallest around `xy`."""
        near = self._touching(np.subtract(xy, reach), np.add(xy, reach))
        shapes, point = self.geometries[near], shapely.Point(xy)
        is_area = shapely.get_dimensions(shapes) == 2
        distances = shapely.distance(np.where(is_area, shapely.boundary(shapes), shapes), point)
        if (distances <= reach).any():
            return self.annotations[near[distances.argmin()]]
        around = near[shapely.contains(shapes, point)]
        return self.annotations[around[-1]] if len(around) else None

    def _touching(self, low: ArrayLike, high: ArrayLike) -> NDArray[np.intp]:
        return np.flatnonzero(((self.bounds[:, :2] <= high) & (self.bounds[:, 2:] >= low)).all(1))
