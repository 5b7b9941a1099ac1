"""The controls for the whole slide: compressing it, and comparing it with its copy."""

from functools import partial

from qtpy.QtWidgets import QWidget

from napari_splice.compression.folders import compressed_name
from napari_splice.gui.controls import WARNING_STYLE, Text, button, column, row
from napari_splice.gui.dialogs import choose_output
from napari_splice.gui.reconstruction.compressing import Compressing
from napari_splice.gui.reconstruction.model import ReconstructionModel
from napari_splice.gui.reconstruction.twin import Twin
from napari_splice.gui.task_bar import TaskBar
from napari_splice.gui.workspace import Workspace

_WORST_SHOWN = 3


class Outcome(QWidget):
    """The progress of compressing, and then what came of it."""

    def __init__(self, model: Compressing) -> None:
        super().__init__()
        self._model = model
        self.summary, self.remarks = Text(), Text(style=WARNING_STYLE)
        self.bar = TaskBar(model.task)
        column(self.summary, self.bar, self.remarks, on=self)
        model.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        model, result = self._model, self._model.result
        job = model.job if model.task.running or model.task.error else ""
        self.summary.setText(result.summary if result else job)
        self.remarks.setText(" ".join(result.remarks) if result else "")


class WholeSlideControls(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._settings = workspace.model(ReconstructionModel)
        model = self.model = workspace.model(Compressing)
        self._twin = workspace.model(Twin)
        self.compress = button("Compress the slide…", self._compress, "All of it, at this ratio")
        self.beside = button("", self._twin.open, "Browse the two side by side")
        self.worst = [
            button(str(rank + 1), partial(self._show_worst, rank)) for rank in range(_WORST_SHOWN)
        ]
        self._worst_row = row("Places that changed most", *self.worst)
        buttons = row(self.compress, self.beside)
        column(buttons, TaskBar(self._twin.task), Outcome(model), self._worst_row, on=self)
        for signal in (model.changed, workspace.current_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _compress(self) -> None:
        assert self._workspace.current is not None
        slide, settings = self._workspace.current.slide, self._settings
        title, name = f"Compress at {settings.ratio}:1", compressed_name(slide.path)
        if path := choose_output(self, title, name, {"Compressed slide": ".vaez"}):
            self.model.compress(slide, path, settings.ratio, settings.weights)

    def _show_worst(self, rank: int) -> None:
        assert self.model.result is not None
        self._twin.open(self.model.result.worst[rank].box)

    def _refresh(self) -> None:
        shown, result = self._workspace.current, self.model.result
        lossy = shown is not None and shown.slide.lossy is not None
        self.compress.setEnabled(not lossy and not self.model.task.running)
        self.beside.setText("Compare with original" if lossy else "Compare with its copy")
        about = result and shown and shown.slide.path in (self.model.source, result.path)
        worst = result.worst if result and about else []
        self._worst_row.setVisible(bool(worst))
        for rank, control in enumerate(self.worst):
            control.setVisible(rank < len(worst))
        for control, tile in zip(self.worst, worst, strict=False):
            control.setToolTip(f"Compare this place (PSNR {tile.psnr:.1f} dB)")
