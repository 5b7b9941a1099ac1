"""Lets the user click a spot or drag a box on the current slide."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, QRect, Qt, Signal
from qtpy.QtWidgets import QRubberBand

from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.slide import Box

_CLICK_SLACK = 5  # Screen pixels that a click may wander.


class Picker(QObject):
    changed = Signal()

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self.receiver: Callable[[Box], object] | None = None
        self._spot = 1
        self._canvas = canvas
        self._band = QRubberBand(QRubberBand.Shape.Rectangle, canvas.widget)
        self._band.setStyleSheet("background: rgba(0, 184, 217, 60); border: 2px solid #00b8d9;")
        canvas.viewer.mouse_drag_callbacks.append(self._drag)
        canvas.current.changed.connect(self.stop)

    def pick(self, receiver: Callable[[Box], object], spot: int) -> None:
        """Pass the next drag to `receiver`. A click gives a square of `spot` level-0 px."""
        self._canvas.select_slide_layer()
        self._spot = spot
        self._arm(receiver)

    def stop(self) -> None:
        if self.receiver is not None:
            self._arm(None)

    def _arm(self, receiver: Callable[[Box], object] | None) -> None:
        self.receiver = receiver
        self._canvas.viewer.scene.camera.mouse_pan = receiver is None
        cursor = Qt.CursorShape.CrossCursor if receiver else Qt.CursorShape.ArrowCursor
        self._canvas.widget.setCursor(cursor)
        self.changed.emit()

    def _drag(self, viewer: Any, event: Any) -> Iterator[None]:
        receiver, shown = self.receiver, self._canvas.shown
        if receiver is None or shown is None or event.button != 1:
            return
        start, start_on_screen = shown.frame.to_slide(event.position), np.array(event.pos, int)
        yield
        while event.type == "mouse_move":
            corner, size = _span(start_on_screen, np.array(event.pos, int))
            self._band.setGeometry(QRect(*corner, *size))
            self._band.show()
            yield
        self._band.hide()
        if self.receiver is not receiver:  # The slide changed during the drag.
            return
        end = shown.frame.to_slide(event.position)
        if np.abs(event.pos - start_on_screen).min() <= _CLICK_SLACK:
            start, end = end - self._spot / 2, end + self._spot / 2
        corner, size = _span(*np.clip([start, end], 0, shown.slide.size))
        if min(size) > 0:  # Beside the slide, nothing is picked and the tool stays armed.
            self.stop()
            receiver(Box(*corner, *size))


def _span(a: Any, b: Any) -> tuple[list[int], list[int]]:
    return [round(v) for v in np.minimum(a, b)], [round(v) for v in np.abs(a - b)]
