"""Keeps the window's state as the user works, and brings it back after a restart."""

from contextlib import suppress
from functools import partial

from qtpy.QtCore import QObject, QTimer, Signal

from napari_splice.errors import SpliceError
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.session import State
from napari_splice.location import Location, as_location
from napari_splice.slide import open_slide

_MILLISECONDS_BETWEEN_SAVES = 3000


class Resume(QObject):
    changed = Signal()
    """The recent slides are other ones."""
    tab_wanted = Signal(str)

    def __init__(self, canvas: Canvas, archives: ArchiveModel) -> None:
        super().__init__(canvas)
        self.enabled = True
        """False in the demo, which is no work to come back to."""
        self.tab = ""
        """The dock's."""
        self.session = canvas.session
        self._canvas, self._archives = canvas, archives
        self._pending: dict[str, State] | None = None
        self.session.keep("slide", self._state, lambda state: self.tab_wanted.emit(state["tab"]))
        QTimer(self, interval=_MILLISECONDS_BETWEEN_SAVES, timeout=self._save).start()
        canvas.closing.connect(self._save)
        canvas.current.leaving.connect(self._save)
        canvas.current.changed.connect(self._note_opened)
        archives.opening.changed.connect(self._restore)
        self._note_opened()

    @property
    def last(self) -> Location | None:
        """The slide that was open when the window was last used."""
        with suppress(KeyError, TypeError, SpliceError):
            return as_location(self.session.stored()["slide"]["location"])
        return None

    def resume(self) -> None:
        def restore() -> None:
            self._pending = stored
            self._restore()

        if (location := self.last) is not None:
            stored = self.session.stored()
            self._canvas.open_with(partial(open_slide, location), then=restore)

    def close_slide(self) -> None:
        """A slide that the user has closed does not come back."""
        self._canvas.close(self._canvas.shown)
        if self.enabled and self._canvas.shown is None:
            self.session.save()
            self.changed.emit()

    def forget_recent(self) -> None:
        self.session.forget_recent()
        if self._canvas.shown is None:  # Resume names the last slide too.
            self.session.file.write({})
        self.changed.emit()

    @property
    def _worth_keeping(self) -> bool:
        current = self._canvas.current
        return self.enabled and current.slide is not None and not current.is_pasted

    def _restore(self) -> None:
        """A search and a patient's slides need the archive, which may still be opening."""
        if self._pending is not None and not self._archives.opening.running:
            stored, self._pending = self._pending, None
            self.session.restore(stored)

    def _state(self) -> State:
        slide = self._canvas.current.slide
        return {"location": slide and str(slide.path.absolute()), "tab": self.tab}

    def _save(self) -> None:
        if self._worth_keeping and self._pending is None and not self._canvas.closed:
            self.session.save()

    def _note_opened(self) -> None:
        self._pending = None
        if self._worth_keeping and (slide := self._canvas.current.slide) is not None:
            self.session.note_opened(slide.path)
            self.changed.emit()
