"""Keys that work alike in every pane, and wherever else no control has a use for them."""

from collections.abc import Callable
from weakref import WeakSet

from qtpy.QtCore import QEvent, QKeyCombination, QObject, Qt
from qtpy.QtGui import QKeyEvent, QKeySequence
from qtpy.QtWidgets import QWidget

from napari_splice.gui.canvas.pane import Pane

Action = Callable[[Pane], object]
_EDITING = (Qt.Key.Key_Delete, Qt.Key.Key_Backspace, Qt.Key.Key_Return, Qt.Key.Key_Enter)


class Keys(QObject):
    def __init__(self, active: Callable[[], Pane], parent: QObject) -> None:
        super().__init__(parent)
        self.meanings: dict[str, list[str]] = {}
        """What can be done, and the keys that do it."""
        self.ask_first: Callable[[QKeyEvent], bool] = lambda _: False
        self.space_held = False
        self._active = active
        self._not_editing: WeakSet[QObject] = WeakSet()
        self._actions: dict[QKeySequence, Action] = {}

    def bind(self, key: str, action: Action, meaning: str) -> None:
        """Call `action` with the pane in use when `key`, such as "Ctrl+Z", is pressed."""
        self._actions[QKeySequence(key)] = action
        if key not in self.meanings.setdefault(meaning, []):
            self.meanings[meaning].append(key)

    def watch(self, widget: QWidget, *, editing: bool = True) -> None:
        """Take the keys that reach `widget`, also from children that did not use them.

        Without `editing`, Delete, Enter and those with Ctrl are meant for something else there.
        """
        if not editing:
            self._not_editing.add(widget)
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.FocusOut:
            self.space_held = False
        if kind not in (QEvent.Type.KeyPress, QEvent.Type.KeyRelease):
            return False
        control = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        if watched in self._not_editing and (control or event.key() in _EDITING):
            return False
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self.space_held = kind == QEvent.Type.KeyPress
        return kind == QEvent.Type.KeyPress and (self.ask_first(event) or self._act(event))

    def _act(self, event: QKeyEvent) -> bool:
        pane = self._active()
        layer = pane.viewer.layers.selection.active
        if layer is not None and layer not in pane.own_layers:
            return False  # It is no slide's, and napari's keys apply.
        if layer is not None and layer.mode != "pan_zoom" and event.text():
            return False  # napari's keys choose among the layer's tools.
        held = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        # Some keyboards need Shift or AltGr for a digit or a sign.
        typed = event.text() if event.text().isprintable() and not event.text().isalpha() else ""
        for key in (QKeySequence(QKeyCombination(held, Qt.Key(event.key()))), QKeySequence(typed)):
            if action := self._actions.get(key):
                action(pane)
                return True
        return False
