"""An open slide with the layer that shows it, and the layers that the user has drawn on it."""

import math
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Labels, Layer
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QWidget

from napari_splice.gui.canvas.coordinates import Frame
from napari_splice.gui.canvas.places import Place
from napari_splice.gui.canvas.streaming import Stream
from napari_splice.gui.models.task import Task
from napari_splice.gui.widgets.controls import WARNING_STYLE, Text, literal, pixmap
from napari_splice.gui.widgets.floating import Floating, Notice
from napari_splice.slide import Slide
from napari_splice.words import counted

_GRID_ELEMENTS = 100_000
_BADGE_WIDTH = 230
_PICTURE_SIDE = 512


class ShownSlide(QObject):
    """Owns the slide: closing this frees its handles and cache."""

    prepared = Signal()
    pictured = Signal()
    reading_changed = Signal()

    def __init__(self, stream: Stream, frame: Frame, notice: Notice, surface: QWidget) -> None:
        super().__init__(stream.parent())
        self.stream, self.frame = stream, frame
        layer = self.layer = stream.layer
        self.slide: Slide = layer.metadata["slide"]
        self.place = Place.of(self.slide)
        self.picture = QPixmap()
        """The whole slide, small. It is read once the first view is sharp."""
        self.preparing, self._picturing = Task(self), Task(self)
        self._notice = notice
        self._drawings: WeakKeyDictionary[Layer, bool] = WeakKeyDictionary()  # Were they visible?
        notice.follow(self.preparing)
        # It is the layer list's tooltip, which would render a file name as HTML.
        layer.get_source_str = lambda: literal(str(self.slide.path))
        layer.help = ""  # napari's names a key that magnifies here.
        self.unreadable = False
        self._damaged = 0
        self.stream.sliced.connect(self._on_slice)
        self.stream.task.changed.connect(self._pass_on_error)
        self.badge: Floating | None = None
        self._warming = Task(self)
        if self.slide.lossy:
            words = Text(str(self.slide.lossy), WARNING_STYLE)
            self.badge = Floating(surface, words, top=False, widest=_BADGE_WIDTH)
            layer.events.visible.connect(self._show_badge)
            self._show_badge()
            self._warming.start("Loading the model", lambda _: self.slide.warm_up())

    def claim(self, layer: Layer) -> bool:
        """Take `layer` if it is a Labels layer or a copy of the slide, in the slide's frame."""
        kind = isinstance(layer, Labels) or "slide" in layer.metadata
        if not kind or layer.ndim != 2:
            return False
        if (self.frame.mpp is None) == (str(layer.units[0]) == "pixel"):
            self._drawings[layer] = layer.visible
        return layer in self._drawings

    def show_drawings(self, shown: bool) -> None:
        """They are hidden while another slide is current, on which they would mislead."""
        for layer, was_visible in list(self._drawings.items()):
            self._drawings[layer], layer.visible = layer.visible, shown and was_visible

    def rescale(self) -> None:
        """Follow the slide's new µm/px, keeping the user's layers on the same tissue."""
        before, self.frame = self.frame, Frame(self.slide.mpp)
        factor = self.frame.step / before.step
        self.layer.scale = self.frame.placement()["scale"]
        for layer in self._drawings:
            layer.scale, layer.translate = layer.scale * factor, layer.translate * factor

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
        if self.layer.visible != (prepared := self.slide.prepared):
            self.layer.visible = prepared
        if not prepared and not self.preparing.running:
            self.preparing.start(
                f"Building zoom levels for {self.slide.name}",
                self.slide.prepare,
                lambda _: self.prepared.emit(),
            )

    def close(self) -> None:
        """Its stream may go on with another slide."""
        self.place.save()
        for task in (self.preparing, self._warming, self._picturing):
            task.reset()
        self.stream.sliced.disconnect(self._on_slice)
        self.stream.task.changed.disconnect(self._pass_on_error)
        if self.badge is not None:
            self.layer.events.visible.disconnect(self._show_badge)
            self.badge.hide()
            self.badge.deleteLater()
        self.slide.close()
        self.deleteLater()

    def _show_badge(self) -> None:
        assert self.badge is not None
        self.badge.setVisible(self.layer.visible)

    def _pass_on_error(self) -> None:
        self.reading_changed.emit()
        if self.stream.task.error:
            self.unreadable = True
            self._notice.say(self.stream.task.error)

    def _take_picture(self, overview: tuple[NDArray[np.uint8], float]) -> None:
        self.picture = pixmap(overview[0])
        self.pictured.emit()

    def _on_slice(self) -> None:
        if self.picture.isNull() and not self._picturing.running:
            read = partial(self.slide.overview, _PICTURE_SIDE)
            self._picturing.start("Reading the overview", read, self._take_picture)
        if (count := len(self.slide.damaged)) > self._damaged:
            self._damaged = count
            tiles = counted(count, "tile")
            self._notice.say(
                f"{tiles} of {self.slide.name} cannot be read. Such places are shown in grey "
                "stripes and are never analysed."
            )
