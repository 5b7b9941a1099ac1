"""Finding what has changed on the disk, and making it again."""

from contextlib import closing
from dataclasses import dataclass, field

from napari_splice.archive.case import Case
from napari_splice.archive.indexing.jobs import (
    Embedded,
    Job,
    embed_jobs,
    job_as_indexed,
    remarks,
    replace_collage,
)
from napari_splice.archive.store import cases, soundness
from napari_splice.archive.store.database import Database
from napari_splice.archive.store.recipes import read_recipe, read_weights, write_weights
from napari_splice.batch import slide_by_slide
from napari_splice.cluster import Workers
from napari_splice.embedding import are_sound, portable_weights
from napari_splice.errors import ArchiveError
from napari_splice.location import as_location
from napari_splice.progress import Progress
from napari_splice.words import counted

_CASES_AT_ONCE = 100


@dataclass
class CheckReport:
    checked: int
    damaged: list[Case] = field(default_factory=list)
    repaired: list[Case] = field(default_factory=list)
    """Those of the damaged cases that are sound again."""
    problems: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        checked = f"{counted(self.checked, 'case')} checked"
        if not self.damaged:
            return f"{checked}, none damaged."
        return f"{checked}, {len(self.damaged):,} damaged, {len(self.repaired):,} repaired."


def check(database: Database, repair: bool, progress: Progress) -> CheckReport:
    progress("Checking the file", 0, 0)
    problems = _check_structure(database, repair)
    with database.reading() as connection:
        recipe, weights = read_recipe(connection), read_weights(connection)
        files = {file.id: (file, i) for i, file in cases.read_files(connection).items()}
        has_checksums = soundness.has_checksums(connection)
    report, ids, to_embed = CheckReport(len(files), problems=problems), list(files), []
    if weights is not None and not are_sound(recipe, weights):
        if repair:
            weights = portable_weights(recipe)
            with database.writing() as connection:
                write_weights(connection, weights)
        state_now = "was damaged, and was restored" if repair else "is damaged"
        report.problems.append(f"The encoder stored in {database.path.name} {state_now}.")
    if not has_checksums:
        report.problems.append(
            f"{database.path.name} is of an earlier format, which has no checksums, so only its "
            "structure was checked. It gains them when it is first changed."
        )
    for start in range(0, len(ids), _CASES_AT_ONCE):  # In short transactions, which let writers in.
        progress("Checking cases", start, len(ids))
        with database.reading() as connection:
            for case in cases.read_cases(connection, ids[start : start + _CASES_AT_ONCE]):
                if needs_slide := not soundness.is_indexed_soundly(connection, case.id):
                    to_embed.append(case.id)
                if needs_slide or case.damaged or soundness.lost_labels(connection, case):
                    report.damaged.append(case)
    if not (repair and report.damaged):
        return report

    with database.writing() as connection:
        for case in report.damaged:
            report.problems += soundness.restore_labels(connection, case)
    jobs = {
        i: job_as_indexed(database, as_location(str(files[i][0].location)), files[i][1])
        for i in to_embed
    }
    failed: set[int] = set()
    done = 0
    bar = slide_by_slide(progress, "Repairing", lambda: done, len(jobs))
    with closing(embed_jobs(Workers(), jobs.values(), recipe, weights, bar)) as outcomes:
        for case_id, (job, outcome) in zip(jobs, outcomes, strict=True):
            done += 1
            if isinstance(outcome, str):
                failed.add(case_id)
                report.problems.append(
                    f"Case {case_id} cannot be indexed again: {outcome} "
                    "Relink it, index its file, or remove it."
                )
            else:
                report.problems += _store(database, case_id, job, outcome)
    with database.reading() as connection:
        mended = [case.id for case in report.damaged if case.id not in failed]
        report.repaired = cases.read_cases(connection, mended)
    return report


def _check_structure(database: Database, repair: bool) -> list[str]:
    with database.reading() as connection:
        if not soundness.structural_fault(connection):
            return []
    with database.writing() if repair else database.reading() as connection:
        if repair:
            soundness.rebuild_indexes(connection)
        if fault := soundness.structural_fault(connection):
            cure = "Restore it from a backup" if repair else "Repairing may mend it"
            raise ArchiveError(f"The structure of {database.path} is damaged ({fault}). {cure}.")
    return [f"An index in {database.path.name} was damaged, and was made again."]


def _store(database: Database, case_id: int, job: Job, embedded: Embedded) -> list[str]:
    found = remarks(job, embedded)
    with database.writing() as connection:
        (case,) = cases.require_cases(connection, [case_id])
        cases.move_case(connection, case_id, job.path)
        replace_collage(connection, case_id, job, embedded)
    if case.damaged:
        found.append(f"{job.path.name} was indexed at {job.inputs.mpp:g} µm/px. Check that value.")
    return found
