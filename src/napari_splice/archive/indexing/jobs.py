"""Embedding one slide for an archive, in this process or on a worker."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from napari_splice.archive.opening import open_indexed
from napari_splice.archive.store.collages import PackedCollage
from napari_splice.archive.store.inputs import CollageInputs, this_user
from napari_splice.batch import Failure, explain
from napari_splice.cluster import Workers
from napari_splice.embedding import Recipe, embed_collage, install_weights
from napari_splice.patching import select, survey
from napari_splice.progress import Progress, silent
from napari_splice.slide.readers.source import Lossy


@dataclass
class IndexReport:
    added: list[Path] = field(default_factory=list)
    """Slides that were embedded: new ones, and those with a new mask or calibration."""
    unchanged: list[Path] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Sentences on what needs a look, such as rows of the case table that were not used."""


class Job(NamedTuple):
    path: Path
    identity: str
    inputs: CollageInputs


class Embedded(NamedTuple):
    collage: PackedCollage
    corrections: str
    damaged: int
    """How many tiles could not be read."""
    lossy: Lossy | None


Outcome = tuple[Job, Embedded | str]
"""A job with its result, or the sentence that says why it has none."""


def embed_slide(
    recipe: Recipe, job: Job, weights: bytes | None, progress: Progress = silent
) -> Embedded | str:
    if weights is not None:
        install_weights(recipe, weights)
    try:
        with open_indexed(job.path, job.identity, job.inputs.mpp) as slide:
            found = survey(slide, recipe.collage, progress)
            collage = select(found.lattice, recipe.collage)
            packed = PackedCollage.of(list(embed_collage(slide, collage, recipe, progress)))
            return Embedded(packed, found.tissue.digest, len(slide.damaged), slide.lossy)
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
    work, corrected = partial(embed_slide, recipe), []

    def for_anyone() -> Iterator[Job]:
        for job in jobs:
            # A painted mask is in this user's data folder, which workers may not see.
            if job.inputs.corrections and workers.distributed:
                corrected.append(job)
            else:
                yield job

    yield from workers.run(work, for_anyone(), weights, progress)
    yield from Workers().run(work, corrected, weights, progress)


def inputs_used(job: Job, embedded: Embedded) -> CollageInputs:
    corrector = this_user() if embedded.corrections else ""
    return job.inputs._replace(corrections=embedded.corrections, corrector=corrector)


def remarks(job: Job, embedded: Embedded) -> Iterator[str]:
    """What a user should know of a slide that was indexed."""
    if embedded.damaged:
        yield f"{job.path.name} has unreadable tiles ({embedded.damaged}), which were left out."
    if job.inputs.corrected_by_colleague and not embedded.corrections:
        yield (
            f"{job.path.name} had a mask corrected by another user or on another computer, and "
            "now has the detected one. Index it there again to restore the correction."
        )
