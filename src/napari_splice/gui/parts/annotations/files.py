"""Importing and exporting annotations in the window: by a button, or by dropping a file."""

from collections.abc import Callable, Sequence
from pathlib import Path

from qtpy.QtCore import QEvent, QObject, Qt

from napari_splice.annotation import ANNOTATION_SUFFIXES
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.models.annotations import AnnotationModel
from napari_splice.gui.models.task import timer
from napari_splice.gui.widgets.dialogs import choose_file, choose_output, confirm
from napari_splice.slide import Slide, bare_name

_KINDS = {"QuPath annotations": ".geojson", "Table of measurements": ".csv"}


def is_annotation_file(name: object) -> bool:
    return str(name).lower().endswith(ANNOTATION_SUFFIXES) and Path(str(name)).is_file()


class AnnotationFiles(QObject):
    def __init__(self, canvas: Canvas, model: AnnotationModel) -> None:
        super().__init__(canvas)
        self._canvas, self._model = canvas, model
        self._waiting: list[Path] = []
        self._outgoing: list[Slide | None] = []
        self._soon = timer(self, 0, self._import_waiting)
        self._panes: dict[QObject, Pane] = {}
        canvas.notice.follow(model.importing)
        canvas.opening.changed.connect(lambda: self._waiting and self._soon.start())
        model.imported.connect(canvas.notice.tell)
        model.doubted.connect(self._ask, Qt.ConnectionType.QueuedConnection)

    def watch(self, pane: Pane) -> None:
        """A file that is dropped on a pane goes to that pane's slide."""
        self._panes[pane.surface] = pane
        pane.surface.setAcceptDrops(True)
        pane.surface.installEventFilter(self)

    def receive(self, paths: Sequence[Path]) -> None:
        """Import into the slide in use, or into one that was dropped with them, once it is open."""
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

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() not in (QEvent.Type.DragEnter, QEvent.Type.Drop):
            return False
        names = [url.toLocalFile() for url in event.mimeData().urls()]
        if not names or not all(map(is_annotation_file, names)):
            return False  # It goes on to napari's canvas, which opens slides.
        event.setDropAction(Qt.DropAction.CopyAction)  # After a move, its source deletes it.
        event.accept()
        if event.type() == QEvent.Type.Drop:
            self._canvas.activate(self._panes[watched])
            self.receive([Path(name) for name in names])
        return True

    def _import_waiting(self) -> None:
        current = self._canvas.current.slide
        if not self._waiting:
            return
        if self._canvas.opening.running:
            self._outgoing = [current]
            return
        paths, outgoing, self._waiting, self._outgoing = self._waiting, self._outgoing, [], []
        # If their slide did not open, they must not go to the one before.
        if current in outgoing or (slide := current if outgoing else self._model.slide) is None:
            failure = f"{self._canvas.notice.text.text()}\n" if outgoing else ""
            self._canvas.notice.say(f"{failure}Open the slide, then drop {paths[0].name} on it.")
        else:
            self._model.import_files(paths, slide)

    def _ask(self, doubt: str, add_anyway: Callable[[], object]) -> None:
        if confirm(self._canvas.window, f"{doubt} Add its annotations all the same?"):
            add_anyway()
