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
        self.restyle(SMALL_STYLE if ratio <= support.highest else SMALL_STYLE + WARNING_STYLE)
        self.setText(support.summary)
        self.setToolTip(plain_tip(support.details if support.studies else ""))
