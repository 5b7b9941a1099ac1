"""A slide's annotations, saved at every change, with undo and redo."""

import threading
from collections.abc import Iterable, Iterator, Mapping

from napari_splice.annotation.annotation import Annotation
from napari_splice.annotation.store import Store
from napari_splice.slide import Slide

_State = Mapping[str, Annotation | None]
_Step = tuple[_State, _State]  # Before and after.


class SavedAnnotations:
    """The annotations that the window shows on this slide, or on any copy of it; oldest first.

    A change that cannot be saved raises AnnotationError. It holds all the same, and is saved with
    the next change or `refresh`. One thread may change them while others read.
    """

    def __init__(self, slide: Slide) -> None:
        self.by_id: Mapping[str, Annotation] = {}
        """Replaced, never altered, at each change."""
        self._store, self._revision = Store(slide.identity, slide.name), 0
        self._unsaved: dict[str, Annotation | None] = {}
        self._done: list[_Step] = []
        self._undone: list[_Step] = []
        self._lock = threading.RLock()
        self.refresh()

    def __iter__(self) -> Iterator[Annotation]:
        return iter(self.by_id.values())

    def __len__(self) -> int:
        return len(self.by_id)

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    @property
    def is_saved(self) -> bool:
        return not self._unsaved

    def add(self, *annotations: Annotation) -> None:
        """Each takes the place of any that has its `id`."""
        self.change(put=annotations)

    def remove(self, *annotations: Annotation) -> None:
        self.change(remove=[each.id for each in annotations])

    def change(self, put: Iterable[Annotation] = (), remove: Iterable[str] = ()) -> None:
        """Add or replace some annotations and remove the `id`s of others, as one step to undo."""
        wanted: _State = dict.fromkeys(remove) | {each.id: each for each in put}
        with self._lock:
            after = {id_: new for id_, new in wanted.items() if new != self.by_id.get(id_)}
            if after:
                self._done.append(({id_: self.by_id.get(id_) for id_ in after}, after))
                self._undone.clear()
                self._apply(after)

    def undo(self) -> None:
        """Take back the last change made here, except where another window has changed it since."""
        self._reverse(self._done, self._undone)

    def redo(self) -> None:
        self._reverse(self._undone, self._done)

    def refresh(self) -> bool:
        """Take in what other windows have saved, and say whether there was anything."""
        with self._lock:
            self._save()
            if (stored := self._store.read(self._revision)) is not None:
                self._revision, self.by_id = stored[0], {each.id: each for each in stored[1]}
            return stored is not None

    def _reverse(self, source: list[_Step], target: list[_Step]) -> None:
        with self._lock:
            if self.is_saved:
                self.refresh()
            if source:
                before, after = source.pop()
                back = {
                    id_: old for id_, old in before.items() if self.by_id.get(id_) == after[id_]
                }
                target.append(({id_: after[id_] for id_ in back}, back))
                self._apply(back)

    def _apply(self, changes: _State) -> None:
        self.by_id = {id_: each for id_, each in {**self.by_id, **changes}.items() if each}
        self._unsaved.update(changes)
        self._save()

    def _save(self) -> None:
        if self._unsaved:
            if self._store.write(self._unsaved) == self._revision + 1:
                self._revision += 1  # Else another window wrote too, and `refresh` must read it.
            self._unsaved = {}
