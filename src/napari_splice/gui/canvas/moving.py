"""The keys and the bar's controls that move, magnify, turn and mirror the pane in use."""

from dataclasses import replace
from functools import partial

from qtpy.QtCore import QObject, QSignalBlocker, Qt
from qtpy.QtWidgets import QLabel, QMenu, QSlider, QSpinBox, QToolButton, QWidgetAction

from napari_splice.gui.canvas.keys import Keys
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.widgets.bar import RIGHT_HALF, Bar, bar_button
from napari_splice.gui.widgets.controls import button, column, row, toggle

MAGNIFICATIONS = (1, 2, 5, 10, 20, 40)
_DIRECTIONS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}
_STEP, _FIELD = 0.15, 0.9  # Of the pane.
_TURN = 15
_ENLARGED = 1.1  # Screen pixels a scanned pixel.


def bind_moving_keys(keys: Keys) -> None:
    for key, (right, down) in _DIRECTIONS.items():
        keys.bind(key, partial(_shift, right * _STEP, down * _STEP), "Move")
        keys.bind(f"Shift+{key}", partial(_shift, right * _FIELD, down * _FIELD), "Move by a field")
    keys.bind("0", Pane.go_to, "Fit the whole slide")
    for digit, power in enumerate(MAGNIFICATIONS, 1):
        keys.bind(str(digit), partial(Pane.magnify, magnification=power), "Go to 1× up to 40×")
    for key, factor in (("+", 2), ("=", 2), ("-", 0.5)):
        keys.bind(key, partial(Pane.zoom, factor=factor), "Zoom in and out")
    keys.bind("[", partial(_turn, -_TURN), "Turn")
    keys.bind("]", partial(_turn, _TURN), "Turn")
    keys.bind("\\", _straighten, "Turn back to as scanned")
    keys.bind("F", _flip, "Mirror")


def _shift(right: float, down: float, pane: Pane) -> None:
    width, height = pane.view.size
    pane.pan(right * width, down * height)


def _turn(degrees: float, pane: Pane) -> None:
    pane.orient(pane.view.turned(degrees))


def _flip(pane: Pane) -> None:
    pane.orient(pane.view.flipped())


def _straighten(pane: Pane) -> None:
    pane.orient(replace(pane.view, angle=0, mirrored=False))


class MovingControls(QObject):
    def __init__(self, bar: Bar, pane: Pane) -> None:
        super().__init__(bar)
        self._pane = pane
        self.fit = bar_button("Fit", lambda: self._pane.go_to(), "Show the whole slide (key 0)")
        self.objectives = {
            power: bar_button(f"{power}×", partial(self._magnify, power), f"Key {key}")
            for key, power in enumerate(MAGNIFICATIONS, 1)
        }
        self.magnification = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.magnification.setStyleSheet("font-weight: bold; font-size: 12pt; min-width: 52px;")
        self.turn = bar_button("Turn", lambda: None, "Turn or mirror the slide")
        self.turn.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.slider = QSlider(Qt.Orientation.Horizontal, minimum=-180, maximum=180)
        self.degrees = QSpinBox(minimum=-180, maximum=180, suffix="°", wrapping=True)
        self.mirror = toggle("Mirror", lambda _: _flip(self._pane), "Key F")
        self.straighten = button("As scanned", lambda: _straighten(self._pane), "Key \\")
        self.turn.setMenu(self._turning_menu())
        for control in (self.fit, *self.objectives.values(), self.magnification, self.turn):
            bar.add(control, RIGHT_HALF)
        self._connect()

    def follow(self, pane: Pane) -> None:
        self._pane.view_changed.disconnect(self._show)
        self._pane.slide_changed.disconnect(self._show)
        self._pane = pane
        self._connect()

    def _connect(self) -> None:
        self._pane.view_changed.connect(self._show)
        self._pane.slide_changed.connect(self._show)
        self._show()

    def _turning_menu(self) -> QMenu:
        self.slider.valueChanged.connect(self._set_angle)
        self.degrees.valueChanged.connect(self._set_angle)
        quarters = (
            button(text, partial(self._turn_by, degrees))
            for text, degrees in (("90° left", -90), ("90° right", 90))
        )
        panel = column(
            row(self.slider, self.degrees, grow=self.slider),
            row(*quarters, self.mirror, self.straighten),
        )
        panel.layout().setContentsMargins(6, 6, 6, 6)
        menu = QMenu(self.turn)
        menu.addAction(holder := QWidgetAction(menu))
        holder.setDefaultWidget(panel)
        return menu

    def _magnify(self, power: float) -> None:
        self._pane.magnify(power)

    def _turn_by(self, degrees: int) -> None:
        _turn(degrees, self._pane)

    def _set_angle(self, degrees: int) -> None:
        self._pane.orient(replace(self._pane.view, angle=degrees % 360))

    def _show(self) -> None:
        pane, view = self._pane, self._pane.view
        filled = any(layer.visible for layer in pane.own_layers) or pane.shown is not None
        self.fit.setEnabled(pane.shown is not None)
        self.turn.setEnabled(filled)
        for control in self.objectives.values():
            control.setEnabled(filled and pane.magnification is not None)
        self.magnification.setText(pane.magnification_text if filled else "")
        if pane.magnification is None:
            tip = "The magnification is unknown until you enter the µm per pixel under Slide."
        elif view.scale > _ENLARGED:
            tip = "This is more than the scan holds, so the picture is only enlarged."
        else:
            tip = "The magnification"
        self.magnification.setToolTip(tip)
        degrees = 180 - (180 - round(view.angle)) % 360
        with QSignalBlocker(self.slider), QSignalBlocker(self.degrees):
            self.slider.setValue(degrees)
            if self.degrees.value() != degrees:
                self.degrees.setValue(degrees)
        self.mirror.setChecked(view.mirrored)
        self.turn.setText(f"{degrees}°" if degrees and filled else "Turn")
