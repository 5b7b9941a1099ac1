"""The place under the panes for one row of pictures at a time: a case's slides, or the matches."""

from functools import partial

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QSizePolicy, QToolButton, QVBoxLayout, QWidget

from napari_splice.gui.widgets.bar import Bar, bar_button

_ORDER_IN_THE_BAR = 200


class Strip(QWidget):
    changed = Signal()

    def __init__(self, bar: Bar) -> None:
        super().__init__()
        self.current: QWidget | None = None
        self.buttons: dict[QWidget, QToolButton] = {}
        self._bar = bar
        QVBoxLayout(self).setContentsMargins(0, 0, 0, 0)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.hide()

    def add(self, name: str, widget: QWidget, tip: str = "") -> None:
        """Give `widget` a button in the bar. It is shown at the height of its `sizeHint`."""
        control = bar_button(name, partial(self.switch, widget), tip, checkable=True)
        self.buttons[widget] = control
        self._bar.add(control, _ORDER_IN_THE_BAR)
        widget.hide()
        self.layout().addWidget(widget)

    def present(self, widget: QWidget) -> None:
        self.offer(widget, True)
        self._show(widget)

    def put_away(self, widget: QWidget) -> None:
        if self.current is widget:
            self._show(None)

    def switch(self, widget: QWidget) -> None:
        self._show(None if self.current is widget else widget)

    def offer(self, widget: QWidget, offered: bool) -> None:
        """Whether its button shows."""
        self.buttons[widget].setVisible(offered)
        if not offered:
            self.put_away(widget)

    def _show(self, wanted: QWidget | None) -> None:
        before, self.current = self.current, wanted
        for widget, control in self.buttons.items():
            widget.setVisible(widget is wanted)
            control.setChecked(widget is wanted)
        self.setVisible(wanted is not None)
        if before is not wanted:
            self.changed.emit()
