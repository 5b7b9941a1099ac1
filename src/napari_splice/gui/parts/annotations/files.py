"""Importing and exporting annotations in the window: by a button, or by dropping a file."""

from collections.abc import Callable, Sequence
from pathlib import Path

from qtpy.QtCore import QObject, Qt

from napari_splice.annotation import ANNOTATION_SUFFIXES
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.models.annotations import AnnotationModel
from napari_splice.gui.models.task import timer
from napari_splice.gui.widgets.dialogs import choose_file, choose_output, confirm
from napari_splice.slide import Slide, bare_name

_KINDS = {"QuPath annotations": ".geojson", "Table of measurements": ".csv"}


class AnnotationFiles(QObject):
    def __init__(self, canvas: Canvas, model: AnnotationModel) -> None:
        super().__init__(canvas)
        self._canvas, self._model = canvas, model
        self._waiting: list[Path] = []
        self._dropped_on: Slide | None = None  # None if slides came with them.
        self._soon = timer(self, 0, self._import_waiting)
        canvas.notice.follow(model.importing)
        canvas.opening.changed.connect(lambda: self._waiting and self._soon.start())
        canvas.drop_handlers.append(self._take_dropped)
        model.imported.connect(canvas.notice.tell)
        model.doubted.connect(self._ask, Qt.ConnectionType.QueuedConnection)

    def receive(self, paths: Sequence[Path]) -> None:
        """Import into the slide in use. If another is opening, only a file of its name is taken."""
        if not self._waiting:
            self._dropped_on = self._model.slide
        self._waiting += paths
        self._soon.start()

    def choose(self) -> None:
        kinds = f"Annotations ({' '.join(f'*{suffix}' for suffix in ANNOTATION_SUFFIXES)})"
        if path := choose_file(self._canvas.window, "Import annotations", kinds):
            self.receive([path])

    def export(self) -> None:
        from napari_splice.export import export_annotations

        slide, annotations = self._model.slide, self._model.in_use
        if slide is None or annotations is None:
            return
        listed, stem = list(annotations.saved), bare_name(slide.name)
        if path := choose_output(self._canvas.window, "Export annotations", stem, _KINDS):
            self._canvas.notice.save(
                path, lambda _: export_annotations(path, slide, listed, overwrite=True)
            )

    def _take_dropped(self, pane: Pane, paths: list[Path]) -> list[Path]:
        ours = [p for p in paths if p.name.lower().endswith(ANNOTATION_SUFFIXES) and p.is_file()]
        if ours:
            self._canvas.activate(pane)
            self.receive(ours)
            if ours != paths:
                self._dropped_on = None
        return [path for path in paths if path not in ours]

    def _import_waiting(self) -> None:
        if self._canvas.opening.running:
            self._dropped_on = None
            return
        paths, slide, self._waiting = self._waiting, self._model.slide, []
        taken = [p for p in paths if slide and (slide is self._dropped_on or _is_named(p, slide))]
        if slide is not None and taken:
            self._model.import_files(taken, slide)
        elif paths:
            failure = self._canvas.notice.text.text()
            advice = f"{paths[0].name} was not added. Open its slide, then drop it there."
            self._canvas.notice.say(f"{failure}\n{advice}".strip())

    def _ask(self, doubt: str, add_anyway: Callable[[], object]) -> None:
        if confirm(self._canvas.window, f"{doubt} Add its annotations all the same?"):
            add_anyway()


def _is_named(path: Path, slide: Slide) -> bool:
    """Such as a.xml or a.svs.geojson for a.svs."""
    names = (bare_name(slide.name), slide.name)
    return path.name.lower() in ((n + end).lower() for n in names for end in ANNOTATION_SUFFIXES)
