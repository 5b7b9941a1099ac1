"""Embedding one slide for an archive, in this process or on a worker."""

from collections.abc import Generator, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from napari_splice.archive.basis import Basis, this_user
from napari_splice.archive.collages import PackedCollage
from napari_splice.batch import explain
from napari_splice.cluster import Workforce
from napari_splice.embedding import Recipe, embed_collage, install_weights
from napari_splice.errors import SlideError
from napari_splice.patching import select, survey
from napari_splice.progress import Progress, silent
from napari_splice.slide import Slide, open_slide
from napari_splice.slide.readers.source import Lossy


class Job(NamedTuple):
    path: Path
    identity: str
    basis: Basis


class Embedded(NamedTuple):
    collage: PackedCollage
    corrections: str
    damaged: int
    """How many tiles could not be read."""
    lossy: Lossy | None


Outcome = tuple[Job, Embedded | str]
"""A job with its result, or the sentence that says why it has none."""


def open_indexed(path: Path, identity: str, mpp: float) -> Slide:
    """Open a file that must still be the slide that was seen there."""
    slide = open_slide(path, mpp=mpp or None)
    if slide.identity != identity:
        slide.close()
        raise SlideError(f"{path} is no longer the slide that was indexed there.")
    return slide


def embed_slide(
    recipe: Recipe, job: Job, weights: bytes | None, progress: Progress = silent
) -> Embedded | str:
    if weights is not None:
        install_weights(recipe, weights)
    try:
        with open_indexed(job.path, job.identity, job.basis.mpp) as slide:
            found = survey(slide, recipe.collage, progress)
            collage = select(found.lattice, recipe.collage)
            packed = PackedCollage.of(list(embed_collage(slide, collage, recipe, progress)))
            return Embedded(packed, found.tissue.digest, len(slide.damaged), slide.lossy)
    except Exception as error:  # One bad slide must not end a night's indexing.
        return explain(job.path, error)


def embed_jobs(
    workforce: Workforce,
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
            if job.basis.corrections and workforce.distributed:
                corrected.append(job)
            else:
                yield job

    yield from workforce.run(work, for_anyone(), weights, progress)
    yield from Workforce().run(work, corrected, weights, progress)


def basis_used(job: Job, embedded: Embedded) -> Basis:
    corrector = this_user() if embedded.corrections else ""
    return job.basis._replace(corrections=embedded.corrections, corrector=corrector)


def remarks(job: Job, embedded: Embedded) -> Iterator[str]:
    """What a user should know of a slide that was indexed."""
    if embedded.damaged:
        yield f"{job.path.name} has unreadable tiles ({embedded.damaged}), which were left out."
    if job.basis.corrected_by_colleague and not embedded.corrections:
        yield (
            f"{job.path.name} had a mask corrected by another user or on another computer, and "
            "now has the detected one. Index it there again to restore the correction."
        )
