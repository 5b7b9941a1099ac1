"""Spreading jobs over dask.distributed workers. They only embed; the caller alone writes."""

import logging
import os
import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from napari_splice.archive.jobs import Job, Outcome, embed_here, embed_slide
from napari_splice.embedding import Recipe
from napari_splice.errors import ArchiveError, SettingError, SpliceError
from napari_splice.extras import require_extra
from napari_splice.progress import Progress

CONNECT_SECONDS = 15
NO_WORKER_SECONDS = 300
_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Workforce:
    """This process alone, `workers` processes on this machine, or a scheduler's workers."""

    workers: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        most = 2 * (os.cpu_count() or 1)
        if not 1 <= self.workers <= most:
            raise SettingError(f"Workers must be from 1 to {most} here, not {self.workers}.")
        if self.workers > 1 and self.scheduler is not None:
            raise SettingError("Give either a number of workers or a scheduler, not both.")
        if self.distributed:
            require_extra("distributed", "cluster", "Indexing with several workers")

    @property
    def distributed(self) -> bool:
        return self.workers > 1 or self.scheduler is not None

    def embed(
        self, jobs: Iterable[Job], recipe: Recipe, weights: bytes | None, progress: Progress
    ) -> Generator[Outcome, None, None]:
        """Each job's outcome, as it finishes. Jobs are drawn only as they are needed."""
        if not self.distributed:
            yield from embed_here(jobs, recipe, weights, progress)
            return
        corrected = []

        def remote() -> Iterator[Job]:
            for job in jobs:
                # A painted mask is in this user's data folder, which workers may not see.
                if job.basis.corrections:
                    corrected.append(job)
                else:
                    yield job

        progress("Starting workers", 0, 0)
        with self._client() as client:
            yield from _spread(client, remote(), recipe, weights, progress)
        yield from embed_here(corrected, recipe, weights, progress)

    @contextmanager
    def _client(self) -> Iterator[Any]:
        from distributed import Client

        with ExitStack() as stack:
            address = self.scheduler or stack.enter_context(_local_cluster(self.workers))
            try:
                client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError, RuntimeError) as error:
                raise ArchiveError(f"Cannot reach a dask scheduler at {address}.") from error
            stack.callback(client.close)
            yield client


@contextmanager
def _local_cluster(workers: int) -> Iterator[Any]:
    import dask
    from distributed import LocalCluster

    threads = max(1, (os.cpu_count() or 1) // workers)
    environment = {"distributed.nanny.pre-spawn-environ.OMP_NUM_THREADS": threads}
    with (
        dask.config.set(environment),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            # Whoever reaches a scheduler can run code, so other users of the machine get no key.
            security=True,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def _spread(
    client: Any, jobs: Iterator[Job], recipe: Recipe, weights: bytes | None, progress: Progress
) -> Iterator[Outcome]:
    from distributed import wait

    # A task of its own, so that weights cross the network once a worker and not once a slide.
    shared = None if weights is None else client.submit(bytes, weights, pure=False)
    running: dict[Any, Job] = {}
    last_worker = time.monotonic()
    try:
        while True:
            threads = sum(client.nthreads().values())
            for job in islice(jobs, max(0, 2 * max(threads, 1) - len(running))):
                running[client.submit(embed_slide, job, recipe, shared, pure=False)] = job
            if not running:
                return
            if threads:
                last_worker = time.monotonic()
            elif time.monotonic() - last_worker > NO_WORKER_SECONDS:
                raise ArchiveError("The scheduler has no workers. Finished slides are kept.")
            progress("Embedding on workers" if threads else "Waiting for workers", 0, 0)
            try:
                with client.as_current():
                    done = wait(list(running), _POLL_SECONDS, "FIRST_COMPLETED").done
            except TimeoutError:
                continue
            for future in done:
                yield _outcome(running.pop(future), future)
    except (OSError, CancelledError) as error:
        raise ArchiveError(
            "The connection to the scheduler was lost. Finished slides are kept; index again."
        ) from error


def _outcome(job: Job, future: Any) -> Outcome:
    from distributed import KilledWorker

    try:
        result = future.result()
    except KilledWorker:
        return job, f"Several workers died while indexing {job.path.name}; it may need more memory."
    except (SpliceError, CancelledError, OSError):
        raise
    except Exception as error:  # A slide's own failure is a result, so the job never began.
        raise ArchiveError(
            f"The cluster cannot run the indexing ({type(error).__name__}: {error}). "
            "Install the same napari-splice on the scheduler and on every worker."
        ) from error
    return job, f"On a worker: {result}" if isinstance(result, str) else result
