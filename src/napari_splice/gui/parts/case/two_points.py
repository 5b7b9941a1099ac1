"""The tool with which the user clicks two landmarks on two slides."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.canvas.panes import SidePane
from napari_splice.gui.canvas.tools import Pointer, Tool
from napari_splice.gui.widgets.controls import ACCENT, Text
from napari_splice.gui.widgets.floating import Floating

_CLICK_SLACK, _PIN_SIDE = 4, 20
_PIN_STYLE = f"background: {ACCENT}; color: black; font-weight: bold; border-radius: 10px;"
_STEPS = (
    "Click a landmark on this slide, and then the same landmark on the other.",
    "Now click a second landmark on both, far from the first.",
)


class _Pin(QLabel):
    def __init__(self, pane: Pane, xy: NDArray[np.float64], number: int) -> None:
        super().__init__(str(number), pane.surface, alignment=Qt.AlignmentFlag.AlignCenter)
        self.xy, self._pane = xy, pane
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet(_PIN_STYLE)
        self.setFixedSize(_PIN_SIDE, _PIN_SIDE)
        pane.view_changed.connect(self._follow)
        self._follow()
        self.show()

    def _follow(self) -> None:
        corner = np.clip(self._pane.view.to_screen(self.xy) - _PIN_SIDE / 2, -1e4, 1e4)
        self.move(*corner.round().astype(int).tolist())


class TwoPoints(Tool):
    """Meanwhile each pane moves alone, so that a landmark can be brought into view."""

    def __init__(
        self,
        canvas: Canvas,
        panes: Callable[[], list[SidePane]],
        take: Callable[[SidePane, ArrayLike, ArrayLike], object],
    ) -> None:
        tip = "Align two slides yourself, by clicking the same two landmarks on each"
        super().__init__("Two points", tip, hint="Drag to move a slide. Esc cancels.")
        self._canvas, self._panes, self._take = canvas, panes, take
        self._pins: dict[Pane, list[_Pin]] = defaultdict(list)
        self._links: dict[SidePane, tuple[NDArray[np.float64] | None, str]] = {}
        self._pressed = self._last = np.zeros(2)
        self._dragged = False
        self._step = Text()
        self._advice = Floating(canvas.widget, self._step, top=True, widest=280)

    def started(self) -> None:
        self._links = {pane: (pane.matrix, pane.link_button.text()) for pane in self._panes()}
        for pane in self._links:
            pane.link_by(None)
        self._step.setText(_STEPS[0])
        self._advice.show()

    def stopped(self) -> None:
        self._advice.hide()
        for pane in list(self._pins):
            self._clear(pane)
        for pane, (matrix, name) in self._links.items():
            if pane in self._panes() and not pane.linked:
                pane.link_by(matrix)
                pane.link_button.setText(name)

    def press(self, pointer: Pointer) -> None:
        self._pressed = self._last = pointer.screen
        self._dragged = False

    def drag(self, pointer: Pointer) -> None:
        self._dragged |= bool(np.abs(pointer.screen - self._pressed).max() > _CLICK_SLACK)
        if self._dragged:
            pointer.pane.pan(*(self._last - pointer.screen))
            self._last = pointer.screen

    def release(self, pointer: Pointer) -> None:
        if self._dragged:
            return
        if len(self._pins[pointer.pane]) == 2:  # The user starts again on this slide.
            self._clear(pointer.pane)
        pins, main = self._pins[pointer.pane], self._pins[self._canvas.main]
        pins.append(_Pin(pointer.pane, pointer.xy, len(pins) + 1))
        pairs = {pane: min(len(main), len(self._pins[pane])) for pane in self._panes()}
        self._step.setText(_STEPS[any(pairs.values())])
        if done := [pane for pane, count in pairs.items() if count == 2]:
            for pane in done:
                self._take(pane, [pin.xy for pin in main], [pin.xy for pin in self._pins[pane]])
            self._canvas.tools.use(None)

    def _clear(self, pane: Pane) -> None:
        for pin in self._pins.pop(pane):
            pin.hide()
            pin.deleteLater()
