"""Whether validations support the chosen ratio."""

from napari_splice.errors import ModelError
from napari_splice.evaluation.survival import supported_ratios
from napari_splice.gui.controls import SMALL_STYLE, WARNING_STYLE, Text, plain_tip


class Evidence(Text):
    def judge(self, weights: str | None, ratio: float) -> None:
        try:
            support = supported_ratios(weights)
        except ModelError:  # The compression says so.
            self.setText("")
            return
        supported = support.supports(ratio)
        beyond = "" if supported or not support.studies else f" {ratio:.0f}:1 is not supported."
        self.restyle(SMALL_STYLE if supported else SMALL_STYLE + WARNING_STYLE)
        self.setText(support.summary + beyond)
        self.setToolTip(plain_tip(support.details))
