"""An open slide with the layer that shows it."""

import math
from typing import Any

from napari.layers import Image
from napari.qt import QtViewer
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal

from napari_splice.gui.companions import Companions
from napari_splice.gui.controls import WARNING_STYLE, Text
from napari_splice.gui.floating import Floating
from napari_splice.gui.frame import Frame
from napari_splice.gui.streaming import Stream
from napari_splice.gui.task import Task
from napari_splice.slide import Slide
from napari_splice.words import counted

_GRID_ELEMENTS = 100_000
_BADGE_WIDTH = 230


class ShownSlide(QObject):
    """Owns the slide: closing this frees its handles and cache."""

    warned = Signal(str)
    prepared = Signal()

    def __init__(self, canvas: QtViewer, layer: Image, parent: QObject) -> None:
        super().__init__(parent)
        self.layer = layer
        self.slide: Slide = layer.metadata["slide"]
        self.stream = Stream(canvas, layer, self)
        self.preparing = Task(self)
        self.view: tuple[tuple[float, ...], float] | None = None  # Camera centre and zoom.
        self.companions = Companions()
        self.unreadable = False
        self._damaged = 0
        self.stream.sliced.connect(self._count_damage)
        self.stream.task.changed.connect(self._pass_on_error)
        self.badge: Floating | None = None
        self._warming = Task(self)
        if self.slide.lossy:
            words = Text(str(self.slide.lossy), WARNING_STYLE)
            self.badge = Floating(canvas.canvas.native, words, top=False, widest=_BADGE_WIDTH)
            layer.events.visible.connect(self._show_badge)
            self._show_badge()
            self._warming.start("Loading the model", lambda _: self.slide.warm_up())

    @property
    def frame(self) -> Frame:
        return Frame(self.slide.mpp)

    def fit_grid(self, grid: NDArray[Any], cell: float) -> tuple[NDArray[Any], dict[str, Any]]:
        """Layer data and arguments for a grid of `cell` level-0 px, cut off where the slide ends.

        napari cannot clip a flat layer, so a coarse grid's cells are split before it is cropped.
        """
        parts = max(1, math.isqrt(_GRID_ELEMENTS // grid.size))
        width, height = (max(1, round(side * parts / cell)) for side in self.slide.size)
        fine = grid.repeat(parts, axis=0).repeat(parts, axis=1)
        return fine[:height, :width], self.frame.placement(cell / parts)

    def reveal(self) -> None:
        """Make the layer visible, once a slide without a pyramid has been given one."""
        if self.slide.prepared:
            if not self.layer.visible:
                self.layer.visible = True
        elif not self.preparing.running:
            self.preparing.start(
                f"Building zoom levels for {self.slide.name}",
                self.slide.prepare,
                lambda _: self.prepared.emit(),
            )

    def close(self) -> None:
        self.preparing.reset()
        self._warming.reset()
        if self.badge is not None:
            self.layer.events.visible.disconnect(self._show_badge)
            self.badge.hide()
            self.badge.deleteLater()
        self.stream.close()
        self.slide.close()
        self.deleteLater()

    def _show_badge(self) -> None:
        assert self.badge is not None
        self.badge.setVisible(self.layer.visible)

    def _pass_on_error(self) -> None:
        if self.stream.task.error:
            self.unreadable = True
            self.warned.emit(self.stream.task.error)

    def _count_damage(self) -> None:
        if (count := len(self.slide.damaged)) > self._damaged:
            self._damaged = count
            tiles = counted(count, "tile")
            self.warned.emit(
                f"{tiles} of {self.slide.name} cannot be read: marked, and never analysed."
            )
