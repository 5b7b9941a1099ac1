"""Lets the user click a spot, drag a box or draw a loop on the current slide."""

from collections.abc import Callable

import numpy as np
import shapely
from qtpy.QtCore import QObject, Signal

from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.marks import Mark, Marks
from napari_splice.gui.canvas.tools import Pointer, Tool
from napari_splice.gui.canvas.view import View
from napari_splice.patching import Polygon
from napari_splice.slide import Box

_CLICK_SLACK = 5  # Screen pixels that a click may wander.
_LEAST_LOOP = 0.7
"""Of the box between a drag's ends. A drag that only heads for a corner encloses half at most."""

Picked = Box | list[Polygon]


def is_loop(trail: Polygon) -> bool:
    """Whether a drag, as x, y on the screen, goes around something rather than across it."""
    if len(np.unique(trail, axis=0)) < 3:
        return False
    enclosed = shapely.make_valid(shapely.Polygon(trail)).area
    wobble = _CLICK_SLACK / 2 * shapely.LineString(trail).length
    return bool(enclosed > max(wobble, _LEAST_LOOP * np.abs(trail[-1] - trail[0]).prod()))


def box_around(points: Polygon) -> Box:
    corner, size = points.min(axis=0).round(), np.ptp(points, axis=0).round().clip(1)
    return Box(*map(int, (*corner, *size)))


def rectangle_in(view: View, corners: Polygon) -> Picked:
    """A rectangle on the screen, given on the slide, is a box unless the view is turned."""
    return [corners] if view.angle % 90 else box_around(corners)


class PickingTool(Tool):
    """Passes one click or drag to `receiver`, and gives the mouse back."""

    def __init__(self, canvas: Canvas, receiver: Callable[[Picked], object], **tool: str) -> None:
        super().__init__(**tool)
        self.receiver = receiver
        self.spot = 1
        """The side of the square that a click gives, in level-0 pixels."""
        self.outlines = True
        """False gives only boxes that are upright on the slide."""
        self._canvas, self._sketch = canvas, Marks(canvas.main)
        self._trail: list[Polygon] = []
        canvas.current.changed.connect(self.stop)

    def stop(self) -> None:
        if self._canvas.tools.current is self:
            self._canvas.tools.use(None)

    def stopped(self) -> None:
        self._trail = []
        self._sketch.draw([])

    def press(self, pointer: Pointer) -> None:
        on_main = pointer.pane is self._canvas.main
        self._trail = [pointer.xy] if on_main and pointer.pane.slide else []
        if not on_main:
            self._canvas.notice.say("This tool works on your own slide, in the first pane.")

    def drag(self, pointer: Pointer) -> None:
        if self._trail:
            self._trail.append(pointer.xy)
            picked, trail = self._picked(), np.array(self._trail)
            drawn = [Mark([trail], closed=False)] * self.outlines
            self._sketch.draw([*drawn, Mark(picked, dashed=True)])

    def release(self, pointer: Pointer) -> None:
        if not self._trail or (slide := pointer.pane.slide) is None:
            return
        self._trail.append(pointer.xy)
        picked = self._picked()
        self.stopped()
        box = picked if isinstance(picked, Box) else box_around(picked[0])
        # Beside the slide, nothing is picked and the tool stays armed.
        if inside := box.intersection(Box(0, 0, *slide.size)):
            self.stop()
            self.receiver(inside if isinstance(picked, Box) else picked)

    def _picked(self) -> Picked:
        view, trail = self._canvas.main.view, np.array(self._trail)
        on_screen = view.to_screen(trail)
        if np.abs(on_screen - on_screen[0]).max() <= _CLICK_SLACK:
            return box_around(trail[0] + np.array([[-0.5], [0.5]]) * self.spot)
        if not self.outlines:
            return box_around(trail[[0, -1]])
        if is_loop(on_screen):
            return [trail]
        (left, top), (right, bottom) = on_screen[[0, -1]]
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        return rectangle_in(view, view.to_slide(corners))


class Picker(QObject):
    """Picks boxes for a part of the dock."""

    changed = Signal()

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._tools = canvas.tools
        self._tool = PickingTool(canvas, self._pass_on, name="Box", hint="Click, or drag a box.")
        self._tool.outlines = False
        self._receiver: Callable[[Box], object] | None = None
        canvas.tools.changed.connect(self.changed)

    @property
    def receiver(self) -> Callable[[Box], object] | None:
        return self._receiver if self._tools.current is self._tool else None

    def pick(self, receiver: Callable[[Box], object], spot: int) -> None:
        """Pass the next drag to `receiver`. A click gives a square of `spot` level-0 px."""
        self._receiver, self._tool.spot = receiver, spot
        self._tools.use(self._tool)

    def stop(self) -> None:
        self._tool.stop()

    def _pass_on(self, picked: Picked) -> None:
        assert self._receiver is not None and isinstance(picked, Box)
        self._receiver(picked)
