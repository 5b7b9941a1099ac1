"""Embedding one slide for an archive, in this process or on a worker."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from napari_splice.archive.editing import LabelReport
from napari_splice.archive.look import Look
from napari_splice.archive.opening import open_indexed
from napari_splice.archive.pictures import Overview
from napari_splice.archive.spelling import value_key
from napari_splice.archive.store import cases, inputs, looks
from napari_splice.archive.store.collages import PackedCollage, delete_collages, write_collage
from napari_splice.archive.store.database import Connection, Database, count_change, state
from napari_splice.archive.store.inputs import CollageInputs, read_corrections, read_inputs
from napari_splice.batch import Failure, explain
from napari_splice.cluster import Workers
from napari_splice.embedding import Recipe, embed_collage, install_weights
from napari_splice.errors import SpliceError
from napari_splice.location import Location
from napari_splice.patching import Corrections, Survey, load_corrections, select, survey
from napari_splice.progress import Progress, silent
from napari_splice.slide import Lossy, Slide


@dataclass
class IndexReport(LabelReport):
    added: list[Location] = field(default_factory=list)
    """Slides that were embedded: new ones, and those with a new file, mask or calibration."""
    unchanged: list[Location] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    tiled: list[Location] = field(default_factory=list)
    """Slides whose every tile was indexed."""

    def include_tiles(self, tiling: "IndexReport") -> None:
        """Take in the report of the tiles that followed the collages."""
        self.tiled = tiling.tiled
        self.problems += [
            f"{path.name} can be searched by its collage only. {reason}"
            for path, reason in tiling.failed
        ]


class Job(NamedTuple):
    path: Location
    identity: str
    inputs: CollageInputs
    corrections: bytes | None = None
    """The mask and region that `inputs` names, if they are at hand."""
    succeeds: str | None = None
    """The identity of an earlier file of this slide, whose case it takes over."""

    @property
    def lacks_corrections(self) -> bool:
        return bool(self.inputs.corrections) and self.corrections is None


class Embedded(NamedTuple):
    collage: PackedCollage
    look: Look
    overview: Overview
    damaged: int
    """How many tiles could not be read."""
    lossy: Lossy | None


Outcome = tuple[Job, Embedded | str]
"""A job with its result, or the sentence that says why it has none."""


def job_as_indexed(database: Database, path: Location, identity: str) -> Job:
    """For embedding a case again with the µm/px and the mask that it has in the archive."""
    with database.reading() as connection:
        inputs = read_inputs(connection, identity) or CollageInputs()
        job = Job(
            path, identity, inputs, read_corrections(connection, identity, inputs.corrections)
        )
    if job.lacks_corrections:  # Format 1 left them in their author's folder, who may be this user.
        with suppress(SpliceError), open_indexed(path, identity, inputs.mpp) as slide:
            if (own := load_corrections(slide)).digest == inputs.corrections:
                own_inputs = inputs._replace(own_corrections=own.digest)
                return job._replace(inputs=own_inputs, corrections=own.to_bytes())
    return job


@contextmanager
def open_job(
    recipe: Recipe, job: Job, weights: bytes | None, progress: Progress
) -> Iterator[tuple[Slide, Survey]]:
    """The job's slide and its tissue, with the encoder at hand."""
    if weights is not None:
        install_weights(recipe, weights)
    corrections = Corrections.from_bytes(job.corrections) if job.corrections else Corrections()
    with open_indexed(job.path, job.identity, job.inputs.mpp) as slide:
        yield slide, survey(slide, recipe.collage, progress, corrections=corrections)


def embed_slide(
    recipe: Recipe, job: Job, weights: bytes | None, progress: Progress = silent
) -> Embedded | str:
    try:
        with open_job(recipe, job, weights, progress) as (slide, found):
            collage = select(found.lattice, recipe.collage)
            packed = PackedCollage.of(list(embed_collage(slide, collage, recipe, progress)))
            pictures = Look.of(slide), Overview.of(slide)
            return Embedded(packed, *pictures, len(slide.damaged), slide.lossy)
    except Exception as error:  # One bad slide must not end a night's indexing.
        return explain(job.path, error)


def embed_jobs(
    workers: Workers,
    jobs: Iterable[Job],
    recipe: Recipe,
    weights: bytes | None,
    progress: Progress,
) -> Generator[Outcome, None, None]:
    """Each job's outcome, as it finishes. Workers only embed; the caller alone writes."""
    return workers.run(partial(embed_slide, recipe), jobs, weights, progress)


def remarks(job: Job, embedded: Embedded) -> list[str]:
    """What a user should know of a slide that was embedded."""
    found = []
    if embedded.damaged:
        found.append(
            f"{job.path.name} has unreadable tiles ({embedded.damaged}), which were left out."
        )
    if job.lacks_corrections:
        found.append(
            f"{job.path.name} had a corrected mask that the archive does not hold, and now has the "
            "detected one. Index it on the computer where it was corrected to restore that."
        )
    return found


def replace_collage(connection: Connection, case_id: int, job: Job, embedded: Embedded) -> None:
    """Store a slide that was embedded by the recipe in use."""
    if job.lacks_corrections:
        inputs.forget_corrections(connection, case_id)
    inputs.write_lossy(connection, case_id, embedded.lossy)
    # Also what a re-embedding has prepared from the old mask or calibration.
    delete_collages(connection, case_id)
    write_collage(connection, case_id, state(connection, "recipe"), embedded.collage)
    looks.write_look(connection, case_id, embedded.look)
    looks.write_overview(connection, case_id, embedded.overview)
    count_change(connection, "collages")
    count_change(connection, "drift")


def link_rescans(connection: Connection, case_id: int, same_glass: list[int]) -> list[str]:
    """Note which cases are one glass slide, in the archive and in sentences. None is merged."""
    (case,) = cases.require_cases(connection, [case_id])
    sentences = []
    for other in cases.read_cases(connection, looks.write_rescans(connection, case_id, same_glass)):
        sentence = (
            f"{case.name} (case {case.id}) looks like the same glass slide as {other.name} "
            f"(case {other.id}). Both are kept, and neither is a match for the other."
        )
        if differing := [
            f"{column} (“{value}” and “{its}”)"
            for column in ("patient", "diagnosis")
            if (value := case.value(column))
            and (its := other.value(column))
            and value_key(column, value) != value_key(column, its)
        ]:
            sentence += f" They differ in {' and '.join(differing)}: check both."
        sentences.append(sentence)
    return sentences
