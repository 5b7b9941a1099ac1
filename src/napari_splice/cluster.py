"""Spreading slides over dask.distributed workers."""

import io
import logging
import os
import pickle
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath
from typing import Any, Protocol, TypeVar

from napari_splice.errors import ClusterError, SettingError, SpliceError
from napari_splice.extras import require_extra
from napari_splice.location import Location
from napari_splice.progress import Progress
from napari_splice.threads import thread_count

CONNECT_SECONDS = 15
NO_WORKER_SECONDS = 300
_POLL_SECONDS = 0.25


class Job(Protocol):
    @property
    def path(self) -> Location: ...


_Job = TypeVar("_Job", bound=Job)
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Workers:
    """This process alone, `count` processes on this machine, or a scheduler's workers."""

    count: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        most = 2 * (os.cpu_count() or 1)
        if not 1 <= self.count <= most:
            raise SettingError(f"Workers must be from 1 to {most} here, not {self.count}.")
        if self.count > 1 and self.scheduler is not None:
            raise SettingError("Give either a number of workers or a scheduler, not both.")
        if self.distributed:
            require_extra("distributed", "cluster", "Using several workers")

    @property
    def distributed(self) -> bool:
        return self.count > 1 or self.scheduler is not None

    def run(
        self,
        work: Callable[..., _Result | str],
        jobs: Iterable[_Job],
        weights: bytes | None,
        progress: Progress,
    ) -> Generator[tuple[_Job, _Result | str], None, None]:
        """Each job with its result, as it finishes. Jobs are drawn only as they are needed.

        `work(job, weights, progress=silent)` returns a sentence for a slide that fails.
        """
        if not self.distributed:
            yield from ((job, work(job, weights, progress)) for job in jobs)
            return
        progress("Starting workers", 0, 0)
        with self._client() as client:
            yield from _spread(client, work, iter(jobs), weights, progress)

    @contextmanager
    def _client(self) -> Iterator[Any]:
        from distributed import Client

        with ExitStack() as stack:
            address = self.scheduler or stack.enter_context(_local_cluster(self.count))
            try:
                client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError, RuntimeError) as error:
                raise ClusterError(f"Cannot reach a dask scheduler at {address}.") from error
            stack.callback(client.close)
            yield client


@contextmanager
def _local_cluster(workers: int) -> Iterator[Any]:
    import dask
    from distributed import LocalCluster

    threads = max(1, thread_count() // workers)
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
    client: Any,
    work: Callable[..., Any],
    jobs: Iterator[_Job],
    weights: bytes | None,
    progress: Progress,
) -> Iterator[tuple[_Job, Any]]:
    from distributed import wait

    # A task of its own, so that weights cross the network once a worker and not once a slide.
    shared = None if weights is None else client.submit(bytes, weights, pure=False)
    running: dict[Any, _Job] = {}
    last_worker = time.monotonic()
    try:
        while True:
            threads = sum(client.nthreads().values())
            for job in islice(jobs, max(0, 2 * max(threads, 1) - len(running))):
                running[client.submit(_work_on, _portable((work, job)), shared, pure=False)] = job
            if not running:
                return
            if threads:
                last_worker = time.monotonic()
            elif time.monotonic() - last_worker > NO_WORKER_SECONDS:
                raise ClusterError("The scheduler has no workers. Finished slides are kept.")
            progress("On workers" if threads else "Waiting for workers", 0, 0)
            try:
                with client.as_current():
                    done = wait(list(running), _POLL_SECONDS, "FIRST_COMPLETED").done
            except TimeoutError:
                continue
            for future in done:
                yield _outcome(running.pop(future), future)
    except (OSError, CancelledError) as error:
        raise ClusterError(
            "The connection to the scheduler was lost. Finished slides are kept; run it again."
        ) from error


class _PortablePickler(pickle.Pickler):
    """Sends paths as text, because Linux cannot make a WindowsPath, nor Windows a PosixPath."""

    def reducer_override(self, value: Any) -> Any:
        return (Path, (value.as_posix(),)) if isinstance(value, PurePath) else NotImplemented


def _portable(value: object) -> bytes:
    packed = io.BytesIO()
    _PortablePickler(packed).dump(value)
    return packed.getvalue()


def _work_on(task: bytes, weights: bytes | None) -> bytes:
    work, job = pickle.loads(task)
    return _portable(work(job, weights))


def _outcome(job: _Job, future: Any) -> tuple[_Job, Any]:
    from distributed import KilledWorker

    try:
        result = pickle.loads(future.result())
    except KilledWorker:
        return job, f"Several workers died on {job.path.name}; it may need more memory."
    except (SpliceError, CancelledError, OSError):
        raise
    except Exception as error:  # A slide's own failure is a result, so the job never began.
        raise ClusterError(
            f"The cluster cannot do the work ({type(error).__name__}: {error}). "
            "Install the same napari-splice on the scheduler and on every worker."
        ) from error
    return job, f"On a worker: {result}" if isinstance(result, str) else result
