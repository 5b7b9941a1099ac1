"""Browsing in plain napari with default settings: napari-splice against napari-wsi.

Each contender runs in its own process, in a 1366×768 window. Needs a display, or `xvfb-run`.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from measure import print_table
from slides import flat_slide, large_slide

from napari_splice.demo import sample_slide
from napari_splice.files import HOME_VARIABLE

CONTENDERS = ("napari-splice", "napari-wsi", "napari-wsi, async")


def tour(seed: int) -> list[tuple[float, float, float]]:
    """Views as x and y (fractions of the slide) and level-0 px a screen px: dive, pan, surface."""
    random = np.random.default_rng(seed)
    views = []
    for _ in range(4):
        x, y = random.uniform(0.3, 0.7, 2)
        views += [(x, y, step) for step in (48, 20, 7, 3, 1)]
        views += [(x + 0.006 * pan, y, 1) for pan in (1, 2, 3)]
        views += [(x, y + 0.04 * pan, 7) for pan in (1, 2)]
    return views


class Run:
    """A napari window whose longest block and peak memory are watched."""

    def __init__(self, contender: str) -> None:
        import napari
        from qtpy.QtWidgets import QApplication

        self.contender = contender
        self.viewer = napari.Viewer()
        self.viewer.window._qt_window.setGeometry(0, 0, 1366, 768)
        self.canvas = self.viewer.window._qt_viewer.canvas.native
        self.process_events = QApplication.processEvents
        self.longest = self.peak = 0.0
        self.undrawn = False
        frames = self.viewer.window._qt_viewer.canvas._scene_canvas.events.draw
        frames.connect(self.note_frame, position="first")
        self.idle(0.5)

    def block(self, action) -> None:
        start = time.perf_counter()
        action()
        self.longest = max(self.longest, time.perf_counter() - start)
        self.peak = max(self.peak, psutil.Process().memory_info().rss)

    def idle(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            self.block(self.process_events)
            self.block(lambda: time.sleep(0.002))  # Waking late means that the GIL was held.

    def reset(self) -> float:
        self.longest, self.peak = 0.0, psutil.Process().memory_info().rss
        return self.peak

    def open(self, path: Path) -> None:
        if self.contender == "napari-splice":
            self.block(lambda: self.viewer.open(str(path), plugin="napari-splice"))
        else:
            # Its OpenSlide reader, as for a scanner's file; for *.tiff it would want rasterio.
            from napari_wsi.reader import wsi_reader_openslide

            read = wsi_reader_openslide(str(path))
            self.block(lambda: self.viewer._add_layer_from_data(*read(str(path))[0]))
        self.until_sharp()

    def until_sharp(self) -> None:
        layer = self.viewer.layers[0]
        layer.events.set_data.connect(self.note_new_pixels)
        self.block(self.canvas.repaint)  # Drawing is when napari asks for tiles.
        while self.undrawn or not (layer.visible and layer.loaded):
            self.idle(0.001)

    def note_new_pixels(self) -> None:
        self.undrawn = True

    def note_frame(self, event: object) -> None:
        self.undrawn = False

    def walk(self, views: list[tuple[float, float, float]], size: tuple[int, int]) -> float:
        camera, (scale, _) = self.viewer.scene.camera, self.viewer.layers[0].scale
        waited = 0.0
        for x, y, step in views:
            start = time.perf_counter()
            camera.center = (0, y * size[1] * scale, x * size[0] * scale)
            camera.zoom = 1 / (step * scale)
            self.until_sharp()
            waited += time.perf_counter() - start
            self.idle(0.05)
        return waited


def browse(run: Run) -> dict[str, float]:
    run.open(large_slide())
    opening, before = run.longest, run.reset()
    sharp = run.walk(tour(0), (100_000, 80_000))
    result = {"opening": opening, "block": run.longest, "sharp": sharp, "added": run.peak - before}
    if run.contender == "napari-splice":
        for seed in range(1, 10):
            run.walk(tour(seed), (100_000, 80_000))
        result |= {"added_tenfold": run.peak - before, **slide_percentile(run)}
    return result


def slide_percentile(run: Run) -> dict[str, float]:
    from napari_splice.gui.canvas.canvas import Canvas
    from napari_splice.gui.launch import settle

    part = run.viewer.window.add_plugin_dock_widget("napari-splice", "Collage")[1].widget(0)
    canvas = Canvas.of(run.viewer)
    part.model.configure(field_um=400)  # Small enough for 10,000 fields of tissue on this slide.
    settle(canvas)
    canvas.go_to()
    settle(canvas)
    part.model.changed.connect(run.note_new_pixels)
    times = []
    for percentile in (10, 20, 40, 50, 35, 25, 15, 30):
        before, start = part.model.collage, time.perf_counter()
        part.percentile.setValue(percentile)
        while run.undrawn or part.model.collage is before:
            run.idle(0.001)
        times.append(time.perf_counter() - start)
        settle(canvas)
    fields = len(part.model.collage.passes)
    return {"slider": statistics.median(times), "slider_worst": max(times), "fields": fields}


def open_flat(run: Run) -> dict[str, float]:
    flat = flat_slide()
    os.environ[HOME_VARIABLE] = str(Path(os.environ["NAPARI_CONFIG"]).parent)  # No cached levels.
    # A process's first slide pays for imports, which the tour's opening reports.
    run.open(sample_slide())
    run.viewer.layers.clear()
    run.idle(0.5)
    before, start = run.reset(), time.perf_counter()
    run.open(flat)
    return {"block": run.longest, "sharp": time.perf_counter() - start, "added": run.peak - before}


def in_own_process(job: str, contender: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"NAPARI_CONFIG": str(Path(scratch, "napari.yaml"))}
        settings |= {"NAPARI_ASYNC": "1"} if contender.endswith("async") else {}
        command = [sys.executable, __file__, job, contender]
        output = subprocess.check_output(command, env=os.environ | settings, text=True)
    return json.loads(output.splitlines()[-1])


def main() -> None:
    tours = {name: in_own_process("browse", name) for name in CONTENDERS}
    flats = {name: in_own_process("open_flat", name) for name in CONTENDERS}
    rows = [
        ("Longest block while opening the first slide", tours, "opening", 1e-3, "ms"),
        ("Longest block in the tour", tours, "block", 1e-3, "ms"),
        ("Time until sharp, summed", tours, "sharp", 1, "s"),
        ("Memory added by the tour", tours, "added", 1e6, "MB"),
        ("No pyramid: longest block", flats, "block", 1e-3, "ms"),
        ("No pyramid: time until shown", flats, "sharp", 1, "s"),
        ("No pyramid: memory added", flats, "added", 1e6, "MB"),
    ]
    print_table(
        ["", *CONTENDERS],
        (
            [title, *(f"{runs[name][key] / unit:,.{int(word == 's')}f} {word}" for name in runs)]
            for title, runs, key, unit, word in rows
        ),
    )
    ours = tours["napari-splice"]
    print(f"Memory added by ten tours: {ours['added_tenfold'] / 1e6:.0f} MB.")
    print(
        f"Percentile slider, {ours['fields']:,} fields: redrawn in {ours['slider'] * 1e3:.0f} ms "
        f"(median), {ours['slider_worst'] * 1e3:.0f} ms at worst."
    )


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        print(json.dumps({"browse": browse, "open_flat": open_flat}[sys.argv[1]](Run(sys.argv[2]))))
        sys.stdout.flush()
        os._exit(0)
