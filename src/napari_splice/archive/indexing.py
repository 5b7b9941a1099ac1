"""Adding slides: find what is new or corrected, embed it, and store each as it finishes."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import cast

from napari_splice.archive import cases
from napari_splice.archive.basis import COLUMNS, Basis, current_basis, read_basis, write_basis
from napari_splice.archive.collages import write_collage
from napari_splice.archive.database import (
    Connection,
    Database,
    count_change,
    read_recipe,
    read_weights,
    state,
)
from napari_splice.archive.fidelity import holds_original, read_mark, write_mark
from napari_splice.archive.jobs import Embedded, Job, basis_used, embed_jobs, remarks
from napari_splice.archive.matching import match_rows
from napari_splice.archive.records import IndexReport
from napari_splice.archive.table import CaseTable
from napari_splice.batch import Failure, explain, slide_by_slide
from napari_splice.cluster import Workforce
from napari_splice.embedding import Recipe, portable_weights
from napari_splice.errors import ArchiveError, SlideError, SpliceError
from napari_splice.progress import Progress
from napari_splice.slide import open_slide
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
        workforce: Workforce,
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
            self._embed(due, workforce, new_recipe)
        if self._database.path.exists():
            self._update_known_slides()
        return self._finish()

    def _stored(self, identity: str) -> Basis | None:
        if not self._database.path.exists():
            return None
        with self._database.reading() as connection:
            return read_basis(connection, identity)

    def _is_due(self, job: Job) -> bool:
        if not self._database.path.exists():
            return True
        with self._database.reading() as connection:
            return not self._is_done(connection, job, job.basis)

    def _is_done(self, connection: Connection, job: Job, basis: Basis) -> bool:
        improves = job.path not in self._copies and read_mark(connection, job.identity)
        return basis.gives_same_collage(read_basis(connection, job.identity)) and not improves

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
            with open_slide(path) as slide:
                identity = slide.identity
                if slide.lossy:
                    self._copies.add(path)
                # A slide and its compressed copies are one case, which the original stands for.
                earlier = self._jobs.get(identity)
                if earlier is None or (earlier.path in self._copies and not slide.lossy):
                    basis = current_basis(slide, self._stored(identity), mpp)
                    self._jobs[identity] = Job(path, identity, basis)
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
                basis = job.basis._replace(mpp=float(stated), corrected_mpp=float(stated))
                self._jobs[identity] = job._replace(basis=basis)
        if unnamed := [job.path.name for i, job in self._jobs.items() if i not in self._labels]:
            names = ", ".join(unnamed[:3]) + (", …" if len(unnamed) > 3 else "")
            self._report.problems.append(
                f"{table.path.name} has no usable row for {len(unnamed)} of the slides: {names}"
            )

    def _embed(
        self, due: list[Job], workforce: Workforce, new_recipe: Callable[[], Recipe]
    ) -> None:
        if self._database.path.exists():
            with self._database.reading() as connection:
                recipe = Recipe.from_json(read_recipe(connection))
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
        with closing(embed_jobs(workforce, still_due(), recipe, weights, progress)) as outcomes:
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
        basis = basis_used(job, embedded)
        with self._database.writing() as connection:
            if Recipe.from_json(read_recipe(connection)) != recipe:
                raise ArchiveError(
                    f"{self._database.path} was given another encoder meanwhile. Index again."
                )
            if self._is_done(connection, job, basis):
                return
            case_id = cases.find_case(connection, job.identity) or _insert_case(connection, job)
            write_basis(connection, case_id, basis)
            if not embedded.lossy and read_mark(connection, job.identity):
                cases.move_case(connection, case_id, job.path)
            # Also what a re-embedding has prepared from the old mask or calibration.
            connection.execute("DELETE FROM collages WHERE case_id = ?", (case_id,))
            write_collage(connection, case_id, state(connection, "recipe"), embedded.collage)
            cases.write_labels(connection, {case_id: self._labels.get(job.identity, {})})
            write_mark(connection, case_id, embedded.lossy)
            count_change(connection, "collages")
            count_change(connection, "drift")
        self._added.add(job.identity)
        self._report.problems += remarks(job, embedded)

    def _update_known_slides(self) -> None:
        """New labels and paths for the slides that needed no embedding."""
        with self._database.reading() as connection:
            rows = connection.execute("SELECT identity, id, path FROM cases").fetchall()
        labels, moves, replaced = {}, {}, []
        for identity, case_id, location in rows:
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
            ids = dict(connection.execute("SELECT identity, id FROM cases"))
            cases.write_labels(connection, {ids[i]: its for i, its in labels.items() if i in ids})
            for case_id, path in moves.items():
                cases.move_case(connection, case_id, path)
            for identity, job in self._jobs.items():
                stored = read_basis(connection, identity)
                if job.basis != stored and job.basis.gives_same_collage(stored):
                    write_basis(connection, ids[identity], job.basis)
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


def _insert_case(connection: Connection, job: Job) -> int:
    query = f"INSERT INTO cases (identity, name, path, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
    row = (job.identity, job.path.name, str(job.path), *job.basis)
    return cast(int, connection.execute(query, row).lastrowid)
