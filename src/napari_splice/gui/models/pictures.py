"""Pictures of places on the current slide and on the archive's cases, read in the background."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

from cachetools import LRUCache
from qtpy.QtCore import QObject, Signal

from napari_splice.archive import Case
from napari_splice.errors import SpliceError
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.task import Task
from napari_splice.progress import Progress
from napari_splice.slide import Box
from napari_splice.slide.pixels import Pixels

_KEPT = 200
_READERS = 3  # A share that does not answer holds up only its own pictures.


class Shot(NamedTuple):
    """A picture to be read: of a case, or with None of the current slide."""

    case: Case | None
    box: Box
    width: int
    """In the picture's own pixels. It is at least its height."""


class PictureModel(QObject):
    arrived = Signal()

    def __init__(self, current: CurrentSlide, archives: ArchiveModel) -> None:
        super().__init__(current)
        self._tasks: defaultdict[str, Task] = defaultdict(lambda: Task(self))
        self._current, self._archives = current, archives
        self._pictures: LRUCache[object, Pixels] = LRUCache(_KEPT)
        self._problems: dict[object, str] = {}
        current.changed.connect(self._forget)
        archives.changed.connect(self._forget)

    def picture(self, shot: Shot) -> Pixels | None:
        return self._pictures.get(_key(shot))

    def problem(self, shot: Shot) -> str:
        """Why it could not be read, if that has been tried."""
        return self._problems.get(_key(shot), "")

    def read(self, purpose: str, shots: Iterable[Shot]) -> None:
        """Read those that are missing, in order, in place of those asked for `purpose` before."""
        slide, archive = self._current.slide, self._archives.archive
        missing = {_key(shot): shot for shot in shots if self.picture(shot) is None}
        self._tasks[purpose].reset()
        if not missing or slide is None or archive is None:
            return

        def read_one(shot: Shot) -> tuple[Shot, Pixels | str]:
            try:
                if shot.case is None:
                    return shot, slide.read(*shot.box, downsample=shot.box.width / shot.width)
                return shot, archive.picture(shot.case, shot.box, shot.width)
            except SpliceError as error:
                return shot, str(error)

        def work(_: Progress) -> Iterator[tuple[Shot, Pixels | str]]:
            pool = ThreadPoolExecutor(_READERS, thread_name_prefix="pictures")
            try:
                for done in as_completed([pool.submit(read_one, s) for s in missing.values()]):
                    yield done.result()
            finally:
                pool.shutdown(cancel_futures=True)

        self._tasks[purpose].stream("Reading the pictures", work, self._take)

    def _take(self, read: tuple[Shot, Pixels | str]) -> None:
        key, found = _key(read[0]), read[1]
        if isinstance(found, str):
            self._problems[key] = found
        else:
            self._problems.pop(key, None)
            self._pictures[key] = found
        self.arrived.emit()

    def _forget(self) -> None:
        for task in self._tasks.values():
            task.reset()
        self._pictures.clear()
        self._problems.clear()


def _key(shot: Shot) -> object:
    return shot.case and shot.case.id, shot.box, shot.width
