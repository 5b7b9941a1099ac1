"""The ways in which a slide reaches the canvas: chosen, dropped, pasted, or read by another."""

import atexit
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from napari.layers import Image, Layer
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QApplication

from napari_splice.batch import Failure
from napari_splice.errors import OutputError, SpliceError
from napari_splice.gui.canvas import private
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.streaming import with_levels
from napari_splice.gui.widgets.dialogs import choose_slide
from napari_splice.progress import Progress
from napari_splice.slide import SLIDE_SUFFIXES, Slide, open_slide
from napari_splice.slide.finding import slide_files

_ARCHIVE = ".splice"


def first_slide(path: Path) -> Slide:
    """The slide in a file, or the first that opens in a folder. Next leads to the rest."""
    failed: list[Failure] = []
    for file in slide_files(path, failed) if path.is_dir() else [path]:
        try:
            return open_slide(file)
        except SpliceError as error:
            failed.append(Failure(file, str(error)))
    raise SpliceError(failed[0].reason)


class SlideOpener(QObject):
    foreign_changed = Signal()
    """`foreign` may be another."""
    archive_given = Signal(object)

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self.current = canvas.current
        self._canvas = canvas
        canvas.viewer.layers.events.inserted.connect(self._announce_foreign)
        canvas.viewer.layers.events.removed.connect(self._announce_foreign)

    def choose(self) -> None:
        if path := choose_slide(self._canvas.window):
            self.open([path])

    def open(self, paths: Sequence[Path]) -> None:
        """Open slides, folders and archives in the background. A bad one stops no other."""
        for path in paths:
            if path.suffix.lower() == _ARCHIVE:
                self.archive_given.emit(path)
        paths = [path for path in paths if path.suffix.lower() != _ARCHIVE]

        def work(progress: Progress) -> tuple[list[Slide], list[str]]:
            slides, errors = [], []
            for done, path in enumerate(paths):
                progress("Opening the slide", done, len(paths))
                try:
                    slides.append(with_levels(first_slide(path)))
                except SpliceError as error:
                    errors.append(str(error))
            return slides, errors

        def show(found: tuple[list[Slide], list[str]]) -> None:
            for slide in found[0]:
                self._canvas.add(slide)
            self._canvas.notice.say("\n".join(found[1]))

        if paths:
            self._canvas.opening.start("Opening the slide", work, show)

    def take_from_napari(self) -> None:
        """From now on no slide meets napari's reader prompt, whose default loads all of it."""

        def take(names: list[str]) -> list[str]:
            if ours := [Path(name) for name in names if _is_ours(Path(name))]:
                self.open(ours)
            return [name for name in names if Path(name) not in ours]

        private.intercept_opening(self._canvas.qt_viewer, take)

    @property
    def foreign(self) -> Path | None:
        """A slide that another reader has opened, so that no part can use it."""
        return next(filter(None, map(_foreign_path, self._canvas.viewer.layers)), None)

    def reopen_foreign(self) -> None:
        canvas, path = self._canvas, self.foreign
        assert path is not None
        layers = [layer for layer in canvas.viewer.layers if _foreign_path(layer) == path]
        canvas.own_layers.update(layers)  # They must share the slide's units until they go.
        canvas.open_with(lambda: open_slide(path), then=lambda: list(map(canvas.discard, layers)))

    def paste(self) -> None:
        """Open the clipboard's image, from a private file that goes with the window."""
        image = QApplication.clipboard().image()
        if image.isNull():
            self._canvas.notice.say("The clipboard holds no image. Copy one, then paste again.")
            return
        path = self._folder / f"Pasted image {len(self.current.pasted) + 1}.png"
        self.current.pasted.append(path)

        def save_and_open() -> Slide:
            # The screen's resolution says nothing of the tissue's scale.
            image.setDotsPerMeterX(1)
            image.setDotsPerMeterY(1)
            if not image.save(str(path)):
                raise OutputError(f"Cannot write the pasted image to {path}.")
            return open_slide(path)

        self._canvas.open_with(save_and_open)

    @cached_property
    def _folder(self) -> Path:
        folder = TemporaryDirectory(prefix="napari-splice-", ignore_cleanup_errors=True)
        self.destroyed.connect(folder.cleanup)
        atexit.register(folder.cleanup)
        return Path(folder.name)

    def _announce_foreign(self) -> None:
        self.foreign_changed.emit()


def _is_ours(path: Path) -> bool:
    if path.is_dir():
        return path.suffix.lower() != ".zarr"
    return path.is_file() and path.suffix.lower() in (*SLIDE_SUFFIXES, _ARCHIVE)


def _foreign_path(layer: Layer) -> Path | None:
    if isinstance(layer, Image) and not isinstance(layer.metadata.get("slide"), Slide):
        path = Path(layer.source.path or "")
        return path if path.suffix.lower() in SLIDE_SUFFIXES else None
    return None
