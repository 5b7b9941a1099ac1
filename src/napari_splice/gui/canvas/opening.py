"""The ways in which a slide reaches the canvas: chosen, dropped, pasted, or read by another."""

import atexit
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from napari.layers import Image, Layer
from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtGui import QDropEvent
from qtpy.QtWidgets import QApplication

from napari_splice.batch import Failure
from napari_splice.errors import OutputError, SpliceError
from napari_splice.gui.canvas import private
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.pane import Pane
from napari_splice.gui.canvas.streaming import with_levels
from napari_splice.gui.widgets.dialogs import ask_url, choose_folder, choose_slide
from napari_splice.location import Location, Place, Url, as_location, is_url
from napari_splice.progress import Progress
from napari_splice.slide import SLIDE_SUFFIXES, Slide, open_slide
from napari_splice.slide.finding import slide_files

_ARCHIVE = ".splice"
_MOST_ERRORS = 4


def first_slide(path: Location) -> Slide:
    """The slide in a file, or the first that opens in a folder. Next leads to the rest."""
    failed: list[Failure] = []
    for file in slide_files(path, failed) if _may_be_folder(path) else [path]:
        try:
            return open_slide(file)
        except SpliceError as error:
            failed.append(Failure(file, str(error)))
    raise SpliceError(failed[0].reason)


class SlideOpener(QObject):
    foreign_changed = Signal()
    """`foreign` may be another."""
    archive_given = Signal(object)
    several_given = Signal(list)
    """The first of these slides is open now. The list is empty if a folder was given."""
    dropped_beside = Signal(object, list)
    """Slides were dropped on a pane other than the main one."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self.current, self.keys = canvas.current, canvas.keys
        self._canvas = canvas
        canvas.viewer.layers.events.inserted.connect(self._announce_foreign)
        canvas.viewer.layers.events.removed.connect(self._announce_foreign)
        self._panes: dict[QObject, Pane] = {}
        self._watch(canvas.main)
        canvas.pane_added.connect(self._watch)

    def choose(self) -> None:
        if path := choose_slide(self._canvas.window):
            self.open([path])

    def choose_folder(self) -> None:
        if path := choose_folder(self._canvas.window, "Open a folder of slides"):
            self.open([path])

    def choose_url(self) -> None:
        if url := ask_url(self._canvas.window):
            self.open([url])

    def open(self, places: Sequence[Place]) -> None:
        """Open archives, and the first of the slides and folders that opens, in the background."""
        paths = self._slides_among(self._canvas.main, places)

        def work(progress: Progress) -> tuple[Slide | None, list[str], list[Location]]:
            errors: list[str] = []
            files = slide_files(paths, []) if len(paths) > 1 else []
            for path in paths:
                progress("Opening the slide", 0, 0)
                try:
                    return with_levels(first_slide(path)), errors, files
                except SpliceError as error:
                    errors.append(str(error))
            return None, errors, files

        def show(found: tuple[Slide | None, list[str], list[Location]]) -> None:
            slide, errors, files = found
            if slide is not None:
                given = len(paths) == 1 and slide.name == paths[0].name
                self._canvas.add(slide)
                if not given:
                    self.several_given.emit(files)
            self._canvas.notice.say("\n".join(errors[:_MOST_ERRORS]))

        if paths:
            self._canvas.opening.start("Opening the slide", work, show)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """napari gets what is dropped on its own canvas, but for what a drop handler takes."""
        if event.type() != QEvent.Type.Drop:
            return False
        pane, places = self._panes[watched], dropped_places(event)
        if pane is not self._canvas.main:
            if slides := self._slides_among(pane, places):
                self.dropped_beside.emit(pane, slides)
        elif len(rest := self._offer_to_handlers(pane, places)) == len(places):
            return False
        else:
            self.open(rest)
        event.setDropAction(Qt.DropAction.CopyAction)  # After a move, its source deletes it.
        event.accept()
        return True

    def take_from_napari(self) -> None:
        """From now on no slide meets napari's reader prompt, whose default loads all of it."""

        def take(names: list[str]) -> list[str]:
            if ours := list(filter(_is_ours, names)):
                self.open(ours)
            return [name for name in names if name not in ours]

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
        canvas.open_with(partial(open_slide, path), then=lambda: list(map(canvas.discard, layers)))

    def paste(self) -> None:
        """Open the clipboard's URL, or its image from a private file that goes with the window."""
        image, text = QApplication.clipboard().image(), QApplication.clipboard().text()
        if image.isNull() and is_url(text):
            self.open([text])
            return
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

        self._canvas.open_with(save_and_open, replacing=False)

    @cached_property
    def _folder(self) -> Path:
        folder = TemporaryDirectory(prefix="napari-splice-", ignore_cleanup_errors=True)
        self.destroyed.connect(folder.cleanup)
        atexit.register(folder.cleanup)
        return Path(folder.name)

    def _announce_foreign(self) -> None:
        self.foreign_changed.emit()

    def _watch(self, pane: Pane) -> None:
        self._panes[pane.widget] = pane
        pane.widget.installEventFilter(self)

    def _offer_to_handlers(self, pane: Pane, places: Sequence[Place]) -> list[Place]:
        files = rest = [Path(p) for p in places if not isinstance(p, Url) and "://" not in str(p)]
        for handler in self._canvas.drop_handlers:
            rest = handler(pane, list(rest))
        taken = set(files) - set(rest)
        return [place for place in places if Path(str(place)) not in taken]

    def _slides_among(self, pane: Pane, places: Sequence[Place]) -> list[Location]:
        """All else is handed to those who know it."""
        try:
            paths = list(map(as_location, self._offer_to_handlers(pane, places)))
        except SpliceError as error:
            self._canvas.notice.say(str(error))
            return []
        archives = [p for p in paths if isinstance(p, Path) and p.suffix.lower() == _ARCHIVE]
        for path in archives:
            self.archive_given.emit(path)
        return [path for path in paths if path not in archives]


def dropped_places(event: QDropEvent) -> list[str]:
    urls = event.mimeData().urls()
    return [url.toLocalFile() or bytes(url.toEncoded().data()).decode() for url in urls]


def _may_be_folder(path: Location) -> bool:
    return path.is_dir() or (isinstance(path, Url) and path.in_bucket)


def _is_ours(name: str) -> bool:
    if is_url(name) or (path := Path(name)).is_dir():
        return True
    return path.is_file() and path.suffix.lower() in (*SLIDE_SUFFIXES, _ARCHIVE)


def _foreign_path(layer: Layer) -> Path | None:
    if isinstance(layer, Image) and not isinstance(layer.metadata.get("slide"), Slide):
        path = Path(layer.source.path or "")
        return path if path.suffix.lower() in SLIDE_SUFFIXES else None
    return None
