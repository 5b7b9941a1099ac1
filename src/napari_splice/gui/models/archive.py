"""The archive that a window searches, and every change that the user makes to it."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from qtpy.QtCore import QObject, Signal

from napari_splice.archive import Archive, Case, Edit, IndexReport, LabelReport, Table, group_alike
from napari_splice.archive.spelling import patient_key
from napari_splice.batch import Failure
from napari_splice.demo import atlas
from napari_splice.embedding import Recipe, make_recipe
from napari_splice.errors import SpliceError
from napari_splice.files import cache_folder, writing
from napari_splice.gui.models.current import CurrentSlide
from napari_splice.gui.models.task import Task
from napari_splice.location import canonical
from napari_splice.progress import Progress
from napari_splice.slide import Slide, open_slide
from napari_splice.slide.calibration import Calibration
from napari_splice.slide.finding import Paths
from napari_splice.words import counted

_MEMORY_VERSION = 1


class Report(NamedTuple):
    """What came of the last change."""

    summary: str = ""
    details: str = ""
    conflicts: Sequence[Edit] = ()
    """Values that were kept, although a table has others."""
    change: int | None = None
    """The number by which it is undone."""


def in_groups(messages: Iterable[str | Failure], replaced: Sequence[Edit] = ()) -> str:
    """One line for each kind of message, the rarest first. The others of each kind come last."""
    groups = group_alike(messages)
    others = [member for group in groups for member in group.members[1:]]
    kinds = "\n".join(group.text for group in groups)
    return (kinds + _section("Replaced:", replaced) + _section("Also:", others)).strip()


def _section(title: str, lines: Sequence[object]) -> str:
    return "\n".join(["\n", title, *map(str, lines)]) if lines else ""


def _report(summary: str, done: LabelReport, offered: bool = True) -> Report:
    """`offered` says whether its conflicts are a table's values, which the user may still take."""
    failed = done.failed if isinstance(done, IndexReport) else []
    if done.replaced:
        summary += f" That replaced {counted(len(done.replaced), 'value')}."
    if done.conflicts:
        summary += f" The archive keeps {counted(len(done.conflicts), 'corrected value')}."
    kept = _section("These changes were not made:", done.conflicts)
    details = f"{kept}\n\n{in_groups([*failed, *done.problems], done.replaced)}".strip()
    return Report(summary, details, done.conflicts if offered else (), done.change)


def _indexed(done: IndexReport) -> Report:
    sentences = {
        f"Added {counted(len(done.added), 'slide')}.": True,
        f"The archive had {len(done.unchanged):,} already.": done.unchanged,
        f"{counted(len(done.failed), 'slide')} could not be added.": done.failed,
    }
    return _report(" ".join(sentence for sentence, due in sentences.items() if due), done)


class Contents(NamedTuple):
    """What the window shows of an archive, read once so that it never waits for the file."""

    cases: list[Case]
    values: dict[str, list[str]]
    """The distinct values of each column."""
    recipe: Recipe
    by_id: dict[int, Case]
    by_location: dict[str, list[Case]]
    """For each case, all the cases of its patient."""
    indexes_tiles: bool
    lacking_tiles: int

    @classmethod
    def of(cls, archive: Archive) -> "Contents":
        values = {column: archive.values(column) for column in archive.columns()}
        cases, patients = archive.cases(), defaultdict[object, list[Case]](list)
        by_location = {}
        for case in cases:
            theirs = patients[patient_key(case.patient) if case.patient else case.id]
            theirs.append(case)
            by_location[case.location] = theirs
        by_id, tiles = {case.id: case for case in cases}, archive.indexes_tiles
        return cls(
            cases, values, archive.recipe, by_id, by_location, tiles, archive.lacking_tiles()
        )


class ArchiveModel(QObject):
    """It reopens the last archive used, and gives the current slide the archive's µm/px."""

    opened = Signal()
    """Another archive is open."""
    changed = Signal()
    """The cases are other ones."""
    recognised = Signal()
    """The current slide has been looked up by its content."""
    reported = Signal()
    region_cleared = Signal()
    """The current slide no longer has a collage region."""

    def __init__(self, current: CurrentSlide) -> None:
        super().__init__(current)
        self.archive: Archive | None = None
        self.cases: list[Case] = []
        self.values: dict[str, list[str]] = {}
        self.recipe: Recipe | None = None
        self.indexes_tiles, self.lacking_tiles = False, 0
        self._by_id: dict[int, Case] = {}
        self._by_location: dict[str, list[Case]] = {}
        self._looked_up: tuple[str, int | None] = "", None  # A fingerprint, and its case.
        self.report = Report()
        self.opening, self.working, self.loading = Task(self), Task(self), Task(self)
        self.tiling = Task(self)
        """Indexes every tile, while the slides are searched and their labels are changed."""
        self._warming, self._calibrating = Task(self), Task(self)
        self._current = current
        current.changed.connect(self._calibrate)
        self.changed.connect(self._calibrate)
        self.working.cancelled.connect(self._report_cancelled)
        self.tiling.cancelled.connect(self._reload)
        self.working.changed.connect(self._reload_after_failure)
        with suppress(OSError, ValueError, KeyError):
            memory = json.loads(_memory().read_bytes())
            if memory["version"] == _MEMORY_VERSION:
                self.open(Path(memory["archive"]))

    @property
    def summary(self) -> str:
        if self.archive is None:
            return ""
        return f"{self.archive.path.name}: {counted(len(self.cases), 'slide')}"

    @property
    def idle(self) -> bool:
        """An archive that finishes opening would end any work on the one before."""
        return not (self.working.running or self.opening.running)

    def open(self, path: Path, *, remember: bool = True) -> None:
        self._open("Opening the archive", lambda _: Archive.open(path), remember)

    def create(self, path: Path, encoder: str, **settings: Any) -> None:
        """`settings` are those of `make_recipe`."""

        def work(progress: Progress) -> Archive:
            recipe = make_recipe(encoder, progress=progress, **settings)
            return Archive.create(path, recipe, progress)

        self._open("Creating the archive", work, remember=True)

    def case(self, case_id: int | None) -> Case | None:
        return None if case_id is None else self._by_id.get(case_id)

    def patients_cases(self, slide: Slide) -> list[Case]:
        """The slide's own case and its patient's others; none if it is not in the archive."""
        cases = self._by_location.get(str(canonical(slide.path)), [])
        fingerprint, own = self._looked_up
        # Another patient's slide may have taken the place of the file that was indexed.
        replaced = fingerprint == slide.fingerprint and own not in [case.id for case in cases]
        return [] if replaced else cases

    def start_atlas(self) -> None:
        """Open the starter archive, and add what it lacks of the Pathology Atlas's cases."""

        def add() -> None:
            self._change("Adding cases", lambda a, p: _indexed(atlas.add_atlas_cases(a, p)))

        self._open("Reaching the Pathology Atlas", atlas.open_atlas_archive, True, add)

    @property
    def offers_atlas(self) -> bool:
        """While there is nothing to search, or the starter archive is unfinished."""
        if self.archive is not None and self.archive.path == atlas.atlas_archive_path():
            return len(self.cases) < len(atlas.atlas_cases())
        return not self.cases

    def opener(self, case: Case) -> Callable[[], Slide]:
        """What opens a case's slide, on any thread."""
        assert self.archive is not None
        return partial(self.archive.open_case, case)

    def add(self, folder: Paths, table: Table | None, mpp: float | None) -> None:
        def work(archive: Archive, progress: Progress) -> Report:
            done = archive.add(folder, labels=table, mpp=mpp, defer_tiles=True, progress=progress)
            return _indexed(done)

        self._change("Adding slides", work, self.add_tiles)

    def add_slide(self, slide: Slide, values: Mapping[str, str]) -> None:
        given = slide.mpp if slide.calibration.origin == "given" else None

        def work(archive: Archive, progress: Progress) -> Report:
            # Its own handle, since the user may move on to the next slide meanwhile.
            with open_slide(slide.path, given) as own:
                return _indexed(archive.add_slide(own, values, progress, defer_tiles=True))

        self._change(f"Adding {slide.name}", work, self.add_tiles)

    def choose_tiles(self, wanted: bool) -> None:
        """Index every tile from now on, beginning with the slides that lack them, or collages."""

        def work(archive: Archive, _: Progress) -> Report:
            archive.set_indexes_tiles(wanted)
            return Report()

        self.tiling.reset()
        self._change("Saving", work, self.add_tiles)

    def add_tiles(self) -> None:
        if (archive := self.archive) is None:
            return

        def finish(done: IndexReport) -> None:
            if done.failed:  # The report of the last change is still to be read and answered.
                slides, report = counted(len(done.failed), "slide"), self.report
                summary = f"{report.summary} The tiles of {slides} could not be indexed."
                details = f"{in_groups(done.failed)}\n\n{report.details}"
                self._tell(Report(summary.strip(), details.strip(), *report[2:]))
            if done.tiled:
                self._reload()

        self.tiling.when_free(
            lambda: self.tiling.start("Indexing every tile", archive.add_tiles, finish)
        )

    def clear_region(self, slide: Slide) -> None:
        """Lift the slide's collage region, also if a colleague drew it."""

        def work(archive: Archive, progress: Progress) -> Report:
            with archive.open_slide(slide.path) as own:
                if failed := archive.clear_region(own, progress).failed:
                    raise SpliceError(failed[0].reason)
            return Report(f"The collage of {slide.name} is now made from all its tissue.")

        def announce() -> None:
            if self._current.slide is slide:
                self.region_cleared.emit()
                self._current.corrected.emit()

        self._change("Clearing the region", work, announce)

    def label(self, table: Table) -> None:
        def work(archive: Archive, _: Progress) -> Report:
            done = archive.label(table)
            return _report(f"The table has values for {counted(done.labelled, 'slide')}.", done)

        self._change("Importing diagnoses", work)

    def accept_conflicts(self) -> None:
        conflicts, summary = self.report.conflicts, "The table's values were taken."
        self._change("Saving", lambda archive, _: _report(summary, archive.accept(conflicts)))

    def merge(self, column: str, values: Sequence[str], into: str) -> None:
        summary = f"The spellings are now “{into}”."
        self._change("Merging", lambda a, _: _report(summary, a.merge(column, values, into)))

    def undo(self, change: int) -> None:
        summary = "The change was undone."
        self._change("Undoing", lambda a, _: _report(summary, a.undo(change), offered=False))

    def set_value(self, case: Case, column: str, value: str) -> None:
        """Correct one cell. Each edit has a task of its own, so that nothing displaces it."""
        archive, task = self.archive, Task(self)
        assert archive is not None
        edit = f"The {heading(column).lower()} of {case.name}"

        def store(_: Progress) -> list[Report]:
            try:
                done = archive.set_value(case.id, column, value)
            except SpliceError as error:
                return [Report(f"{edit} was not saved. {error}")]
            return [Report(f"{edit} was saved.", "\n".join(done.problems), change=done.change)]

        def show(report: Report) -> None:
            if archive is self.archive:  # Else its Undo would reach another archive's change.
                self._finish(report)

        task.stream("Saving", store, show, task.deleteLater)

    def remove(self, cases: Sequence[Case]) -> None:
        def work(archive: Archive, _: Progress) -> Report:
            removed = archive.remove([case.id for case in cases])
            return Report(f"Removed {counted(len(removed), 'slide')}.")

        self._change("Removing", work)

    def relink(self, folder: Path) -> None:
        def work(archive: Archive, progress: Progress) -> Report:
            done = archive.relink([folder], progress)
            counts = f"Found {counted(len(done.relinked), 'slide')} again."
            if done.missing:
                counts += f" {counted(len(done.missing), 'slide')} could not be found."
            return Report(counts, "\n".join(case.location for case in done.missing))

        self._change("Looking for moved slides", work)

    def check(self) -> None:
        def work(archive: Archive, progress: Progress) -> Report:
            done = archive.check(progress)
            return Report(done.summary, in_groups(done.problems))

        self._change("Checking the archive", work)

    def reembed(self, encoder: str | None = None, **settings: Any) -> None:
        """With no encoder, an outdated archive gets today's defaults."""

        def work(archive: Archive, progress: Progress) -> Report:
            if failed := archive.reembed(encoder, progress, **settings).failed:
                slides = counted(len(failed), "slide")
                return Report(f"The archive keeps its encoder: {slides} failed.", in_groups(failed))
            return Report("Every slide was indexed again. The diagnoses are kept.")

        self.tiling.reset()
        self._change("Indexing again", work)

    def _change(
        self,
        stage: str,
        work: Callable[[Archive, Progress], Report],
        then: Callable[[], object] = lambda: None,
    ) -> None:
        def finish(report: Report) -> None:
            self._finish(report)
            then()

        if (archive := self.archive) is not None and self.idle:
            self._tell(Report())
            self.working.start(stage, partial(work, archive), finish)

    def _calibrate(self) -> None:
        self._calibrating.reset()
        archive, slide = self.archive, self._current.slide
        if archive is None or slide is None:
            return

        def take(found: tuple[Calibration, Case | None]) -> None:
            calibration, case = found
            self._looked_up = slide.fingerprint, case.id if case else None
            self.recognised.emit()
            self._current.use(calibration)

        self._calibrating.start(
            "Reading the scale",
            lambda _: (archive.calibration_of(slide), archive.case_of(slide)),
            take,
        )

    def _reload(self) -> None:
        if (archive := self.archive) is not None:
            self.loading.start("Reading the cases", lambda _: Contents.of(archive), self._take)

    def _open(
        self,
        stage: str,
        opener: Callable[[Progress], Archive],
        remember: bool,
        then: Callable[[], None] = lambda: None,
    ) -> None:
        if self.working.running:
            self.opening.fail("Work on this archive is not finished. Wait for it, or cancel it.")
            return

        def work(progress: Progress) -> tuple[Archive, Contents]:
            archive = opener(progress)
            if remember:
                memory = {"version": _MEMORY_VERSION, "archive": str(archive.path.resolve())}
                with suppress(SpliceError), writing(_memory(), overwrite=True) as file:
                    file.write_text(json.dumps(memory))
            return archive, Contents.of(archive)

        def adopt(found: tuple[Archive, Contents]) -> None:
            self.working.reset()
            self.tiling.reset()
            self.loading.reset()
            self.archive = found[0]
            self._tell(Report())
            self._take(found[1])
            self.opened.emit()
            self._warming.start("Preparing to search", lambda _: found[0].warm_up())
            then()

        self.opening.start(stage, work, adopt)

    def _take(self, contents: Contents) -> None:
        self.cases, self.values, self.recipe, self._by_id, self._by_location = contents[:5]
        self.indexes_tiles, self.lacking_tiles = contents[5:]
        self.changed.emit()

    def _tell(self, report: Report) -> None:
        self.report = report
        self.reported.emit()

    def _finish(self, report: Report) -> None:
        self._tell(report)
        self._reload()

    def _reload_after_failure(self) -> None:
        if self.working.error:
            self._reload()

    def _report_cancelled(self) -> None:
        self._finish(Report("The work was cancelled. Slides that were finished are kept."))


def _memory() -> Path:
    return cache_folder("window") / "last-archive.json"


def heading(column: str) -> str:
    """What the window calls a column."""
    return {"site": "Organ", "mpp": "µm/px"}.get(column) or column[:1].upper() + column[1:]


def diagnosis_of(case: Case) -> str:
    return case.diagnosis or "No diagnosis"
