"""Reading slides: napari-splice beside OpenSlide and napari-wsi's arrays.

"Cold" means that nothing is decoded yet; the file itself is in the system's cache for all alike.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import dask.array as da
import numpy as np
import openslide
import psutil
from measure import DATA, median_seconds, print_table
from napari_wsi.backends.openslide import OpenSlideStore
from slides import flat_slide, large_slide

import napari_splice as ns
from napari_splice.files import HOME_VARIABLE

SCREEN = 1920, 1080


def fresh(read: Callable[[int, int], object]) -> Callable[[], object]:
    """A job that reads further along a diagonal through the tissue each time."""
    steps = count()

    def job() -> object:
        step = next(steps)
        return read(8_000 + 8_300 * step, 16_000 + 6_100 * step)

    return job


def compare(task: str, peer: str, theirs: Callable, ours: Callable, rounds: int = 7) -> list[str]:
    seconds = median_seconds({"theirs": theirs, "ours": ours}, rounds)
    times = [f"{seconds[name] * 1000:.1f} ms" for name in ("theirs", "ours")]
    return [task, peer, *times, f"{seconds['theirs'] / seconds['ours']:.1f}×"]


def with_openslide(path: Path, level: int, size: tuple[int, int]) -> Callable[[int, int], object]:
    slide = openslide.OpenSlide(path)
    return lambda x, y: np.asarray(slide.read_region((x, y), level, size).convert("RGB"))


def regions(path: Path) -> list[list[str]]:
    with ns.open_slide(path) as slide:
        square = compare(
            "Cold 2400 px square",
            "OpenSlide",
            fresh(with_openslide(path, 0, (2400, 2400))),
            fresh(lambda x, y: slide.read(x, y, 2400, 2400)),
            rounds=9,
        )

    def their_overview() -> object:
        with openslide.OpenSlide(path) as peer:
            image = peer.read_region((0, 0), 2, peer.level_dimensions[2])
            return np.asarray(image.convert("RGB").reduce(2))

    def our_overview() -> object:
        with ns.open_slide(path) as slide:
            return slide.read(0, 0, *slide.size, mpp=16)

    return [
        square,
        compare("Open, and read whole at 16 µm/px", "OpenSlide", their_overview, our_overview, 3),
    ]


def real_slide(path: Path) -> list[str]:
    def ours() -> object:
        with ns.open_slide(path) as slide:
            return slide.read(0, 0, 2200, 2400)

    def theirs() -> object:
        return with_openslide(path, 0, (2200, 2400))(0, 0)

    return compare(f"Open, and read 2200 × 2400 px of {path.name}", "OpenSlide", theirs, ours, 3)


def view(level: da.Array, factor: int, shown: int) -> Callable[[int, int], object]:
    """Reads what fills a screen at `shown` times down from a level that is `factor` times down."""
    width, height = (side * shown // factor for side in SCREEN)
    return lambda x, y: np.asarray(
        level[y // factor : y // factor + height, x // factor : x // factor + width]
    )


def views(path: Path) -> list[list[str]]:
    rows = []
    for index, warm in ((0, False), (1, False), (2, False), (0, True)):
        stored = index // 2
        peer = OpenSlideStore(path).to_layer_data_tuples()[0][0][stored]
        with ns.open_slide(path) as slide:
            theirs = view(peer, 4**stored, 2**index)
            ours = view(slide.padded_levels[index], 2**index, 2**index)
            jobs = [
                (lambda read=read: read(8_000, 16_000)) if warm else fresh(read)
                for read in (theirs, ours)
            ]
            task = f"{'Warm' if warm else 'Cold'} 1920 × 1080 view at {20 / 2**index:g}×"
            rows.append(compare(task, "napari-wsi's arrays", *jobs))
    return rows


def overview_of_flat(side: str, path: Path) -> None:
    """Print the seconds, and the megabytes of memory at the peak, that an overview adds."""

    def ours() -> object:
        with ns.open_slide(path) as slide:
            return slide.overview(1024)

    def theirs() -> object:
        return openslide.OpenSlide(path).get_thumbnail((1024, 1024))

    process = psutil.Process()
    before = peak = process.memory_info().rss
    start = time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(ours if side == "ours" else theirs)
        while not work.done():
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    work.result()
    print(f"{time.perf_counter() - start:.2f} s,{(peak - before) / 1e6:.0f} MB")


def flat(path: Path) -> list[list[str]]:
    rows = []
    with tempfile.TemporaryDirectory() as home:
        runs = {"OpenSlide": "theirs", "napari-splice": "ours", "napari-splice, again": "ours"}
        for name, side in runs.items():
            command = [sys.executable, __file__, side, str(path)]
            output = subprocess.check_output(command, env=os.environ | {HOME_VARIABLE: home})
            rows.append([name, *output.decode().strip().split(",")])
    return rows


def main() -> None:
    real = ("cmu-1-small-region.svs", "tcga-cr-7395-01a-01-ts1.svs", "test3-DAPI-2-(387).ndpi")
    rows = regions(large_slide()) + views(large_slide())
    rows += [real_slide(DATA / "slides" / name) for name in real]
    print_table(["Task", "Peer", "Peer's time", "napari-splice", "Faster by"], rows)
    print_table(["Overview of a flat 20,000 px TIFF", "Time", "Memory added"], flat(flat_slide()))


if __name__ == "__main__":
    if len(sys.argv) == 3:
        overview_of_flat(sys.argv[1], Path(sys.argv[2]))
    else:
        main()
