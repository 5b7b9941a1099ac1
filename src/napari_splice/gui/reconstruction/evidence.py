"""Whether validations support the chosen ratio."""

from napari_splice.errors import ModelError
from napari_splice.evaluation.survival import supported_ratios
from napari_splice.gui.controls import WARNING_STYLE, Text, plain_tip

_SMALL = "font-size: 8pt;"


class Evidence(Text):
    def judge(self, weights: str | None, ratio: float) -> None:
        try:
            support = supported_ratios(weights)
        except ModelError:  # The compression says so.
            self.setText("")
            return
        supported = support.supports(ratio)
        beyond = "" if supported or not support.studies else f" They do not support {ratio:.0f}:1."
        self.restyle(_SMALL if supported else _SMALL + WARNING_STYLE)
        self.setText(support.summary + beyond)
        self.setToolTip(plain_tip(support.details))
