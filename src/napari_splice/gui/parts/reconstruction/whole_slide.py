"""The whole slide: compressing it, and browsing its copy beside it."""

from functools import partial
from pathlib import Path

from qtpy.QtCore import QObject
from qtpy.QtWidgets import QWidget

from napari_splice.compression.counterparts import find_counterpart, open_counterpart
from napari_splice.compression.folders import compressed_name
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.panes import SideBySide
from napari_splice.gui.canvas.streaming import with_levels
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.reconstruction import (
    CompressionModel,
    ReconstructionModel,
    quality_name,
)
from napari_splice.gui.models.task import Task
from napari_splice.gui.widgets.controls import WARNING_STYLE, Text, button, column, row
from napari_splice.gui.widgets.dialogs import choose_output, choose_slide
from napari_splice.gui.widgets.task_bar import TaskBar
from napari_splice.location import Location
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide

_WORST_SHOWN = 3


class CopyPane(QObject):
    """The current slide's compressed copy, or its original, in a pane."""

    def __init__(
        self, canvas: Canvas, panes: SideBySide, archives: ArchiveModel, model: CompressionModel
    ) -> None:
        super().__init__(canvas)
        self.task = Task(self)
        self._canvas, self._panes, self._archives, self._model = canvas, panes, archives, model
        canvas.current.changed.connect(self.task.reset)
        model.replacing.connect(self._close_copy)

    def _close_copy(self, path: Path) -> None:
        """An earlier copy would pass for the new one, and Windows cannot replace an open file."""
        if self._panes.shows(path.resolve()):
            self._panes.close()
        for shown in list(self._canvas.slides):
            if shown.slide.lossy and shown.slide.path.resolve() == path.resolve():
                self._canvas.close(shown)

    def open(self, at: Box | None = None) -> None:
        """Open the current slide's original or copy beside it; ask for it if it is not found."""
        canvas = self._canvas
        assert canvas.shown is not None
        slide, archive = canvas.shown.slide, self._archives.archive
        last = self._model
        known: list[Location | None] = [last.result.path if last.result else None, last.source]
        known += [shown.slide.path for shown in canvas.slides]

        def find(_: Progress) -> Slide | None:
            case = archive.case_of(slide) if archive and slide.lossy else None
            other = find_counterpart(slide, filter(None, [*known, case.path if case else None]))
            return other and with_levels(other)

        def show(other: Slide | None) -> None:
            title = "Where is the original?" if slide.lossy else "Where is the compressed copy?"
            if other is not None:
                self._show(other, at)
            elif path := choose_slide(canvas.window, title):
                self.task.start(
                    "Opening", lambda _: with_levels(open_counterpart(slide, path)), show
                )

        self.task.start("Opening", find, show)

    def _show(self, other: Slide, at: Box | None) -> None:
        canvas, shown = self._canvas, self._canvas.shown
        assert shown is not None
        ours, theirs = (f"{s.lossy or 'Original'}\n{s.name}" for s in (shown.slide, other))
        (pane,) = self._panes.open(self, ours, [theirs])
        pane.show_slide(other, frame=shown.frame)
        if at is not None:
            canvas.go_to(at)


class Outcome(QWidget):
    """The progress of compressing, and then what came of it."""

    def __init__(self, model: CompressionModel) -> None:
        super().__init__()
        self._model = model
        self.summary, self.remarks = Text(), Text(style=WARNING_STYLE)
        self.bar = TaskBar(model.task)
        column(self.summary, self.bar, self.remarks, on=self)
        model.task.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        model, result = self._model, self._model.result
        job = model.job if model.task.running or model.task.error else ""
        self.summary.setText(result.summary if result else job)
        self.remarks.setText(" ".join(result.remarks) if result else "")


class WholeSlideControls(QWidget):
    def __init__(
        self,
        current: CurrentSlide,
        settings: ReconstructionModel,
        model: CompressionModel,
        copy_pane: CopyPane,
    ) -> None:
        super().__init__()
        self.model, self._current, self._settings, self._pane = model, current, settings, copy_pane
        self.compress = button("Compress the slide…", self._compress, "All of it, at this quality")
        self.beside = button("", self._pane.open, "Browse the two side by side")
        self.worst = [
            button(str(rank + 1), partial(self._show_worst, rank)) for rank in range(_WORST_SHOWN)
        ]
        self._worst_row = row("Places that changed most", *self.worst)
        buttons = row(self.compress, self.beside)
        column(buttons, TaskBar(self._pane.task), Outcome(model), self._worst_row, on=self)
        for signal in (model.task.changed, current.changed):
            signal.connect(self._refresh)
        self._refresh()

    def _compress(self) -> None:
        slide, settings = self._current.slide, self._settings
        assert slide is not None
        title, name = f"Compress at {quality_name(settings.ratio)}", compressed_name(slide.path)
        if path := choose_output(self, title, name, {"Compressed slide": ".vaez"}):
            self.model.compress(slide, path, settings.ratio, settings.weights)

    def _show_worst(self, rank: int) -> None:
        assert self.model.result is not None
        self._pane.open(self.model.result.worst[rank].box)

    def _refresh(self) -> None:
        slide, result, lossy = self._current.slide, self.model.result, self._settings.from_copy
        self.compress.setEnabled(not lossy and not self.model.task.running)
        self.beside.setText("Compare with original" if lossy else "Compare with its copy")
        about = result and slide and slide.path in (self.model.source, result.path)
        worst = result.worst if result and about else []
        self._worst_row.setVisible(bool(worst))
        for rank, control in enumerate(self.worst):
            control.setVisible(rank < len(worst))
        for control, tile in zip(self.worst, worst, strict=False):
            control.setToolTip(f"Compare this place (PSNR {tile.psnr:.1f} dB)")
