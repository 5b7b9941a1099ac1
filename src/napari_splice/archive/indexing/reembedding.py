"""Moving an archive to another encoder.

New collages are stored beside the old ones, which searches go on using until one transaction
switches over. A run that was stopped is taken up where it ended.
"""

from contextlib import closing
from pathlib import Path

from napari_splice.archive.indexing.jobs import Embedded, IndexReport, Job, embed_jobs, remarks
from napari_splice.archive.store import recipes
from napari_splice.archive.store.cases import find_case, read_files
from napari_splice.archive.store.collages import write_collage
from napari_splice.archive.store.database import Connection, Database, add_recipe, state
from napari_splice.archive.store.inputs import (
    cases_lacking_collage,
    read_inputs,
    this_user,
    write_inputs,
    write_lossy,
)
from napari_splice.batch import Failure, slide_by_slide
from napari_splice.cluster import Workers
from napari_splice.embedding import Recipe, portable_weights
from napari_splice.errors import ArchiveError
from napari_splice.progress import Progress


def reembed(
    database: Database, recipe: Recipe, workers: Workers, progress: Progress
) -> IndexReport:
    """The archive has switched to `recipe` if, and only if, no slide failed."""
    weights = portable_weights(recipe)
    report = IndexReport()
    with database.writing() as connection:
        recipe_id = add_recipe(connection, recipe.to_json(), weights)
        everything = [Path(file.location) for file in read_files(connection).values()]

    def finished() -> int:
        return len(report.added) + len(report.failed)

    # More than one round only if slides are indexed meanwhile.
    while not report.failed and (jobs := _switch_if_ready(database, recipe_id)):
        total = finished() + len(jobs)
        bar = slide_by_slide(progress, "Re-embedding", finished, total)
        with closing(embed_jobs(workers, jobs, recipe, weights, bar)) as outcomes:
            for job, outcome in outcomes:
                if isinstance(outcome, str):
                    report.failed.append(Failure(job.path, outcome))
                else:
                    _stage(database, recipe_id, job, outcome)
                    report.added.append(job.path)
                    report.problems += remarks(job, outcome)
    touched = {*report.added, *(failure.path for failure in report.failed)}
    report.unchanged = [path for path in everything if path not in touched]
    if report.failed:
        report.problems.append(
            "The archive keeps its present encoder. Relink or remove the slides that failed, "
            "then re-embed again: the others will not be done twice."
        )
    else:
        _drop_earlier_recipes(database, recipe_id)
    return report


def _switch_if_ready(database: Database, recipe_id: int) -> list[Job]:
    """The slides that lack a collage under the new recipe. With none, it takes over."""
    with database.writing() as connection:
        _require_recipe(database, connection, recipe_id)
        jobs = [Job(*row) for row in cases_lacking_collage(connection, recipe_id)]
        if not jobs:
            recipes.use_recipe(connection, recipe_id)
        return jobs


def _stage(database: Database, recipe_id: int, job: Job, embedded: Embedded) -> None:
    with database.writing() as connection:
        _require_recipe(database, connection, recipe_id)
        case_id = find_case(connection, job.identity)
        stored = read_inputs(connection, job.identity)
        if case_id is None or stored is None or not job.inputs.give_same_collage(stored):
            return  # Removed, or corrected and due for the next round.
        write_collage(connection, case_id, recipe_id, embedded.collage)
        if embedded.lossy:  # A mark is not cleared here, as the old collage may stay in use.
            write_lossy(connection, case_id, embedded.lossy)
        if embedded.corrections != job.inputs.corrections:
            # The two collages rest on different masks: whichever is in use, index it again.
            mixed = stored._replace(corrections="mixed", corrector=this_user())
            write_inputs(connection, case_id, mixed)


def _require_recipe(database: Database, connection: Connection, recipe_id: int) -> None:
    if not recipes.has_recipe(connection, recipe_id):
        raise ArchiveError(f"{database.path} was given another encoder meanwhile.")


def _drop_earlier_recipes(database: Database, recipe_id: int) -> None:
    """In short transactions, which keep the journal small and let searches in."""
    while True:
        with database.writing() as connection:
            if state(connection, "recipe") != recipe_id:
                return
            if recipes.drop_other_recipes(connection, recipe_id):
                break
    database.shrink()
