"""Indexing every tile of the slides that can be searched by their collage already."""

from collections.abc import Container
from contextlib import closing
from functools import partial

from napari_splice.archive.indexing.jobs import IndexReport, Job, job_as_indexed, open_job
from napari_splice.archive.store import places
from napari_splice.archive.store.cases import find_case
from napari_splice.archive.store.collages import find_collage
from napari_splice.archive.store.database import Connection, Database, count_change
from napari_splice.archive.store.inputs import read_inputs
from napari_splice.archive.store.places import PackedPlaces
from napari_splice.archive.store.recipes import read_recipe, read_weights
from napari_splice.batch import Failure, explain, slide_by_slide
from napari_splice.cluster import Workers
from napari_splice.embedding import Recipe
from napari_splice.embedding.places import PlaceGrid, embed_views, joined, tissue_tiles
from napari_splice.errors import SlideError
from napari_splice.location import Location, Url, as_location
from napari_splice.progress import Progress, silent


def slides_due(connection: Connection) -> list[tuple[Location, str]]:
    """The location and identity of each slide that should have every tile, and has not.

    A remote slide would have to be fetched nearly whole, so that is done only if the lab chose it.
    """
    if not places.indexes_tiles(connection, read_recipe(connection)):
        return []
    chosen = places.read_tile_choice(connection)
    lacking = ((as_location(text), i) for text, i in places.cases_lacking_tiles(connection))
    return [(path, i) for path, i in lacking if chosen or not isinstance(path, Url)]


def add_tiles(
    database: Database, workers: Workers, progress: Progress, among: Container[str] | None = None
) -> IndexReport:
    """For all slides that are due, or those `among` some identities. Each is stored at once."""
    with database.reading() as connection:
        due = [(path, i) for path, i in slides_due(connection) if among is None or i in among]
        recipe, weights = read_recipe(connection), read_weights(connection) if due else None
    report = IndexReport()
    if not due:
        return report
    jobs = (job_as_indexed(database, path, identity) for path, identity in due)
    done = 0
    bar = slide_by_slide(progress, "Indexing all the tissue of", lambda: done, len(due))
    with closing(workers.run(partial(embed_every_tile, recipe), jobs, weights, bar)) as outcomes:
        for job, outcome in outcomes:
            done += 1
            if isinstance(outcome, str):
                report.failed.append(Failure(job.path, outcome))
            elif _store(database, job, recipe, outcome):
                report.tiled.append(job.path)
    return report


def embed_every_tile(
    recipe: Recipe, job: Job, weights: bytes | None, progress: Progress = silent
) -> PackedPlaces | str:
    try:
        with open_job(recipe, job, weights, progress) as (slide, found):
            grid = PlaceGrid.of(slide)
            tiles = tissue_tiles(grid, found.tissue)
            parts = list(embed_views(slide, tiles, recipe, "Describing every tile", progress))
            if not parts:
                raise SlideError(f"Every tile of {slide.name} is damaged. Copy or scan it again.")
            return PackedPlaces.of(grid, joined(parts))
    except Exception as error:  # One bad slide must not end a night's indexing.
        return explain(job.path, error)


def _store(database: Database, job: Job, recipe: Recipe, packed: PackedPlaces) -> bool:
    """False if the slide was removed, corrected or re-embedded meanwhile."""
    with database.writing() as connection:
        case_id = find_case(connection, job.identity)
        current = job.inputs.give_same_collage(read_inputs(connection, job.identity))
        if case_id is None or not current or read_recipe(connection) != recipe:
            return False
        places.write_places(connection, find_collage(connection, case_id), packed)
        count_change(connection, "drift")
        return True
