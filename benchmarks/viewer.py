"""Browsing real slides: napari-splice's window against napari-wsi in plain napari.

    viewer.py SLIDE FOLDER    a tour of SLIDE, then Next through FOLDER
    viewer.py SLIDE FOLDER --parts    how long the dock's parts block the window
    viewer.py --flat    a generated slide without a pyramid

Each contender runs in its own process, on a canvas of the same size. Needs a display, or
`xvfb-run`. A view is sharp once a frame with all its pixels has been drawn.
"""

import argparse
import gc
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
from measure import print_table

from napari_splice import open_slide
from napari_splice.files import HOME_VARIABLE
from napari_splice.slide import find_slides

OURS = "napari-splice"
CONTENDERS = (OURS, "napari-wsi", "napari-wsi, async")
CANVAS = (950, 540)
SECONDS_A_LOOK = 0.3
NEXT_SLIDES = 4


def tour(path: Path) -> list[tuple[float, float, float]]:
    """Views as level-0 x, y and µm a screen pixel: dive onto tissue, pan, surface, pan."""
    with open_slide(path) as slide:
        (picture, step), mpp = slide.overview(256), slide.mpp
    stained = np.argwhere(picture.min(axis=2) < 170)[:, ::-1] * step
    views = []
    for x, y in np.random.default_rng(0).choice(stained, 2).tolist():
        views += [(x, y, 10 / power) for power in (1, 2, 5, 10, 20, 40)]
        views += [(x + field * 0.9 * CANVAS[0] * 0.25 / mpp, y, 0.25) for field in (1, 2)]
        views += [(x, y + pan * 0.15 * CANVAS[1] * 2 / mpp, 2) for pan in (1, 2)]
    return views


class Run:
    """A window whose longest block, longest garbage collection and peak memory are watched."""

    def __init__(self, contender: str) -> None:
        import napari
        from qtpy.QtWidgets import QApplication

        self.dock = None
        if contender == OURS:
            from napari_splice.gui import launch

            self.dock = launch.open_window(None, None)
            self.canvas = self.dock.parts.canvas
            self.viewer = self.canvas.viewer
            launch.spare_collections(self.dock)
            launch.settle(self.canvas)
        else:
            self.viewer = napari.Viewer()
            self.viewer.window._qt_window.setGeometry(0, 0, 1366, 768)
        canvas = self.viewer.window._qt_viewer.canvas
        self.surface, self.process_events = canvas.native, QApplication.processEvents
        self.longest = self.peak = self.collecting = self._began = 0.0
        self.undrawn = False
        self._draw_scene = canvas._scene_canvas._draw_scene
        object.__setattr__(canvas._scene_canvas, "_draw_scene", self.draw_scene)
        gc.callbacks.append(self.note_collection)
        self.idle(0.5)

    def draw_scene(self, *arguments: object) -> None:
        self.undrawn = False
        self._draw_scene(*arguments)

    def note_change(self, event: object = None) -> None:
        self.undrawn = True

    def note_collection(self, phase: str, _: object) -> None:
        if phase == "stop":
            self.collecting = max(self.collecting, time.perf_counter() - self._began)
        self._began = time.perf_counter()

    def block(self, action: Callable[[], object]) -> None:
        start = time.perf_counter()
        action()
        self.longest = max(self.longest, time.perf_counter() - start)

    def idle(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            self.block(self.process_events)
            self.block(lambda: time.sleep(0.001))  # Waking late means that the GIL was held.

    def timed(
        self, action: Callable[[], object], done: Callable[[], object]
    ) -> tuple[float, float]:
        """The seconds until `done` holds and is drawn, and the longest block until after a look."""
        self.longest, start = 0.0, time.perf_counter()
        self.block(action)
        while self.undrawn or not done():
            self.idle(0.0005)
        seconds = time.perf_counter() - start
        self.idle(SECONDS_A_LOOK)
        self.peak = max(self.peak, psutil.Process().memory_info().rss)
        return seconds, self.longest

    def is_sharp(self) -> bool:
        if self.dock is None:
            return self.viewer.layers[0].loaded
        return all(pane.shown and pane.shown.stream.sharp for pane in self.canvas.panes)

    def open(self, path: Path) -> tuple[float, float]:
        """Show a slide instead of the one before."""
        if self.dock is None:
            return self.timed(lambda: self._open_in_peer(path), self.is_sharp)

        def shown() -> bool:
            if (slide := self.canvas.main.slide) is None or slide.name != path.name:
                return False
            self.canvas.shown.layer.events.set_data.connect(self.note_change)
            return self.is_sharp()

        return self.timed(lambda: self.dock.parts.opener.open([path]), shown)

    def _open_in_peer(self, path: Path) -> None:
        # Its OpenSlide reader, as for a scanner's file; for *.tiff it would want rasterio.
        from napari_wsi.reader import wsi_reader_openslide

        (layer,) = self.viewer._add_layer_from_data(*wsi_reader_openslide(str(path))(str(path))[0])
        layer.events.set_data.connect(self.note_change)
        del self.viewer.layers[:-1]
        self.viewer.reset_view()
        self.note_change()

    def look(self, x: float, y: float, microns: float, mpp: float) -> None:
        camera, (scale, _) = self.viewer.scene.camera, self.viewer.layers[0].scale
        camera.center, camera.zoom = (0, y * scale, x * scale), mpp / (microns * scale)
        self.note_change()

    def frame_seconds(self) -> float:
        """What one frame costs with nothing new to read."""

        def redraw() -> None:
            self.note_change()
            self.surface.update()

        return statistics.median(self.timed(redraw, self.is_sharp)[0] for _ in range(3))


def browse(run: Run, slide: Path, folder: Path) -> dict[str, float]:
    run.surface.setFixedSize(*CANVAS)
    first, opening = run.open(slide)
    with open_slide(slide) as opened:
        mpp = opened.mpp
    views, before = tour(slide), psutil.Process().memory_info().rss
    looks = np.array([run.timed(lambda v=view: run.look(*v, mpp), run.is_sharp) for view in views])
    added, frame = run.peak - before, run.frame_seconds()
    nexts = np.array([run.open(path) for path in find_slides([folder])[:NEXT_SLIDES]])
    return {
        "first": first,
        "opening": opening,
        "view": looks[:, 0].mean(),
        "frame": frame,
        "beyond": looks[:, 0].mean() - frame,
        "worst": looks[:, 0].max(),
        "block": looks[:, 1].max(),
        "next": nexts[:, 0].mean(),
        "next_block": nexts[:, 1].max(),
        "collecting": run.collecting,
        "added": added,
    }


def use_parts(run: Run, slide: Path, folder: Path) -> dict[str, tuple[float, float]]:
    from napari_splice.gui.models.task import running_stages

    dock, parts, others = run.dock, run.dock.parts, find_slides([folder])
    run.open(slide)
    steps: dict[str, Callable[[], object]] = {
        "Draw the collage": lambda: dock.setCurrentWidget(dock.collage),
        "Move its percentile": lambda: dock.collage.percentile.setValue(40),
        "Next slide, with its collage": lambda: parts.opener.open(others[:1]),
        "A second slide beside it": lambda: parts.case.add(others[1]),
        "Another slide in that pane": lambda: parts.case.put(others[2], parts.case.panes[0]),
        "A third slide": lambda: parts.case.add(others[1]),
        "Align": parts.case.align,
        "Go to 10× in three panes": lambda: run.canvas.main.magnify(10),
        "Turn three panes": lambda: run.canvas.main.orient(run.canvas.main.view.turned(30)),
    }

    def done() -> bool:
        return run.is_sharp() and set(running_stages(run.canvas)) <= {"Reading ahead"}

    return {
        name: run.timed(lambda step=step: (step(), run.note_change(), run.surface.update()), done)
        for name, step in steps.items()
    }


def open_flat(run: Run, slide: Path, _: Path) -> dict[str, float]:
    before = psutil.Process().memory_info().rss
    sharp, block = run.open(slide)
    return {"sharp": sharp, "block": block, "added": run.peak - before}


JOBS = {job.__name__: job for job in (browse, use_parts, open_flat)}
BROWSING = {
    "first": "First slide: until sharp",
    "opening": "First slide: longest block",
    "view": "New view: until sharp, mean",
    "frame": "of which one frame",
    "beyond": "and the rest",
    "worst": "New view: until sharp, worst",
    "block": "New view: longest block",
    "next": "Next slide: until sharp, mean",
    "next_block": "Next slide: longest block",
    "collecting": "Longest garbage collection",
    "added": "Memory added by the views",
}
FLAT = {"sharp": "No pyramid: until sharp", "block": "Longest block", "added": "Memory added"}


def in_own_process(job: str, contender: str, *paths: Path) -> dict:
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"NAPARI_CONFIG": str(Path(scratch, "napari.yaml")), HOME_VARIABLE: scratch}
        settings |= {"NAPARI_ASYNC": "1"} if contender.endswith("async") else {}
        command = [sys.executable, __file__, *map(str, paths), "--child", job, contender]
        output = subprocess.check_output(command, env=os.environ | settings, text=True)
    return json.loads(output.splitlines()[-1])


def compare(job: str, rows: dict[str, str], contenders: list[str], *paths: Path) -> None:
    def written(key: str, value: float) -> str:
        return f"{value / 1e6:,.0f} MB" if key == "added" else f"{value * 1e3:,.0f} ms"

    runs = [in_own_process(job, contender, *paths) for contender in contenders]
    cells = ([title, *(written(key, run[key]) for run in runs)] for key, title in rows.items())
    print_table(["", *contenders], cells)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--parts", action="store_true")
    parser.add_argument("--flat", action="store_true")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        print(json.dumps(JOBS[given.child[0]](Run(given.child[1]), *given.paths)), flush=True)
        os._exit(0)
    if given.flat:
        from slides import flat_slide

        compare("open_flat", FLAT, given.only, flat_slide(), Path())
    elif len(given.paths) != 2:
        parser.error("Name a slide and a folder of slides.")
    elif given.parts:
        steps = in_own_process("use_parts", OURS, *given.paths).items()
        cells = ([name, *(f"{s * 1e3:,.0f} ms" for s in seconds)] for name, seconds in steps)
        print_table(["", "Until done", "Longest block"], cells)
    else:
        compare("browse", BROWSING, given.only, *given.paths)


if __name__ == "__main__":
    main()
