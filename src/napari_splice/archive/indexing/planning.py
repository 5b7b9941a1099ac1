"""Before any slide is embedded: which are new or corrected, and what is known of each."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from napari_splice.archive.case_table.matching import match_rows
from napari_splice.archive.case_table.table import CaseTable
from napari_splice.archive.editing import Keep, compare
from napari_splice.archive.indexing.jobs import Job
from napari_splice.archive.look import Look
from napari_splice.archive.opening import archived_calibration, holds_original, open_calibrated
from napari_splice.archive.rescans import Rescans
from napari_splice.archive.store import cases
from napari_splice.archive.store.database import Connection, Database
from napari_splice.archive.store.history import MPP
from napari_splice.archive.store.inputs import (
    CollageInputs,
    read_corrections,
    read_inputs,
    read_lossy,
)
from napari_splice.batch import Failure, explain
from napari_splice.errors import ArchiveError, SlideError, TableError
from napari_splice.location import Location, as_location, canonical
from napari_splice.patching import load_corrections
from napari_splice.progress import Progress
from napari_splice.slide import Slide, open_slide
from napari_splice.slide.finding import Paths, as_paths, slide_files
from napari_splice.words import counted


def require_storable(path: Location) -> None:
    try:
        str(path).encode()
    except UnicodeEncodeError:
        raise SlideError(f"The name {str(path)!a} is not valid text. Rename it.") from None


@dataclass
class IndexPlan:
    slides: int = 0
    """How many different slides were found."""
    due: int = 0
    """How many of them are to be embedded."""
    no_diagnosis: list[Location] = field(default_factory=list)
    no_patient: list[Location] = field(default_factory=list)
    no_calibration: list[Location] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        lacking = {
            "a diagnosis": self.no_diagnosis,
            "a patient": self.no_patient,
            "a calibration": self.no_calibration,
        }
        counts = ", ".join(f"{len(paths):,} without {it}" for it, paths in lacking.items() if paths)
        found = f"{counted(self.slides, 'slide')} found, {self.due:,} to index"
        return f"{found}; {counts}." if counts else f"{found}."


class Batch:
    """The slides of one run of indexing. It writes nothing, and the archive need not exist."""

    def __init__(self, database: Database, table: CaseTable | None, keep: Keep) -> None:
        self.database, self.table, self.keep = database, table, keep
        self.rescans = Rescans(database)
        self.jobs: dict[str, Job] = {}
        self.files: dict[str, str] = {}
        """The identity of the slide at each path."""
        self.labels: dict[str, dict[str, str]] = {}
        """The table's values, by identity."""
        self.due: list[Job] = []
        self.plan = IndexPlan()
        self._copies: set[Location] = set()
        self._reframed: dict[str, tuple[Location, str]] = {}
        """Paths and identities, by the identity that release 0.1.0 gave in another frame."""

    def find(self, paths: Paths, mpp: float | None, progress: Progress) -> None:
        """Without `paths`, the slides are those that the table names by their URL."""
        given = as_paths(paths)
        if self.table is not None and not given and not (given := self.table.urls):
            raise TableError(
                f"{self.table.path} holds no URLs, so name the slides or their folder."
            )
        files = slide_files(given, self.plan.failed)
        for number, path in enumerate(files):
            progress("Checking slides", number, len(files))
            try:
                require_storable(path)
                with open_calibrated(self.database, path, fallback_mpp=mpp) as slide:
                    self._take(path, slide)
            except ArchiveError:
                raise
            except Exception as error:
                self.plan.failed.append(Failure(path, explain(path, error)))
        self._finish(mpp)

    def take_open(self, slide: Slide) -> None:
        """In place of `find`, one slide that the archive has calibrated."""
        path = canonical(slide.path)
        require_storable(path)
        self._take(path, slide)
        self._finish(slide.mpp)

    def is_done(self, connection: Connection, job: Job) -> bool:
        improves = job.path not in self._copies and read_lossy(connection, job.identity)
        return job.inputs.give_same_collage(read_inputs(connection, job.identity)) and not improves

    def is_due(self, job: Job) -> bool:
        if not self.database.exists():
            return True
        with self.database.reading() as connection:
            return not self.is_done(connection, job)

    def _take(self, path: Location, slide: Slide) -> None:
        if self.files.get(str(path), slide.identity) != slide.identity:
            raise SlideError(
                f"Several slides are at {path}, and differ only after the “?”, which is not stored "
                "as it may hold a signature. Give each an address that ends in its own name."
            )
        if slide.lossy:
            self._copies.add(path)
        # A slide and its compressed copies are one case, which the original stands for.
        earlier = self.jobs.get(slide.identity)
        if earlier is None or (earlier.path in self._copies and not slide.lossy):
            self.jobs[slide.identity] = self._job(path, slide, slide.identity)
        self.files[str(path)] = slide.identity
        if slide.former_identity:
            self._reframed[slide.former_identity] = path, slide.identity

    def _job(self, path: Location, slide: Slide, indexed_as: str) -> Job:
        inputs, data = CollageInputs.of(slide, None), None
        if self.database.exists():
            with self.database.reading() as connection:
                stored = read_inputs(connection, indexed_as)
                if stored and indexed_as != slide.identity:
                    stored = stored._replace(own_mpp=None, own_corrections="")
                inputs = CollageInputs.of(slide, stored)
                data = read_corrections(connection, indexed_as, inputs.corrections)
        if data is None and inputs.corrections and inputs.corrections == inputs.own_corrections:
            data = load_corrections(slide).to_bytes()
        return Job(path, slide.identity, inputs, data)

    def _finish(self, mpp: float | None) -> None:
        known: dict[str, cases.CaseFile] = {}
        if self.database.exists():
            with self.database.reading() as connection:
                known = cases.read_files(connection)
        for former, (path, identity) in self._reframed.items():
            if former in known and identity not in known:
                self._succeed_in_new_frame(path, former, mpp)
        gone = {file.location: (i, file.id) for i, file in known.items() if i not in self.jobs}
        for location, identity in self.files.items():
            if location in gone and identity not in known and not self.jobs[identity].succeeds:
                self._succeed(as_location(location), *gone[location], mpp)
        ids = {
            identity: file.id
            for identity, job in self.jobs.items()
            if (file := known.get(job.succeeds or identity))
        }
        if self.table is not None:
            self._match(self.table, [file.location for file in known.values()], ids)
        self.due = [self._of_original(job, known) for job in self.jobs.values() if self.is_due(job)]
        self._count(ids)

    def _succeed(self, path: Location, earlier: str, case_id: int, mpp: float | None) -> None:
        """Let a file take over the case that was indexed at its path, if it shows that slide."""
        archived = archived_calibration(self.database, earlier)
        try:
            with open_slide(path, fallback_mpp=mpp, archived=lambda _: archived) as slide:
                if self.rescans.has_patches_of(slide, case_id):
                    job = self._job(path, slide, earlier)
                elif case_id in self.rescans.of_look(Look.of(slide)):
                    job = self.jobs[slide.identity]  # The old mask and µm/px do not fit its pixels.
                else:
                    return
        except SlideError:
            return  # Embedding it will say why.
        self.jobs[job.identity] = job._replace(path=path, succeeds=earlier)

    def _succeed_in_new_frame(self, path: Location, former: str, mpp: float | None) -> None:
        """The case keeps its labels, this user's mask, and its µm/px if pixels kept their size."""
        with self.database.reading() as connection:
            stored = read_inputs(connection, former) or CollageInputs()
        archived = archived_calibration(self.database, former)
        with suppress(SlideError), open_slide(path, fallback_mpp=mpp) as slide:
            kept = CollageInputs(corrected_mpp=None if slide.resampled else stored.corrected_mpp)
            calibration = slide.calibration_under(None if slide.resampled else archived)
            job = self._job(path, slide, slide.identity)
            inputs = CollageInputs.of(slide.with_calibration(calibration), kept)
            self.jobs[job.identity] = job._replace(inputs=inputs, succeeds=former)
            if stored.corrections and not inputs.corrections:
                self.plan.problems.append(
                    f"{path.name} is now read in another frame, which its painted tissue and "
                    "drawn region do not fit. Correct its tissue again."
                )

    def _match(self, table: CaseTable, earlier: list[str], ids: Mapping[str, int]) -> None:
        # Only this run's slides: another lab's table may use the same names for other slides.
        unreadable = {str(path): str(path) for path, _ in self.plan.failed}
        self.labels = match_rows(table, unreadable | self.files, earlier)
        self.plan.problems += table.problems
        for identity, job in self.jobs.items():
            if MPP in self.labels.get(identity, {}):
                self._take_mpp(table, job, ids.get(identity))
        if unnamed := [job.path.name for i, job in self.jobs.items() if i not in self.labels]:
            names = ", ".join(unnamed[:3]) + (", …" if len(unnamed) > 3 else "")
            self.plan.problems.append(
                f"{table.path.name} has no usable row for {len(unnamed)} of the slides: {names}"
            )

    def _take_mpp(self, table: CaseTable, job: Job, case_id: int | None) -> None:
        values, inputs = self.labels[job.identity], job.inputs
        stated = float(values[MPP])
        if self.keep != "nothing" and stated != inputs.mpp == inputs.own_mpp:
            del values[MPP]
            self.plan.problems.append(
                f"{job.path.name} keeps the {inputs.mpp:g} µm/px that you entered, though "
                f"{table.path.name} gives {stated:g}."
            )
            return
        if case_id is not None:
            with self.database.reading() as connection:
                _, conflicts = compare(connection, {case_id: {MPP: values[MPP]}}, self.keep)
            if conflicts:
                return
        inputs = inputs._replace(mpp=stated, corrected_mpp=stated)
        self.jobs[job.identity] = job._replace(inputs=inputs)

    def _of_original(self, job: Job, known: Mapping[str, cases.CaseFile]) -> Job:
        """A copy is not embedded while the archive knows where its original is."""
        file = known.get(job.identity)
        if (
            job.path in self._copies
            and file
            and holds_original(as_location(file.location), job.identity)
        ):
            self.files[file.location] = job.identity
            job = self.jobs[job.identity] = job._replace(path=as_location(file.location))
        return job

    def _count(self, ids: Mapping[str, int]) -> None:
        plan, stored = self.plan, {}
        if ids:
            with self.database.reading() as connection:
                stored = {c.id: c.values() for c in cases.read_cases(connection, ids.values())}
        plan.slides, plan.due = len(self.jobs), len(self.due)
        for identity, job in self.jobs.items():
            values = stored.get(ids.get(identity, 0), {}) | self.labels.get(identity, {})
            for lacking, is_known in (
                (plan.no_diagnosis, "diagnosis" in values),
                (plan.no_patient, "patient" in values),
                (plan.no_calibration, job.inputs.mpp),
            ):
                if not is_known:
                    lacking.append(job.path)
