"""One process a device, for distributed data parallel training on one computer."""

import os
import pickle
import tempfile
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any

import torch
from torch import distributed, multiprocessing
from torch.multiprocessing.spawn import ProcessExitedException, ProcessRaisedException, spawn

from napari_splice.errors import SpliceError, TrainingError
from napari_splice.progress import Progress, silent
from napari_splice.training.loop import Job, fit


def fit_in_processes(job: Job, progress: Progress) -> None:
    """Lightning's own launchers rerun the user's script, or report neither progress nor errors."""
    messages = multiprocessing.get_context("spawn").SimpleQueue()
    threads = max(1, torch.get_num_threads() // job.settings.devices)

    def relay() -> None:
        while not messages.empty():
            if isinstance(message := messages.get(), SpliceError):
                raise message
            progress(*message)

    with tempfile.TemporaryDirectory() as folder:
        # Pickled here, or torch would make all processes share one network's memory.
        arguments = (pickle.dumps(job), Path(folder, "meeting").as_uri(), threads, messages)
        group = spawn(_work, arguments, job.settings.devices, join=False)
        try:
            while not group.join(0.2):
                relay()
        except (ProcessExitedException, ProcessRaisedException) as e:
            relay()
            raise TrainingError(
                f"A training process failed ({str(e).strip().splitlines()[-1]}). "
                f"Run again to go on from {job.folder.checkpoint}."
            ) from e
        finally:
            for process in group.processes:
                process.kill()
                process.join()


def _work(
    rank: int, pickled: bytes, meeting: str, threads: int, messages: "SimpleQueue[Any]"
) -> None:
    job = pickle.loads(pickled)
    os.environ["LOCAL_RANK"] = str(rank)  # Tells Lightning that its processes exist already.
    torch.set_num_threads(threads)
    on_gpu = job.settings.accelerator != "cpu" and torch.cuda.is_available()
    backend = "nccl" if on_gpu and distributed.is_nccl_available() else "gloo"
    distributed.init_process_group(backend, meeting, world_size=job.settings.devices, rank=rank)
    try:
        fit(job, silent if rank else lambda *report: messages.put(report))
    except SpliceError as error:
        messages.put(error)
        raise
    distributed.destroy_process_group()
