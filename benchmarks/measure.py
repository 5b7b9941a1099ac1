"""Side-by-side timing, shared by the benchmarks."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import psutil

DATA = Path(__file__).parents[2] / "shared" / "data"
AS_SCANNED = {"encoder": "dino-s16", "colour": "as scanned"}
"""For studies of the VAE, to whose losses the default encoder was trained to be blind."""


def median_seconds(jobs: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Run the jobs in turn, so that a change in the machine's load meets them all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def seconds(job: Callable[[], object]) -> float:
    return median_seconds({"job": job}, rounds=1)["job"]


def command(*arguments: object) -> tuple[str, float, int]:
    """What `napari-splice` prints, its seconds, and its peak memory in bytes."""
    line = [sys.executable, "-m", "napari_splice", *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as printed:
        with psutil.Popen(line, stdout=printed, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, process.memory_info().rss)
                time.sleep(0.01)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, line)
        printed.seek(0)
        return printed.read(), time.perf_counter() - start, peak


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table."""
    for row in chain([columns, ["---"] * len(columns)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
