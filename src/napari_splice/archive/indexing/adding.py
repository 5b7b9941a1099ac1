"""Adding slides: embed what is new or corrected, and store each as it finishes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress

from napari_splice.archive.case_table.labelling import remember_columns
from napari_splice.archive.editing import apply_table
from napari_splice.archive.indexing.jobs import (
    Embedded,
    IndexReport,
    Job,
    embed_jobs,
    link_rescans,
    remarks,
    replace_collage,
)
from napari_splice.archive.indexing.planning import Batch
from napari_splice.archive.look import Look
from napari_splice.archive.opening import open_indexed
from napari_splice.archive.store import cases, inputs, looks, places
from napari_splice.archive.store.database import Connection, Database
from napari_splice.archive.store.recipes import read_recipe, read_weights
from napari_splice.batch import Failure, slide_by_slide
from napari_splice.cluster import Workers
from napari_splice.embedding import Recipe, portable_weights
from napari_splice.errors import ArchiveError, SlideError, SpliceError
from napari_splice.location import Location, as_location, is_missing
from napari_splice.progress import Progress


class Indexing:
    """One run. If the archive does not exist yet, the first finished slide creates it."""

    def __init__(self, batch: Batch, progress: Progress, tiles: bool | None = None) -> None:
        self._batch, self._tiles = batch, tiles
        self._database = batch.database
        self._progress = progress
        self._report = IndexReport(failed=[*batch.plan.failed], problems=[*batch.plan.problems])
        self._report.columns = batch.table.columns if batch.table else {}
        self._failures: dict[str, str] = {}
        self._added: set[str] = set()
        self._done = 0

    def run(self, workers: Workers, new_recipe: Callable[[], Recipe]) -> IndexReport:
        if self._batch.due:
            self._embed(workers, new_recipe)
        if self._database.exists():
            self._update_known_slides()
            self._add_lacking_looks()
        for location, identity in self._batch.files.items():
            path = as_location(location)
            if identity in self._failures:
                self._report.failed.append(Failure(path, self._failures[identity]))
            elif identity in self._added and location == str(self._batch.jobs[identity].path):
                self._report.added.append(path)
            else:
                self._report.unchanged.append(path)
        return self._report

    def _embed(self, workers: Workers, new_recipe: Callable[[], Recipe]) -> None:
        if self._database.exists():
            with self._database.reading() as connection:
                recipe = read_recipe(connection)
                weights = read_weights(connection)
        else:
            recipe = new_recipe()
            weights = portable_weights(recipe)
        due = self._batch.due

        def still_due() -> Iterator[Job]:
            for job in due:
                if self._batch.is_due(job):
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
        if not self._database.exists():
            try:
                Database.create(self._database.path, recipe.to_json(), weights)
            except SpliceError:
                if not self._database.exists():  # Else another indexer made it first.
                    raise

    def _store(self, job: Job, embedded: Embedded, recipe: Recipe) -> None:
        same_glass = self._batch.rescans.of_look(embedded.look)
        with self._database.writing() as connection:
            if read_recipe(connection) != recipe:
                raise ArchiveError(
                    f"{self._database.path} was given another encoder meanwhile. Index again."
                )
            if self._batch.is_done(connection, job):
                return
            self._note_tile_choice(connection)
            case_id = self._case_for(connection, job)
            if not embedded.lossy and inputs.read_lossy(connection, job.identity):
                cases.move_case(connection, case_id, job.path)
            self._label(connection, {job.identity: case_id})
            inputs.write_inputs(connection, case_id, job.inputs, job.corrections)
            replace_collage(connection, case_id, job, embedded)
            self._report.problems += link_rescans(connection, case_id, same_glass)
        self._added.add(job.identity)
        self._report.problems += remarks(job, embedded)

    def _note_tile_choice(self, connection: Connection) -> None:
        if self._tiles is not None:
            places.write_tile_choice(connection, self._tiles)

    def _case_for(self, connection: Connection, job: Job) -> int:
        if case_id := cases.find_case(connection, job.identity):
            return case_id
        if case_id := cases.find_case(connection, job.succeeds or ""):
            inputs.succeed(connection, case_id, job.identity)
            self._report.problems.append(
                f"{job.path.name} is a new file of the slide of case {case_id}, which keeps its "
                "labels and history."
            )
            return case_id
        return inputs.insert_case(connection, job.identity, job.path, job.inputs.mpp)

    def _label(self, connection: Connection, ids: Mapping[str, int]) -> None:
        if (table := self._batch.table) is not None:
            labels = {case_id: self._batch.labels.get(i, {}) for i, case_id in ids.items()}
            apply_table(connection, self._report, table.source, labels, self._batch.keep)
            remember_columns(connection, table)

    def _update_known_slides(self) -> None:
        """New labels, paths and copies of corrections for the slides that needed no embedding."""
        jobs, here = self._batch.jobs, self._batch.files
        with self._database.reading() as connection:
            files = cases.read_files(connection)
        succeeded = {job.succeeds for job in jobs.values()}
        moves, replaced = {}, {}
        for identity, (case_id, location, _) in files.items():
            now_there = here.get(location)
            if identity not in jobs:
                if now_there in files and identity not in succeeded:
                    replaced[case_id] = location, now_there
            elif now_there != identity and (now_there or is_missing(location)):
                moves[case_id] = jobs[identity].path
        with self._database.writing() as connection:
            files = cases.read_files(connection)
            ids = {i: files[i].id for i in jobs if i in files and i not in self._added}
            self._label(connection, ids)
            self._note_tile_choice(connection)
            for case_id, path in moves.items():
                cases.move_case(connection, case_id, path)
            for identity, case_id in ids.items():
                job, stored = jobs[identity], inputs.read_inputs(connection, identity)
                if job.inputs.give_same_collage(stored) and (
                    job.inputs != stored or job.corrections
                ):
                    inputs.write_inputs(connection, case_id, job.inputs, job.corrections)
        for case_id, (location, identity) in replaced.items():
            self._report_replaced(case_id, as_location(location), identity)

    def _report_replaced(self, case_id: int, path: Location, identity: str) -> None:
        """In format 1 a file that was saved again became a second case, unlinked to the first."""
        with suppress(SlideError), open_indexed(path, identity, 0) as slide:
            if self._batch.rescans.has_patches_of(slide, case_id):
                with self._database.writing() as connection:
                    if later := cases.find_case(connection, identity):
                        self._report.problems += link_rescans(connection, later, [case_id])
        self._report.problems.append(
            f"{path} is not the file that was indexed there as case {case_id}. That case is "
            "kept: relink it if its slide has moved, or remove it."
        )

    def _add_lacking_looks(self) -> None:
        """For the slides of this run that were indexed in format 1."""
        with self._database.reading() as connection:
            lacking = looks.identities_without_look(connection)
        jobs = [job for identity, job in self._batch.jobs.items() if identity in lacking]
        for number, job in enumerate(jobs):
            self._progress("Noting how slides look", number, len(jobs))
            with suppress(SlideError), open_indexed(job.path, job.identity, 0) as slide:
                look = Look.of(slide)
                same_glass = self._batch.rescans.of_look(look)
                with self._database.writing() as connection:
                    if case_id := cases.find_case(connection, job.identity):
                        looks.write_look(connection, case_id, look)
                        self._report.problems += link_rescans(connection, case_id, same_glass)
