"""Adding slides: find what is new or corrected, embed it, and store each as it finishes."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from napari_splice.archive.case_table.matching import match_rows
from napari_splice.archive.case_table.table import CaseTable
from napari_splice.archive.indexing.jobs import (
    Embedded,
    IndexReport,
    Job,
    embed_jobs,
    inputs_used,
    remarks,
)
from napari_splice.archive.opening import holds_original, open_calibrated
from napari_splice.archive.store import cases
from napari_splice.archive.store.collages import delete_collages, write_collage
from napari_splice.archive.store.database import Connection, Database, count_change, state
from napari_splice.archive.store.inputs import (
    CollageInputs,
    insert_case,
    read_inputs,
    read_lossy,
    write_inputs,
    write_lossy,
)
from napari_splice.archive.store.recipes import read_recipe, read_weights
from napari_splice.batch import Failure, explain, slide_by_slide
from napari_splice.cluster import Workers
from napari_splice.embedding import Recipe, portable_weights
from napari_splice.errors import ArchiveError, SlideError, SpliceError
from napari_splice.progress import Progress
from napari_splice.slide.finding import Paths, slide_files


def require_storable(path: Path) -> None:
    try:
        str(path).encode()
    except UnicodeEncodeError:
        raise SlideError(f"The name {str(path)!a} is not valid text. Rename it.") from None


class Indexing:
    """One run. If the archive does not exist yet, the first finished slide creates it."""

    def __init__(self, database: Database, progress: Progress) -> None:
        self._database = database
        self._progress = progress
        self._report = IndexReport()
        self._jobs: dict[str, Job] = {}
        self._files: dict[str, str] = {}
        """The identity of the slide at each path of this run."""
        self._copies: set[Path] = set()
        self._labels: dict[str, dict[str, str]] = {}
        self._failures: dict[str, str] = {}
        self._added: set[str] = set()
        self._done = 0

    def run(
        self,
        paths: Paths,
        table: CaseTable | None,
        mpp: float | None,
        workers: Workers,
        new_recipe: Callable[[], Recipe],
    ) -> IndexReport:
        self._database.check_writable()
        files = slide_files(paths, self._report.failed)
        for number, path in enumerate(files):
            self._progress("Checking slides", number, len(files))
            self._identify(path, mpp)
        if table is not None:
            self._match(table)
        if due := [self._of_original(job) for job in self._jobs.values() if self._is_due(job)]:
            self._embed(due, workers, new_recipe)
        if self._database.path.exists():
            self._update_known_slides()
        return self._finish()

    def _stored(self, identity: str) -> CollageInputs | None:
        if not self._database.path.exists():
            return None
        with self._database.reading() as connection:
            return read_inputs(connection, identity)

    def _is_due(self, job: Job) -> bool:
        if not self._database.path.exists():
            return True
        with self._database.reading() as connection:
            return not self._is_done(connection, job, job.inputs)

    def _is_done(self, connection: Connection, job: Job, inputs: CollageInputs) -> bool:
        improves = job.path not in self._copies and read_lossy(connection, job.identity)
        return inputs.give_same_collage(read_inputs(connection, job.identity)) and not improves

    def _of_original(self, job: Job) -> Job:
        """A copy is not embedded while the archive knows where its original is."""
        if job.path in self._copies and self._database.path.exists():
            with self._database.reading() as connection:
                case_id = cases.find_case(connection, job.identity)
                case = None if case_id is None else cases.read_case(connection, case_id)
            if case is not None and holds_original(case.path, job.identity):
                self._files[case.location] = job.identity
                job = self._jobs[job.identity] = job._replace(path=case.path)
        return job

    def _identify(self, path: Path, mpp: float | None) -> None:
        try:
            require_storable(path)
            with open_calibrated(self._database, path, fallback_mpp=mpp) as slide:
                identity = slide.identity
                if slide.lossy:
                    self._copies.add(path)
                # A slide and its compressed copies are one case, which the original stands for.
                earlier = self._jobs.get(identity)
                if earlier is None or (earlier.path in self._copies and not slide.lossy):
                    inputs = CollageInputs.of(slide, self._stored(identity))
                    self._jobs[identity] = Job(path, identity, inputs)
            self._files[str(path)] = identity
        except ArchiveError:
            raise
        except Exception as error:
            self._report.failed.append(Failure(path, explain(path, error)))

    def _match(self, table: CaseTable) -> None:
        # Only this run's slides: another lab's table may use the same names for other slides.
        earlier: Iterable[str] = ()
        if self._database.path.exists():
            with self._database.reading() as connection:
                earlier = cases.read_locations(connection)
        unreadable = {str(path): str(path) for path, _ in self._report.failed}
        self._labels = match_rows(table, unreadable | self._files, earlier)
        self._report.problems += table.problems
        for identity, values in self._labels.items():
            if (stated := values.pop("mpp", None)) and (job := self._jobs.get(identity)):
                inputs = job.inputs._replace(mpp=float(stated), corrected_mpp=float(stated))
                self._jobs[identity] = job._replace(inputs=inputs)
        if unnamed := [job.path.name for i, job in self._jobs.items() if i not in self._labels]:
            names = ", ".join(unnamed[:3]) + (", …" if len(unnamed) > 3 else "")
            self._report.problems.append(
                f"{table.path.name} has no usable row for {len(unnamed)} of the slides: {names}"
            )

    def _embed(self, due: list[Job], workers: Workers, new_recipe: Callable[[], Recipe]) -> None:
        if self._database.path.exists():
            with self._database.reading() as connection:
                recipe = read_recipe(connection)
                weights = read_weights(connection)
        else:
            recipe = new_recipe()
            weights = portable_weights(recipe)

        def still_due() -> Iterator[Job]:
            for job in due:
                if self._is_due(job):
                    yield job
                else:  # Another indexer has done it meanwhile.
                    self._done += 1

        progress = slide_by_slide(self._progress, "Indexing", lambda: self._done, len(due))
        with closing(embed_jobs(workers, still_due(), recipe, weights, progress)) as outcomes:
            for job, outcome in outcomes:
                if isinstance(outcome, str):
                    self._failures[job.identity] = outcome
                else:
                    self._create(recipe, weights)
                    self._store(job, outcome, recipe)
                self._done += 1
                progress("done", 0, 0)

    def _create(self, recipe: Recipe, weights: bytes | None) -> None:
        if not self._database.path.exists():
            try:
                Database.create(self._database.path, recipe.to_json(), weights)
            except SpliceError:
                if not self._database.path.exists():  # Else another indexer made it first.
                    raise

    def _store(self, job: Job, embedded: Embedded, recipe: Recipe) -> None:
        inputs = inputs_used(job, embedded)
        with self._database.writing() as connection:
            if read_recipe(connection) != recipe:
                raise ArchiveError(
                    f"{self._database.path} was given another encoder meanwhile. Index again."
                )
            if self._is_done(connection, job, inputs):
                return
            case_id = cases.find_case(connection, job.identity)
            case_id = case_id or insert_case(connection, job.identity, job.path, inputs)
            write_inputs(connection, case_id, inputs)
            if not embedded.lossy and read_lossy(connection, job.identity):
                cases.move_case(connection, case_id, job.path)
            # Also what a re-embedding has prepared from the old mask or calibration.
            delete_collages(connection, case_id)
            write_collage(connection, case_id, state(connection, "recipe"), embedded.collage)
            cases.write_labels(connection, {case_id: self._labels.get(job.identity, {})})
            write_lossy(connection, case_id, embedded.lossy)
            count_change(connection, "collages")
            count_change(connection, "drift")
        self._added.add(job.identity)
        self._report.problems += remarks(job, embedded)

    def _update_known_slides(self) -> None:
        """New labels and paths for the slides that needed no embedding."""
        with self._database.reading() as connection:
            files = cases.read_files(connection)
        labels, moves, replaced = {}, {}, []
        for identity, (case_id, location, _) in files.items():
            now_there = self._files.get(location)
            if (job := self._jobs.get(identity)) is None:
                if now_there is not None:
                    replaced.append((case_id, location))
                continue
            if identity not in self._added and identity in self._labels:
                labels[identity] = self._labels[identity]
            if now_there != identity and (now_there or not os.path.exists(location)):  # noqa: PTH110
                moves[case_id] = job.path
        with self._database.writing() as connection:
            ids = {identity: file.id for identity, file in cases.read_files(connection).items()}
            cases.write_labels(connection, {ids[i]: its for i, its in labels.items() if i in ids})
            for case_id, path in moves.items():
                cases.move_case(connection, case_id, path)
            for identity, job in self._jobs.items():
                stored = read_inputs(connection, identity)
                if job.inputs != stored and job.inputs.give_same_collage(stored):
                    write_inputs(connection, ids[identity], job.inputs)
        self._report.problems += [
            f"{location} is not the file that was indexed there as case {case_id}. That case is "
            "kept: relink it if its slide has moved, or remove it."
            for case_id, location in replaced
        ]

    def _finish(self) -> IndexReport:
        for location, identity in self._files.items():
            path = Path(location)
            if identity in self._failures:
                self._report.failed.append(Failure(path, self._failures[identity]))
            elif identity in self._added and path == self._jobs[identity].path:
                self._report.added.append(path)
            else:
                self._report.unchanged.append(path)
        return self._report
