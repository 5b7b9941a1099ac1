"""A slide on nginx, 50 ms away: napari-splice against tiffslide on the same URL.

    python benchmarks/remote.py views SLIDE.svs     opening and new views, side by side
    python benchmarks/remote.py window SLIDE        the same in napari; needs a display
    python benchmarks/remote.py search SLIDE        the share of the file that Find similar reads
    python benchmarks/remote.py atlas CLONES        what `demo --atlas` downloads

Each round has its own process and empty caches; imports are not timed. CLONES is as for
`atlas.py`, and is served from this computer: the atlas's own server is never asked.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from measure import print_table, seconds

from napari_splice.files import HOME_VARIABLE
from napari_splice.slide import open_slide

sys.path.append(str(Path(__file__).parents[1]))
from tests.remote.servers import Nginx, Process

ROUND_TRIP = 0.05
SCREEN = 1366, 768
ROUNDS = 3
# fsspec's default is to read 5 MB at a time; 256 kB suits tiles better.
PEERS = {
    "tiffslide": {},
    "tiffslide, 256 kB blocks": {"block_size": 2**18, "cache_type": "blockcache"},
}

View = tuple[int, int, int]
"""The centre's level-0 x and y, and level-0 pixels to each of the screen's."""


@contextmanager
def served(slide: Path) -> Iterator[tuple[str, Nginx]]:
    with tempfile.TemporaryDirectory() as scratch, Nginx(scratch, slide.resolve().parent) as nginx:
        relay = Process(scratch)
        script = Path(__file__).with_name("delaying.py")
        relay.command = [sys.executable, script, *map(str, (relay.port, nginx.port, ROUND_TRIP))]
        with relay:
            yield f"{relay.url}/{slide.name}", nginx


def tour(path: Path) -> list[View]:
    """Jumps to seeded places in the tissue, at full resolution and 2, 4 and 8 times below."""
    with open_slide(path) as slide:
        overview, downsample = slide.overview(400)
    tissue = np.argwhere(overview.min(axis=2) < 170)
    places = np.random.default_rng(0).choice(tissue, 8) * downsample
    return [(int(x), int(y), 2 ** (number % 4)) for number, (y, x) in enumerate(places)]


def corner(view: View) -> tuple[int, int]:
    x, y, step = view
    return max(0, x // step - SCREEN[0] // 2) * step, max(0, y // step - SCREEN[1] // 2) * step


def ours(url: str, _: str) -> Iterator[Callable[[View], object]]:
    import cv2  # noqa: F401

    import napari_splice.remote.web
    import napari_splice.slide.readers.ome_zarr
    import napari_splice.slide.readers.tiff
    import napari_splice.slide.readers.vendor  # noqa: F401

    yield print
    slide = open_slide(url)
    slide.overview(SCREEN[0])
    yield lambda view: slide.read(
        *corner(view), SCREEN[0] * view[2], SCREEN[1] * view[2], downsample=view[2]
    )


def peer(url: str, name: str) -> Iterator[Callable[[View], object]]:
    import fsspec.implementations.http  # noqa: F401
    import imagecodecs.numcodecs  # noqa: F401
    import tifffile.zarr  # noqa: F401
    from tiffslide import TiffSlide

    yield print
    slide = TiffSlide(url, storage_options=PEERS[name])
    slide.get_thumbnail((SCREEN[0], SCREEN[0]))

    def read(view: View) -> object:
        level = slide.get_best_level_for_downsample(view[2] * 1.01)
        factor = round(view[2] / slide.level_downsamples[level])
        size = SCREEN[0] * factor, SCREEN[1] * factor
        return slide.read_region(corner(view), level, size).reduce(factor)

    yield read


def in_napari(url: str, _: str) -> Iterator[Callable[[View], object]]:
    from qtpy.QtCore import QEventLoop, QTimer
    from qtpy.QtWidgets import QApplication

    import napari_splice.remote.web  # noqa: F401
    from napari_splice.demo import sample_slide
    from napari_splice.gui import launch
    from napari_splice.location import as_location

    parts = launch.open_window(open_slide(sample_slide()), None, remember=False).parts
    canvas = parts.canvas
    launch.settle(canvas)
    QTimer(canvas, interval=20).start()  # Waiting for an event, as the window does, then ends.

    def until(done: Callable[[], object]) -> None:
        while not done():
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)

    def until_sharp() -> None:
        pane = canvas.main
        pane.surface.repaint()
        until(lambda: pane.shown.stream.sharp)
        pane.surface.repaint()

    def look(view: View) -> None:
        pane = canvas.main
        pane.look(replace(pane.view, centre=view[:2], scale=1 / view[2]))
        until_sharp()

    yield print
    parts.opener.open([as_location(url)])
    until(lambda: canvas.current.slide.remote)
    until_sharp()
    yield look


def one_round(name: str, url: str, views: str) -> None:
    """Each contender yields once it has imported its modules, and again once the slide shows."""
    steps = {"napari-splice": ours, "window": in_napari}.get(name, peer)(url, name)
    next(steps)
    start = time.perf_counter()
    look = next(steps)
    times = [time.perf_counter() - start]
    times += (seconds(lambda view=view: look(view)) for view in json.loads(views))
    print(json.dumps(times), flush=True)
    os._exit(0)


def compare(slide: Path, names: list[str]) -> None:
    views, rounds, sent = json.dumps(tour(slide)), {name: [] for name in names}, {}
    with served(slide) as (url, nginx):
        for name in names * ROUNDS:
            with tempfile.TemporaryDirectory() as home:
                command = [sys.executable, __file__, "round", name, url, views]
                output = subprocess.check_output(command, env=os.environ | {HOME_VARIABLE: home})
            rounds[name].append(json.loads(output.splitlines()[-1]))
            sent[name] = sum(request.sent for request in nginx.log())
    rows = []
    for name in names:
        first, *others = map(statistics.median, zip(*rounds[name], strict=True))
        times = (f"{value:.2f} s" for value in (first, statistics.median(others), max(others)))
        rows.append([name, *times, f"{sent[name] / 1e6:.0f} MB"])
    print_table(["", "Open and show", "New view, median", "Slowest view", "Downloaded"], rows)


def search(slide: Path) -> None:
    from napari_splice.archive import Archive
    from napari_splice.demo import sample_slide

    with tempfile.TemporaryDirectory() as home, served(slide) as (url, nginx):
        os.environ[HOME_VARIABLE] = home
        archive = Archive.create(Path(home, "one.splice"))
        archive.add(sample_slide())
        took = seconds(lambda: archive.search(url))
        sent, size = sum(request.sent for request in nginx.log()), slide.stat().st_size
    print(f"Find similar read {sent / 1e6:.1f} MB ({sent / size:.1%} of the file) in {took:.1f} s.")


class Clones(BaseHTTPRequestHandler):
    """Answers /REPOSITORY/PATH from that repository's git directory."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    folder: Path
    lock, gits, sent = threading.Lock(), {}, []

    def do_GET(self) -> None:
        repository, _, path = self.path[1:].partition("/")
        with self.lock:
            if repository not in self.gits:
                clone = next(
                    d for d in self.folder.iterdir() if d.name.split("+")[-1] == repository
                )
                self.gits[repository] = Git(next(clone.rglob("HEAD")).parent)
            data = self.gits[repository].read(path)
            self.sent.append(len(data))
        self.send_response(200 if data else 404)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("ETag", '"1"')
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_: object) -> None:
        pass


class Git:
    def __init__(self, folder: Path) -> None:
        git = ["git", "--git-dir", folder]
        listing = subprocess.check_output([*git, "ls-tree", "-r", "HEAD"], text=True)
        self.blobs = {line.split("\t")[1]: line.split()[2] for line in listing.splitlines()}
        self.cat = subprocess.Popen(
            [*git, "cat-file", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def read(self, path: str) -> bytes:
        if path not in self.blobs:
            return b""
        self.cat.stdin.write(f"{self.blobs[path]}\n".encode())
        self.cat.stdin.flush()
        return self.cat.stdout.read(int(self.cat.stdout.readline().split()[2]) + 1)[:-1]


def atlas(clones: Path) -> None:
    from napari_splice.demo import atlas

    Clones.folder = clones
    with (
        tempfile.TemporaryDirectory() as home,
        ThreadingHTTPServer(("127.0.0.1", 0), Clones) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.environ[HOME_VARIABLE] = home
        os.environ[atlas.MIRROR_VARIABLE] = f"http://127.0.0.1:{server.server_port}"
        start, archive = time.process_time(), atlas.open_atlas_archive()
        report = atlas.add_atlas_cases(archive)
        matches = archive.search(atlas.atlas_query()).matches
        print(f"{len(report.added)} cases; failed: {report.failed}; remarks: {report.problems}")
        print(f"{sum(Clones.sent) / 1e6:.0f} MB in {len(Clones.sent):,} requests.")
        print(f"{time.process_time() - start:.0f} s of CPU, with the server's.")
        print("The query's nearest:", "; ".join(match.case.diagnosis for match in matches[:3]))


if __name__ == "__main__":
    if sys.argv[1] == "round":
        one_round(*sys.argv[2:])
    {
        "views": lambda slide: compare(slide, ["napari-splice", *PEERS]),
        "window": lambda slide: compare(slide, ["window"]),
        "search": search,
        "atlas": atlas,
    }[sys.argv[1]](Path(sys.argv[2]))
