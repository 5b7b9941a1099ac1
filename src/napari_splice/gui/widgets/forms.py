"""Forms of magicgui fields, and the forms that several parts share."""

from collections.abc import Mapping
from typing import Any

from magicgui.widgets import ComboBox, Container, FileEdit, LineEdit, Widget
from qtpy.QtCore import QSignalBlocker, Signal
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QComboBox, QLabel, QLineEdit, QSpinBox, QWidget

from napari_splice.embedding import DEFAULT_ENCODER, ENCODERS, usable_encoders
from napari_splice.errors import SpliceError, UncalibratedError
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.widgets.controls import WARNING_STYLE, Text, button, column, row

MPP_EXAMPLES = "0.5 at 20×, 0.25 at 40×"


class Form(QWidget):
    """Named fields with captions. `form[name]` is a field."""

    edited = Signal()
    """The user has chosen a value or finished typing one."""

    def __init__(self, **fields: Widget) -> None:
        super().__init__()
        self._fields: dict[str, Any] = fields
        self._container: Container[Widget] = Container()
        self._container.extend(fields.values())
        self._container.margins = (0, 0, 0, 0)
        self._container.native.layout().setSpacing(4)
        column(self._container.native, on=self)
        for field in self._fields.values():
            control = field.native
            if isinstance(control, QLineEdit):
                control.editingFinished.connect(self.edited)
            elif isinstance(control, QSpinBox):
                control.setKeyboardTracking(False)
                control.valueChanged.connect(self.edited)
            elif isinstance(control, QComboBox):
                control.setSizeAdjustPolicy(
                    QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
                )
                control.currentIndexChanged.connect(self.edited)
            elif isinstance(field, FileEdit):
                field.line_edit.native.editingFinished.connect(self.edited)
                field.choose_btn.native.clicked.connect(self.edited)

    def showEvent(self, event: QShowEvent) -> None:
        """magicgui lines up the captions before napari's style has made them wider."""
        captions = self._container.native.findChildren(QLabel)
        for caption in captions:
            caption.setMinimumWidth(max(other.sizeHint().width() for other in captions))

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def values(self) -> dict[str, Any]:
        """With what is still being typed: on macOS a click on a button does not end that."""
        with QSignalBlocker(self):
            for box in self.findChildren(QSpinBox):
                box.interpretText()
        return {name: field.value for name, field in self._fields.items()}

    def fill(self, **values: object) -> None:
        """Follow a model, without a signal."""
        with QSignalBlocker(self):
            for name, value in values.items():
                if self[name].value != value:
                    self[name].value = value


def choice_field(label: str, options: Mapping[str, object], **more: Any) -> ComboBox:
    """A list of texts, each of which stands for a value."""
    return ComboBox(label=label, choices=list(options.items()), **more)


def text_field(label: str, placeholder: str) -> LineEdit:
    field = LineEdit(label=label)
    field.native.setPlaceholderText(placeholder)
    return field


def parse_mpp(text: str) -> float:
    """µm/px is typed as free text, because a spin box would silently read 0,5 as 5."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise UncalibratedError(f"“{text}” is not a number of µm per pixel, such as 0.5.") from None


class EncoderForm(Form):
    """The encoders that can run here, with the terms of each."""

    def __init__(self) -> None:
        names = [n for n in usable_encoders() if n not in ENCODERS or not ENCODERS[n].needs_file]
        listed = {name: name for name in names} | {"Another…": ""}
        super().__init__(
            listed=choice_field("Encoder", listed, value=DEFAULT_ENCODER),
            own=text_field("Name or file", "A model's name, folder or weights file"),
        )
        self.terms = Text()
        self.layout().insertWidget(1, self.terms)
        self.edited.connect(self._describe)
        self._describe()

    @property
    def encoder(self) -> str:
        return self["listed"].value or self["own"].value.strip()

    def _describe(self) -> None:
        spec = ENCODERS.get(self["listed"].value)
        self["own"].visible = not self["listed"].value
        size = f", {spec.megabytes:,} MB" if spec and spec.repository else ""
        self.terms.setText(f"{spec.title}: {spec.licence}, {spec.access}{size}." if spec else "")


class CalibrationEntry(QWidget):
    """Sets the current slide's µm/px. With `only_if_needed`, it shows while there is none."""

    def __init__(self, current: CurrentSlide, *, only_if_needed: bool = True) -> None:
        super().__init__()
        self._current, self._only_if_needed = current, only_if_needed
        self.field = QLineEdit(placeholderText=MPP_EXAMPLES)
        self.field.returnPressed.connect(self._apply)
        self._error = Text(style=WARNING_STYLE)
        question = "This slide does not state its scale. Enter it once:" if only_if_needed else ""
        apply = button("Set", self._apply, "Remembered for this slide")
        line = row("µm per pixel", self.field, apply, grow=self.field)
        column(Text(question, WARNING_STYLE), line, self._error, on=self)
        current.changed.connect(self._follow)
        self._follow()

    def _apply(self) -> None:
        try:
            self._current.calibrate(parse_mpp(self.field.text()))
        except SpliceError as error:
            self._error.setText(str(error))

    def _follow(self) -> None:
        self.field.clear()
        self._error.setText("")
        wanted = self._current.needs_calibration or not self._only_if_needed
        if not wanted or self.parent() is not None:  # Else it would open as a window.
            self.setVisible(wanted)
