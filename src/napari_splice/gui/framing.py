"""Keeps a box in view when a dock resizes the canvas, until the user moves."""

import numpy as np
from napari.components import ViewerModel

from napari_splice.gui.frame import Frame
from napari_splice.slide import Box


class Framing:
    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._fitted: tuple[Frame, Box, tuple[float, ...]] | None = None
        viewer.canvas.events.size.connect(self._refit)

    def fit(self, frame: Frame, box: Box) -> None:
        frame.fit(self._viewer, box)
        self._fitted = frame, box, self._view()

    def forget(self) -> None:
        self._fitted = None

    def _view(self) -> tuple[float, ...]:
        camera = self._viewer.scene.camera
        return (*camera.center[-2:], camera.zoom)

    def _refit(self) -> None:
        if self._fitted is not None and np.allclose(self._fitted[2], self._view(), rtol=1e-3):
            self.fit(*self._fitted[:2])
