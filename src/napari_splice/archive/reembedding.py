"""Moving an archive to another encoder.

New collages are stored beside the old ones, which searches go on using until one transaction
switches over. A run that was stopped is taken up where it ended.
"""

from contextlib import closing
from pathlib import Path

from napari_splice.archive.basis import COLUMNS, Basis, read_basis, this_user
from napari_splice.archive.cases import find_case
from napari_splice.archive.collages import write_collage
from napari_splice.archive.database import (
    Connection,
    Database,
    add_recipe,
    count_change,
    set_state,
    state,
)
from napari_splice.archive.fidelity import write_mark
from napari_splice.archive.jobs import Embedded, Job, embed_jobs, remarks
from napari_splice.archive.records import IndexReport
from napari_splice.batch import Failure, slide_by_slide
from napari_splice.cluster import Workforce
from napari_splice.embedding import Recipe, portable_weights
from napari_splice.errors import ArchiveError
from napari_splice.progress import Progress

_DELETED_AT_ONCE = 200


def reembed(
    database: Database, recipe: Recipe, workforce: Workforce, progress: Progress
) -> IndexReport:
    """The archive has switched to `recipe` if, and only if, no slide failed."""
    weights = portable_weights(recipe)
    report = IndexReport()
    with database.writing() as connection:
        recipe_id = add_recipe(connection, recipe.to_json(), weights)
        everything = [Path(path) for (path,) in connection.execute("SELECT path FROM cases")]

    def finished() -> int:
        return len(report.added) + len(report.failed)

    # More than one round only if slides are indexed meanwhile.
    while not report.failed and (jobs := _switch_if_ready(database, recipe_id)):
        total = finished() + len(jobs)
        bar = slide_by_slide(progress, "Re-embedding", finished, total)
        with closing(embed_jobs(workforce, jobs, recipe, weights, bar)) as outcomes:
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
        rows = connection.execute(
            f"SELECT path, identity, {COLUMNS} FROM cases WHERE NOT EXISTS "
            "(SELECT 1 FROM collages WHERE case_id = cases.id AND recipe_id = ?) ORDER BY id",
            (recipe_id,),
        )
        jobs = [Job(Path(path), identity, Basis(*basis)) for path, identity, *basis in rows]
        if not jobs and state(connection, "recipe") != recipe_id:
            set_state(connection, "recipe", recipe_id)
            connection.execute("DELETE FROM yardstick")
            count_change(connection, "collages")
        return jobs


def _stage(database: Database, recipe_id: int, job: Job, embedded: Embedded) -> None:
    with database.writing() as connection:
        _require_recipe(database, connection, recipe_id)
        case_id = find_case(connection, job.identity)
        if case_id is None or not job.basis.gives_same_collage(
            read_basis(connection, job.identity)
        ):
            return  # Removed, or corrected and due for the next round.
        write_collage(connection, case_id, recipe_id, embedded.collage)
        if embedded.lossy:  # A mark is not cleared here, as the old collage may stay in use.
            write_mark(connection, case_id, embedded.lossy)
        if embedded.corrections != job.basis.corrections:
            # The two collages rest on different masks: whichever is in use, index it again.
            query = "UPDATE cases SET corrections = 'mixed', corrector = ? WHERE id = ?"
            connection.execute(query, (this_user(), case_id))


def _require_recipe(database: Database, connection: Connection, recipe_id: int) -> None:
    if not connection.execute("SELECT 1 FROM recipes WHERE id = ?", (recipe_id,)).fetchone():
        raise ArchiveError(f"{database.path} was given another encoder meanwhile.")


def _drop_earlier_recipes(database: Database, recipe_id: int) -> None:
    """In short transactions, which keep the journal small and let searches in."""
    while True:
        with database.writing() as connection:
            if state(connection, "recipe") != recipe_id:
                return
            deleted = connection.execute(
                "DELETE FROM collages WHERE id IN "
                "(SELECT id FROM collages WHERE recipe_id != ? LIMIT ?)",
                (recipe_id, _DELETED_AT_ONCE),
            ).rowcount
            if not deleted:
                connection.execute("DELETE FROM recipes WHERE id != ?", (recipe_id,))
                break
    database.shrink()
