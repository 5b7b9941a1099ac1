"""Moving an archive to another recipe.

New collages are stored beside the old ones, which searches go on using until one transaction
switches over. A run that was stopped is taken up where it ended. An archive of format 1 is not
written to until every slide is embedded, so that its release can still open it after a failure.
"""

from contextlib import closing

from napari_splice.archive.indexing.jobs import (
    Embedded,
    IndexReport,
    Job,
    job_as_indexed,
    link_rescans,
    remarks,
)
from napari_splice.archive.indexing.waiting import WaitingSlides, discard_waiting
from napari_splice.archive.rescans import Rescans
from napari_splice.archive.store import inputs, looks, recipes, soundness
from napari_splice.archive.store.cases import find_case, read_files
from napari_splice.archive.store.collages import cases_lacking_collage, write_collage
from napari_splice.archive.store.database import Connection, Database, add_recipe, state
from napari_splice.batch import Failure, slide_by_slide
from napari_splice.cluster import Workers
from napari_splice.embedding import Recipe, portable_weights
from napari_splice.errors import ArchiveError
from napari_splice.location import Location, as_location
from napari_splice.progress import Progress

_KEPT = (
    "The archive keeps its present encoder. Relink or remove the slides that failed, "
    "then re-embed again: the others will not be done twice."
)


def reembed(
    database: Database, recipe: Recipe, workers: Workers, progress: Progress
) -> IndexReport:
    """The archive has switched to `recipe` if, and only if, no slide failed."""
    weights = portable_weights(recipe)
    report, rescans = IndexReport(), Rescans(database)
    waiting = WaitingSlides(database.path, recipe, weights)
    if failed := _embed_format_1(database, waiting, workers, progress):
        return IndexReport(failed=failed, problems=[_KEPT])
    with database.writing() as connection:
        recipe_id = add_recipe(connection, recipe.to_json(), weights)
        everything = [as_location(file.location) for file in read_files(connection).values()]

    def finished() -> int:
        return len(report.added) + len(report.failed)

    # More than one round only if slides are indexed meanwhile.
    while not report.failed and (lacking := _switch_if_ready(database, recipe_id)):
        total = finished() + len(lacking)
        jobs = (job_as_indexed(database, path, identity) for path, identity in lacking)
        bar = slide_by_slide(progress, "Re-embedding", finished, total)
        with closing(waiting.embed(workers, jobs, bar)) as outcomes:
            for job, outcome in outcomes:
                if isinstance(outcome, str):
                    report.failed.append(Failure(job.path, outcome))
                else:
                    same_glass = rescans.of_look(outcome.look)
                    report.problems += _stage(database, recipe_id, job, outcome, same_glass)
                    report.added.append(job.path)
                    report.problems += remarks(job, outcome)
    touched = {*report.added, *(failure.path for failure in report.failed)}
    report.unchanged = [path for path in everything if path not in touched]
    if report.failed:
        report.problems.append(_KEPT)
    else:
        discard_waiting(database.path)
        _drop_earlier_recipes(database, recipe_id)
    return report


def _embed_format_1(
    database: Database, waiting: WaitingSlides, workers: Workers, progress: Progress
) -> list[Failure]:
    with database.reading() as connection:
        files = {} if soundness.has_checksums(connection) else read_files(connection)
    jobs = (job_as_indexed(database, as_location(f.location), i) for i, f in files.items())
    failed, done = [], 0
    bar = slide_by_slide(progress, "Re-embedding", lambda: done, len(files))
    with closing(waiting.embed(workers, jobs, bar)) as outcomes:
        for job, outcome in outcomes:
            done += 1
            if isinstance(outcome, str):
                failed.append(Failure(job.path, outcome))
            else:
                waiting.keep(job, outcome)
    return failed


def _switch_if_ready(database: Database, recipe_id: int) -> list[tuple[Location, str]]:
    """The slides that lack a collage under the new recipe. With none, it takes over."""
    with database.writing() as connection:
        _require_recipe(database, connection, recipe_id)
        lacking = cases_lacking_collage(connection, recipe_id)
        if not lacking:
            recipes.use_recipe(connection, recipe_id)
        return lacking


def _stage(
    database: Database, recipe_id: int, job: Job, embedded: Embedded, same_glass: list[int]
) -> list[str]:
    with database.writing() as connection:
        _require_recipe(database, connection, recipe_id)
        case_id = find_case(connection, job.identity)
        stored = inputs.read_inputs(connection, job.identity)
        if case_id is None or not job.inputs.give_same_collage(stored):
            return []  # Removed, or corrected and due for the next round.
        write_collage(connection, case_id, recipe_id, embedded.collage)
        looks.write_look(connection, case_id, embedded.look)
        looks.write_overview(connection, case_id, embedded.overview)
        if embedded.lossy:  # A mark is not cleared here, as the old collage may stay in use.
            inputs.write_lossy(connection, case_id, embedded.lossy)
        if job.lacks_corrections:
            inputs.forget_corrections(connection, case_id)
        elif job.corrections and not inputs.read_corrections(
            connection, job.identity, job.inputs.corrections
        ):
            inputs.write_inputs(connection, case_id, job.inputs, job.corrections)
        return link_rescans(connection, case_id, same_glass)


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
