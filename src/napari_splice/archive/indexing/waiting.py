"""Embedded slides that wait in the cache folder, while an archive must not be written to."""

import hashlib
import shutil
from collections.abc import Generator, Iterable
from pathlib import Path

import numpy as np

from napari_splice.archive.indexing.jobs import Embedded, Job, Outcome, embed_jobs
from napari_splice.archive.look import Look
from napari_splice.archive.pictures import Overview
from napari_splice.archive.store.collages import PackedCollage
from napari_splice.cache import DiskCache
from napari_splice.cluster import Workers
from napari_splice.embedding import Recipe
from napari_splice.progress import Progress
from napari_splice.slide import Box

_CAPACITY = 100_000_000


def _cache_of(archive: Path, identity: str = "") -> DiskCache:
    """Each slide has a folder, so that it can be erased whatever recipe it waits for."""
    name = hashlib.sha256(ascii(str(archive)).encode()).hexdigest()[:16]
    return DiskCache(f"reembedding-{name}-1/{identity}", _CAPACITY)


def discard_waiting(archive: Path, identity: str = "") -> None:
    """Of one slide, or else of all."""
    shutil.rmtree(_cache_of(archive, identity).folder, ignore_errors=True)


class WaitingSlides:
    """One archive's. A slide that is lost from here is simply embedded again."""

    def __init__(self, archive: Path, recipe: Recipe, weights: bytes | None) -> None:
        self._archive = archive
        self._recipe, self._weights = recipe, weights

    def embed(
        self, workers: Workers, jobs: Iterable[Job], progress: Progress
    ) -> Generator[Outcome, None, None]:
        """As `embed_jobs`, but those that are waiting come first, and are not done twice."""
        due = []
        for job in jobs:
            if embedded := self._load(job):
                yield job, embedded
            else:
                due.append(job)
        if due:
            yield from embed_jobs(workers, due, self._recipe, self._weights, progress)

    def keep(self, job: Job, embedded: Embedded) -> None:
        cache = _cache_of(self._archive, job.identity)
        if embedded.lossy is None and not cache.has(self._key(job)):
            blobs = *embedded.collage[1:], *embedded.look, embedded.overview.webp
            cache.save(
                self._key(job),
                numbers=[embedded.collage.patches, embedded.damaged, *embedded.overview.box],
                **{str(n): np.frombuffer(blob, np.uint8) for n, blob in enumerate(blobs)},
            )

    def _load(self, job: Job) -> Embedded | None:
        if not (stored := _cache_of(self._archive, job.identity).load(self._key(job))):
            return None
        patches, damaged, *box = stored.pop("numbers").tolist()
        *collage, outline, picture, webp = (blob.tobytes() for blob in stored.values())
        pictures = Look(outline, picture), Overview(Box(*box), webp)
        return Embedded(PackedCollage(patches, *collage), *pictures, damaged, None)

    def _key(self, job: Job) -> object:
        inputs = job.inputs.mpp, job.inputs.corrections, job.lacks_corrections
        return self._recipe.to_json(), job.identity, inputs
