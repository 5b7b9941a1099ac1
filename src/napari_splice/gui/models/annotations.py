"""The annotations of the slides on show, which of them are selected, and their files."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from qtpy.QtCore import QObject, QTimer, Signal

from napari_splice.annotation import (
    Annotation,
    OtherSlideError,
    SavedAnnotations,
    read_annotations,
)
from napari_splice.annotation.annotation import Vertices, class_colour
from napari_splice.annotation.lookup import Lookup
from napari_splice.errors import AnnotationError
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.task import Task
from napari_splice.progress import Progress
from napari_splice.slide import Slide
from napari_splice.words import counted

_LOOK_FOR_OTHER_WINDOWS = 2000  # Milliseconds.


class SlideAnnotations(QObject):
    """One slide's, shared by every pane that shows it or a copy of it."""

    changed = Signal()
    selection_changed = Signal()
    failed = Signal(str)

    def __init__(self, saved: SavedAnnotations) -> None:
        super().__init__()
        self.saved, self.lookup = saved, Lookup(saved.by_id)
        self._selected: list[str] = []
        self._error = ""

    @property
    def selected(self) -> list[Annotation]:
        return [self.lookup.by_id[id_] for id_ in self._selected]

    def select(self, ids: Iterable[str]) -> None:
        if (ids := [id_ for id_ in ids if id_ in self.lookup.by_id]) != self._selected:
            self._selected = ids
            self.selection_changed.emit()

    def change(self, put: Sequence[Annotation] = (), remove: Sequence[str] = ()) -> None:
        self._error = ""
        self._do(partial(self.saved.change, put, remove))

    def add(self, annotation: Annotation) -> None:
        self.change([annotation])
        self.select([annotation.id])

    def delete_selected(self) -> None:
        self.change(remove=self._selected)

    def rename(self, ids: Iterable[str], name: str) -> None:
        self.change([replace(each, name=name.strip()) for each in self._present(ids)])

    def classify(self, ids: Iterable[str], classification: str) -> None:
        """They take the colour that the class has on this slide."""
        colours = {each.classification: each.class_colour for each in self.saved}
        name = classification.strip()
        colour = colours.get(name) or class_colour(name, colours.values())
        others = (each for each in self._present(ids) if each.classification != name)
        self.change(
            [replace(a, classification=name, class_colour=colour, colour="") for a in others]
        )

    def undo(self) -> None:
        self._do(self.saved.undo)

    def redo(self) -> None:
        self._do(self.saved.redo)

    def refresh(self) -> None:
        self._do(self.saved.refresh)

    def _present(self, ids: Iterable[str]) -> list[Annotation]:
        return [self.saved.by_id[id_] for id_ in ids if id_ in self.saved.by_id]

    def _do(self, action: Callable[[], object]) -> None:
        error = ""
        try:
            action()
        except AnnotationError as failure:
            rescue = " Your changes are not saved yet: keep them with Export… under Slide."
            error = str(failure) + ("" if self.saved.is_saved else rescue)
        before, self._error = self._error, error
        if self.saved.by_id is not self.lookup.by_id:
            selected, self.lookup = self.selected, Lookup(self.saved.by_id)
            self._selected = [id_ for id_ in self._selected if id_ in self.lookup.by_id]
            self.changed.emit()
            if self.selected != selected:
                self.selection_changed.emit()
        if error != before:
            self.failed.emit(error)


class AnnotationModel(QObject):
    changed = Signal()
    """Some annotations have changed, or which slide is in use, or `visible`."""
    selection_changed = Signal()
    """Also when what is selected has changed."""
    search_asked = Signal()
    failed = Signal(str)
    """Also with no text, once all is saved again."""
    imported = Signal(str)
    doubted = Signal(str, object)
    """A file seems to be another slide's: why, and what to call to add it all the same."""

    def __init__(self, current: CurrentSlide) -> None:
        super().__init__(current)
        self.slide: Slide | None = None
        """The slide of the pane in use."""
        self.visible = True
        self.importing = Task(self)
        self._current = current
        self._loading: dict[Slide, Task] = {}
        self._of: dict[Slide, SlideAnnotations] = {}
        self._by_identity: WeakValueDictionary[str, SlideAnnotations] = WeakValueDictionary()
        self._edited: set[SlideAnnotations] = set()  # Kept for Undo after Next and Previous.
        self._poll = QTimer(self, interval=_LOOK_FOR_OTHER_WINDOWS)
        self._poll.timeout.connect(self.refresh)
        self._poll.start()

    def of(self, slide: Slide | None) -> SlideAnnotations | None:
        """None until they have been read."""
        return None if slide is None else self._of.get(slide)

    @property
    def in_use(self) -> SlideAnnotations | None:
        return self.of(self.slide)

    @property
    def all_saved(self) -> bool:
        return all(each.saved.is_saved for each in self._edited)

    def show(self, slides: Sequence[Slide], in_use: Slide | None) -> None:
        self.slide = in_use
        for slide in set(self._loading) - set(slides):
            self._of.pop(slide, None)
            task = self._loading.pop(slide)
            task.abandon()
            task.deleteLater()
        for slide in set(slides) - set(self._loading):
            self._load(slide)
        self.changed.emit()
        self.selection_changed.emit()

    def why_missing(self, slide: Slide) -> str:
        """What to tell a user who would annotate a slide for which `of` has nothing."""
        task = self._loading.get(slide)
        return (task and task.error) or f"The annotations of {slide.name} are still being read."

    def set_visible(self, visible: bool) -> None:
        if visible != self.visible:
            self.visible = visible
            self.changed.emit()

    def selected_region(self) -> list[Vertices]:
        """What is selected on the current slide, as level-0 polygons. A point has one vertex."""
        return [polygon for each in self._selected_on_current() for polygon in each.region()]

    def selected_title(self) -> str:
        selected = self._selected_on_current()
        return selected[0].title if len(selected) == 1 else counted(len(selected), "annotation")

    def refresh(self) -> None:
        """Take in other windows' changes, and save what could not be saved before."""
        if not self.importing.running:
            unsaved = (each for each in self._edited if not each.saved.is_saved)
            for each in {*unsaved, *self._of.values()}:
                each.refresh()

    def import_files(self, paths: Sequence[Path], slide: Slide, any_slide: bool = False) -> None:
        """Add the files' annotations in one step, or none if any file is refused."""

        def work(progress: Progress) -> tuple[SavedAnnotations, str] | OtherSlideError:
            try:
                found = [a for p in paths for a in read_annotations(p, slide, any_slide=any_slide)]
            except OtherSlideError as doubt:
                return doubt
            progress("Saving the annotations", 0, 0)
            saved = known.saved if (known := self.of(slide)) else SavedAnnotations(slide)
            before = saved.by_id
            saved.change(found)
            return saved, _report(found, before, slide)

        def finish(outcome: tuple[SavedAnnotations, str] | OtherSlideError) -> None:
            if isinstance(outcome, OtherSlideError):
                self.doubted.emit(str(outcome), partial(self.import_files, paths, slide, True))
                return
            if known := self.of(slide):
                known.refresh()
            self.set_visible(True)
            self.imported.emit(outcome[1])

        self.importing.when_free(lambda: self.importing.start("Reading annotations", work, finish))

    def _selected_on_current(self) -> list[Annotation]:
        return known.selected if (known := self.of(self._current.slide)) else []

    def _load(self, slide: Slide) -> None:
        def work(_: Progress) -> tuple[str, SavedAnnotations]:
            known = self._by_identity.get(identity := slide.identity)
            return identity, known.saved if known else SavedAnnotations(slide)

        task = self._loading[slide] = Task(self)
        task.changed.connect(lambda: task.error and self.failed.emit(task.error))
        task.start("Reading annotations", work, lambda found: self._keep(slide, *found))

    def _keep(self, slide: Slide, identity: str, saved: SavedAnnotations) -> None:
        if (known := self._by_identity.get(identity)) is None:
            known = self._by_identity[identity] = SlideAnnotations(saved)
            known.changed.connect(self._note_change)
            known.selection_changed.connect(self.selection_changed)
            known.failed.connect(self.failed)
        known.refresh()
        self._of[slide] = known
        self.changed.emit()
        self.selection_changed.emit()

    def _note_change(self) -> None:
        self._edited.update(each for each in self._by_identity.values() if each.saved.can_undo)
        self.changed.emit()


def _report(found: Sequence[Annotation], before: Mapping[str, Annotation], slide: Slide) -> str:
    new = sum(each.id not in before for each in found)
    replaced = sum(before.get(each.id, each) != each for each in found)
    if not new and not replaced:
        return f"{slide.name} has these annotations already."
    more = f", and replaced {replaced:,} by the file's. Undo takes that back" if replaced else ""
    return f"Added {counted(new, 'annotation')} to {slide.name}{more}."
