"""Choosing an encoder."""

from qtpy.QtWidgets import QComboBox, QWidget

from napari_splice.embedding import DEFAULT_ENCODER, ENCODERS
from napari_splice.gui.controls import Text, column, row


class EncoderChoice(QWidget):
    """The catalogue with each entry's terms. A timm name or a weights file may be typed."""

    def __init__(self) -> None:
        super().__init__()
        self.choice = QComboBox()
        self.choice.setEditable(True)
        self.choice.addItems(list(ENCODERS))
        self.choice.setCurrentText(DEFAULT_ENCODER)
        self.choice.currentTextChanged.connect(self._describe)
        self.terms = Text()
        column(row("Encoder", self.choice), self.terms, on=self)
        self._describe()

    @property
    def name(self) -> str:
        return self.choice.currentText().strip()

    def _describe(self) -> None:
        if (spec := ENCODERS.get(self.name)) is None:
            self.terms.setText("A timm model or a weights file of your own.")
        else:
            access = ", needs a Hugging Face account" if spec.gated else ""
            self.terms.setText(f"{spec.title}: {spec.licence}, {spec.megabytes:,} MB{access}.")
