"""What the mouse does in the panes: one tool at a time, and moving the slide with any of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtGui import QKeyEvent, QMouseEvent
from qtpy.QtWidgets import QWidget

from napari_splice.gui.canvas.keys import Keys
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.widgets.bar import Bar, bar_button

_MOUSE_EVENTS = (
    QEvent.Type.MouseButtonPress,
    QEvent.Type.MouseButtonDblClick,
    QEvent.Type.MouseMove,
    QEvent.Type.MouseButtonRelease,
)


@dataclass(frozen=True)
class Pointer:
    pane: Pane
    xy: NDArray[np.float64]
    """In level-0 pixels. It may lie beside the slide."""
    screen: NDArray[np.float64]
    """x, y in the pane."""
    modifiers: Qt.KeyboardModifier


class Tool:
    """A use of the left mouse button. A tool overrides what it needs."""

    takes_mouse = True
    """False leaves the mouse to napari: to its camera, or to the mode of its active layer."""
    cursor = Qt.CursorShape.CrossCursor

    def __init__(self, name: str, tip: str = "", key: str = "", hint: str = "") -> None:
        self.name, self.tip, self.key, self.hint = name, tip, key, hint

    def started(self) -> None:
        """It has become the current tool."""

    def stopped(self) -> None:
        """Another tool is current now, perhaps in the middle of a drag."""

    def press(self, pointer: Pointer) -> None:
        """The button went down."""

    def drag(self, pointer: Pointer) -> None:
        """The mouse moved with the button down."""

    def release(self, pointer: Pointer) -> None:
        """The button went up."""

    def hover(self, pointer: Pointer) -> None:
        """The mouse moved with no button down."""

    def double_click(self, pointer: Pointer) -> None:
        """It comes after the press and the release of the first click, and has no release."""

    def key_pressed(self, event: QKeyEvent) -> bool:
        """Whether the tool has used the key. It is asked before all others."""
        return False


class Tools(QObject):
    changed = Signal()
    pane_used = Signal(object)
    """The user has clicked in this pane, or turned the wheel over it."""

    def __init__(self, bar: Bar, keys: Keys, parent: QObject) -> None:
        super().__init__(parent)
        self.move = Tool("Move", "Drag the slide. The wheel zooms.", "M")
        self.move.takes_mouse, self.move.cursor = False, Qt.CursorShape.ArrowCursor
        self.current = self.move
        self.buttons: dict[Tool, QWidget] = {}
        self._bar, self._keys = bar, keys
        self._panes: dict[QObject, Pane] = {}
        self._dragging: Tool | None = None
        self._panning_from: NDArray[np.float64] | None = None
        self.add(self.move, 0)
        keys.ask_first = lambda event: self.current.key_pressed(event)
        keys.bind("Esc", lambda _: self.use(None), "Go back to Move")

    def add(self, tool: Tool, order: int) -> None:
        """Give `tool` a button, to the right of those with a lower `order`."""

        def switch() -> None:
            self.use(None if self.current is tool else tool)

        tip = f"{tool.tip} (key {tool.key})" if tool.key else tool.tip
        self.buttons[tool] = bar_button(tool.name, switch, tip, checkable=True)
        self.add_widget(self.buttons[tool], order)
        if tool.key:
            self._keys.bind(tool.key, lambda _: switch(), tool.name)
        self._show()

    def add_widget(self, widget: QWidget, order: int) -> None:
        self._bar.add(widget, order)

    def use(self, tool: Tool | None) -> None:
        """Make `tool` current, or else Move."""
        before, self.current = self.current, tool or self.move
        if before is not self.current:
            self._dragging = None
            before.stopped()
        for pane in self._panes.values():
            pane.select_slide_layer()  # A layer that was being edited lets go of the mouse.
        if before is not self.current:
            self.current.started()
        self._show()
        self.changed.emit()

    def watch(self, pane: Pane) -> None:
        self._panes[pane.surface] = pane
        pane.surface.installEventFilter(self)
        self._show()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind in (QEvent.Type.MouseButtonPress, QEvent.Type.Wheel):
            self.pane_used.emit(self._panes[watched])
        if kind not in _MOUSE_EVENTS:
            return False
        pane = self._panes[watched]
        screen = np.array((event.position().x(), event.position().y()))
        return self._pan(pane, event, screen) or self._pass_on(pane, event, screen)

    def _pan(self, pane: Pane, event: QMouseEvent, screen: NDArray[np.float64]) -> bool:
        """The middle and the right button move the slide, and so does the left with Space.

        With Shift, a linked slide moves alone.
        """
        alone = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        if event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick):
            others = (Qt.MouseButton.MiddleButton, Qt.MouseButton.RightButton)
            left_too = (
                self._keys.space_held if self.current.takes_mouse else self._nudges(pane, alone)
            )
            wanted = pane.shown is not None or self.current.takes_mouse
            pans = wanted and (event.button() in others or left_too)
            self._panning_from = screen if pans else None
            return self._panning_from is not None
        if self._panning_from is None:
            return False
        (pane.nudge if alone else pane.pan)(*(self._panning_from - screen))
        self._panning_from = screen if event.type() == QEvent.Type.MouseMove else None
        return True

    def _nudges(self, pane: Pane, shifted: bool) -> bool:
        """A layer that is being edited has its own use for Shift."""
        return shifted and self.current is self.move and pane.viewer.scene.camera.mouse_pan

    def _pass_on(self, pane: Pane, event: QMouseEvent, screen: NDArray[np.float64]) -> bool:
        if not (tool := self.current).takes_mouse:
            return False
        pointer = Pointer(pane, pane.view.to_slide(screen), screen, event.modifiers())
        match event.type():
            case QEvent.Type.MouseButtonPress:
                self._dragging = tool
                tool.press(pointer)
            case QEvent.Type.MouseButtonDblClick:
                tool.double_click(pointer)
            case QEvent.Type.MouseMove if self._dragging is tool:
                tool.drag(pointer)
            case QEvent.Type.MouseMove:
                tool.hover(pointer)
            case QEvent.Type.MouseButtonRelease if self._dragging is tool:
                self._dragging = None
                tool.release(pointer)
        return True

    def _show(self) -> None:
        for tool, control in self.buttons.items():
            control.setChecked(tool is self.current)
        for pane in self._panes.values():
            pane.surface.setCursor(self.current.cursor)
            pane.viewer.help = self.current.hint
