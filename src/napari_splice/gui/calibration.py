"""Entering µm/px."""

from qtpy.QtWidgets import QLineEdit, QWidget

from napari_splice.errors import SpliceError, UncalibratedError
from napari_splice.gui.controls import WARNING_STYLE, Text, button, column, row
from napari_splice.gui.workspace import Workspace


class MppField(QLineEdit):
    """Free text, because a spin box would silently read 0,5 as 5."""

    def __init__(self) -> None:
        super().__init__()
        self.setPlaceholderText("0.5 at 20×, 0.25 at 40×")

    def value(self) -> float:
        try:
            return float(self.text().replace(",", "."))
        except ValueError:
            raise UncalibratedError(
                f"“{self.text()}” is not a number of µm per pixel, such as 0.5."
            ) from None


class CalibrationEntry(QWidget):
    """Sets the current slide's µm/px, which is remembered for that slide."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.field = MppField()
        self.field.returnPressed.connect(self._apply)
        self.set_button = button("Set", self._apply, "Remembered for this slide")
        self.error = Text(style=WARNING_STYLE)
        line = row("µm per pixel", self.field, self.set_button)
        line.layout().setStretch(1, 4)
        column(line, self.error, on=self)
        workspace.current_changed.connect(self._clear)

    def _apply(self) -> None:
        try:
            self._workspace.calibrate(self.field.value())
        except SpliceError as error:
            self.error.setText(str(error))

    def _clear(self) -> None:
        self.field.clear()
        self.error.setText("")


class CalibrationRequest(QWidget):
    """Asks for µm/px while the current slide has none, in the parts that need it."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.entry = CalibrationEntry(workspace)
        question = Text("This slide does not state its scale. Enter it once:", WARNING_STYLE)
        column(question, self.entry, on=self)
        workspace.current_changed.connect(self._follow)
        if not self.needed:
            self.hide()

    @property
    def needed(self) -> bool:
        shown = self._workspace.current
        return shown is not None and shown.slide.mpp is None and shown.slide.brightfield

    def _follow(self) -> None:
        self.setVisible(self.needed)
