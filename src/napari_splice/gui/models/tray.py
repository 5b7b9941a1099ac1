"""The slides that belong with the current one: its folder's, its patient's, or those dropped."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from functools import partial

from cachetools import LRUCache
from qtpy.QtCore import QObject, Signal

from napari_splice.archive import Case
from napari_splice.errors import SpliceError
from napari_splice.gui.models.archive import ArchiveModel
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.task import Task
from napari_splice.location import Location, canonical
from napari_splice.progress import Progress
from napari_splice.slide import Slide, open_slide
from napari_splice.slide.finding import slides_beside
from napari_splice.slide.pixels import Pixels

_THUMBNAIL_SIDE = 256
_THUMBNAILS_KEPT, _THUMBNAILS_AWAITED = 200, 40


class Group(StrEnum):
    CHOSEN = "chosen"
    PATIENT = "patient"
    FOLDER = "folder"


class TrayModel(QObject):
    changed = Signal()
    pictured = Signal()

    def __init__(self, current: CurrentSlide, archives: ArchiveModel) -> None:
        super().__init__(current)
        self.groups: dict[Group, list[Location]] = {group: [] for group in Group}
        self.group = Group.FOLDER
        self.cases: dict[Location, Case] = {}
        """Those of the current slide's patient."""
        self.listing, self._picturing = Task(self), Task(self)
        self._current, self._archives = current, archives
        self._here: Location | None = None
        self._settled = False  # Whether the user has chosen the group, or gone through it.
        self._thumbnails: LRUCache[Location, Pixels | str] = LRUCache(_THUMBNAILS_KEPT)
        self._awaited: deque[Location] = deque(maxlen=_THUMBNAILS_AWAITED)
        current.changed.connect(self._follow)
        archives.changed.connect(self._list_patient)
        archives.recognised.connect(self._check_patient)
        self._follow()

    @property
    def slides(self) -> list[Location]:
        return self.groups[self.group]

    def show(self, group: Group) -> None:
        self.group, self._settled = group, True
        self.changed.emit()

    def choose(self, slides: Sequence[Location]) -> None:
        self.groups[Group.CHOSEN] = list(dict.fromkeys(map(canonical, slides)))
        self.show(Group.CHOSEN)

    def open(self, location: Location) -> Slide:
        """For a worker. The slide gets the µm/px that the archive has for it."""
        archive, case = self._archives.archive, self.cases.get(location)
        if archive is not None and case is not None and self.group is Group.PATIENT:
            return archive.open_case(case)  # It makes sure that the file is still that slide.
        slide = open_slide(location)
        if archive is not None:
            with suppress(SpliceError):  # A busy archive must not keep a slide from opening.
                slide.calibration = archive.calibration_of(slide)
        return slide

    def thumbnail(self, location: Location) -> Pixels | str | None:
        """The picture, or why there is none; or None while it is being read. Never the label."""
        if location not in self._thumbnails and location not in self._awaited:
            self._awaited.append(location)
            self._picturing.when_free(self._read_thumbnail)
        return self._thumbnails.get(location)

    def _follow(self) -> None:
        slide = self._current.slide
        before, here = self._here, canonical(slide.path) if slide else None
        self._here = here
        if here is None:
            self.listing.reset()
            self.groups = {group: [] for group in Group}
        elif here != before:
            self._settled = here in self.slides
            if isinstance(self._thumbnails.get(here), str):
                del self._thumbnails[here]
            if here not in self.groups[Group.CHOSEN]:
                self.groups[Group.CHOSEN] = []
            if here not in self.groups[Group.FOLDER]:
                self.groups[Group.FOLDER] = [here]
                self._thumbnails.clear()
            # Again for each slide, since a scanner may be adding to the folder.
            self.listing.start(
                "Listing the folder", lambda _: slides_beside(here), self._take_folder
            )
        self._list_patient()

    def _take_folder(self, slides: list[Location]) -> None:
        if slides != self.groups[Group.FOLDER]:
            self.groups[Group.FOLDER] = slides
            self.changed.emit()

    def _list_patient(self) -> None:
        slide = self._current.slide
        cases = self._archives.patients_cases(slide) if slide else []
        self.cases = {case.path: case for case in cases}
        self.groups[Group.PATIENT] = list(self.cases) if len(cases) > 1 else []
        if not (self._settled and self.slides):
            self.group = next((group for group in Group if self.groups[group]), Group.FOLDER)
        self.changed.emit()

    def _check_patient(self) -> None:
        slide = self._current.slide
        if slide and bool(self._archives.patients_cases(slide)) != bool(self.cases):
            self._list_patient()

    def _read_thumbnail(self) -> None:
        if self._awaited:
            location = self._awaited[0]
            read, take = partial(_thumbnail, location), partial(self._take_thumbnail, location)
            self._picturing.start("Reading thumbnails", read, take)

    def _take_thumbnail(self, location: Location, found: Pixels | str) -> None:
        self._thumbnails[location] = found
        if location in self._awaited:
            self._awaited.remove(location)
        self.pictured.emit()
        self._read_thumbnail()


def _thumbnail(location: Location, _: Progress) -> Pixels | str:
    try:
        with open_slide(location) as slide:
            if not slide.prepared:
                return "Its picture is made when it is first opened."
            shrink = max(1, max(slide.bounds[2:]) / _THUMBNAIL_SIDE)
            return slide.read(*slide.bounds, downsample=shrink)
    except SpliceError as error:
        return str(error)
