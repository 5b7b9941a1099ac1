"""Compressing the whole slide, and browsing a compressed copy beside its original."""

from pathlib import Path

from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QWidget

from napari_splice.compression import Compressed, compress
from napari_splice.compression.folders import compressed_name
from napari_splice.compression.twins import find_twin, open_twin
from napari_splice.gui.archive.model import ArchiveModel
from napari_splice.gui.controls import WARNING_STYLE, TaskBar, Text, button, column, row
from napari_splice.gui.dialogs import choose_output, choose_slide
from napari_splice.gui.reconstruction.model import ReconstructionModel
from napari_splice.gui.side_by_side import SideBySide
from napari_splice.gui.streaming import with_levels
from napari_splice.gui.task import Task
from napari_splice.gui.workspace import Workspace
from napari_splice.progress import Progress
from napari_splice.slide import Box, Slide, open_slide

_WORST_SHOWN = 3


class WholeSlideModel(QObject):
    """One for a window. Compressing goes on while the user turns to other slides."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.result: Compressed | None = None
        self.source: Path | None = None
        self.compressing, self.opening = Task(self), Task(self)
        self._workspace = workspace
        workspace.current_changed.connect(self.opening.reset)

    def compress(self, slide: Slide, out: Path, ratio: int, model: str | None) -> None:
        given = None if slide.calibration.origin == "objective" else slide.mpp

        def work(progress: Progress) -> Compressed:
            # Its own handle, since the user may close the slide meanwhile.
            with open_slide(slide.path, given) as own:
                return compress(
                    own, out, ratio=ratio, model=model, overwrite=True, progress=progress
                )

        self.source = slide.path
        self._set(None)
        self.compressing.start("Compressing", work, self._set)

    def show_twin(self, at: Box | None = None) -> None:
        """Open the current slide's original or copy beside it; ask for it if it is not found."""
        workspace = self._workspace
        assert workspace.current is not None
        slide, archive = workspace.current.slide, workspace.model(ArchiveModel).archive
        known = [self.result.path if self.result else None, self.source]
        known += [shown.slide.path for shown in workspace.slides]

        def find(_: Progress) -> Slide | None:
            case = archive.case_of(slide) if archive and slide.lossy else None
            twin = find_twin(slide, filter(None, [*known, case.path if case else None]))
            return twin and with_levels(twin)

        def show(twin: Slide | None) -> None:
            title = "Where is the original?" if slide.lossy else "Where is the compressed copy?"
            if twin is not None:
                self._show(twin, at)
            elif path := choose_slide(workspace.window, title):
                self.opening.start("Opening", lambda _: with_levels(open_twin(slide, path)), show)

        self.opening.start("Opening", find, show)

    def _show(self, twin: Slide, at: Box | None) -> None:
        workspace, shown = self._workspace, self._workspace.current
        assert shown is not None
        ours, theirs = (f"{s.lossy or 'Original'}\n{s.name}" for s in (shown.slide, twin))
        (pane,) = workspace.model(SideBySide).open(self, ours, [theirs])
        pane.show_slide(twin, frame=shown.frame)
        if at is not None:
            workspace.go_to(at)

    def _set(self, result: Compressed | None) -> None:
        self.result = result
        self.changed.emit()


class WholeSlideControls(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._settings = workspace.model(ReconstructionModel)
        model = self.model = workspace.model(WholeSlideModel)
        self.compress = button("Compress the slide…", self._compress, "All of it, at this ratio")
        self.beside = button("", model.show_twin)
        self.summary, self.remarks = Text(), Text(style=WARNING_STYLE)
        self.worst = [
            button("", lambda rank=rank: self._show_worst(rank), "Compare this place")  # type: ignore[misc]
            for rank in range(_WORST_SHOWN)
        ]
        self._worst_row = row("Worst places", *self.worst)
        bars = TaskBar(model.compressing), TaskBar(model.opening)
        column(
            row(self.compress, self.beside),
            *bars,
            self.summary,
            self.remarks,
            self._worst_row,
            on=self,
        )
        for signal in (model.changed, model.compressing.changed, workspace.current_changed):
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
        self.model.show_twin(self.model.result.worst[rank].box)

    def _refresh(self) -> None:
        shown, result = self._workspace.current, self.model.result
        lossy = shown is not None and shown.slide.lossy is not None
        self.compress.setEnabled(not lossy and not self.model.compressing.running)
        self.beside.setText("Beside its original" if lossy else "Beside its copy")
        self.summary.setText(result.summary if result else "")
        self.remarks.setText(" ".join(result.remarks) if result else "")
        about = result and shown and shown.slide.path in (self.model.source, result.path)
        worst = result.worst if result and about else []
        self._worst_row.setVisible(bool(worst))
        for rank, control in enumerate(self.worst):
            control.setVisible(rank < len(worst))
            control.setText(f"{worst[rank].psnr:.1f} dB" if rank < len(worst) else "")
