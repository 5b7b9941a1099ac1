"""Each feature through the command line, the API and the window, on a small and a large slide.

A command is timed from its start, imports included. The API and the window are timed with their
libraries loaded, on a slide that was just opened. Needs a display, or `xvfb-run`. A real large
slide may be given as the argument; without one, the generated slide serves.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

from measure import DATA, command, median_seconds, print_table, seconds
from slides import large_slide

import napari_splice as ns
from napari_splice import evaluation, export
from napari_splice.archive import index_slides
from napari_splice.evaluation.latent_map import latent_map
from napari_splice.files import cache_folder
from napari_splice.patching import select, survey

SMALL, SPOT = DATA / "slides" / "cmu-1-small-region.svs", (1000, 2200, 256, 256)
ARCHIVE = cache_folder("benchmarks") / "features.splice"
numbers = count()


def new(folder, suffix):
    return folder / f"{next(numbers)}{suffix}"


def spot_on(path):
    with ns.open_slide(path) as slide:
        x, y, *_ = SPOT if path == SMALL else select(survey(slide).lattice).boxes[1]
    return ns.Box(x, y, *SPOT[2:])


def commands(path, spot, folder):
    region, archive = ",".join(map(str, spot)), ("--archive", ARCHIVE)
    lines = {
        "Open": ("info", path),
        "Collage": ("collage", path),
        "Export for QuPath": ("collage", path, "--out", new(folder, ".geojson")),
        "Index the collage": ("index", path, "--archive", new(folder, ".splice"), "--no-tiles"),
        "Find similar": ("search", path, *archive),
        "Search a region": ("search", path, *archive, "--region", region),
        "Reconstruct": ("reconstruct", path, "--region", f"{spot.x},{spot.y - 768},1024,1024"),
        "Latent map": ("map", path, "--out", new(folder, ".csv")),
    }
    lines["Reconstruct"] += ("--out", new(folder, ".png"))
    if path == SMALL:
        lines["Compress"] = ("compress", path, "--out", copy := new(folder, ".vaez"))
        lines["Decompress"] = ("decompress", copy, "--out", new(folder, ".ome.tif"))
        lines["Evaluate 285 cases"] = ("evaluate", *archive, "--label", "behaviour")
    return {name: command(*line)[1] for name, line in lines.items()}


def calls(path, spot, folder):
    def collage(slide):
        return select(survey(slide).lattice)

    jobs = {
        "Open": lambda slide: None,
        "Collage": collage,
        "Export for QuPath": lambda s: export.write_collage(new(folder, ".geojson"), s, collage(s)),
        "Index the collage": lambda slide: index_slides(path, new(folder, ".splice"), tiles=False),
        "Find similar": lambda slide: ns.Archive.open(ARCHIVE).search(slide),
        "Search a region": lambda slide: ns.Archive.open(ARCHIVE).search(slide, region=spot),
        "Reconstruct": lambda slide: ns.reconstruct(slide, (spot.x, spot.y - 768, 1024, 1024)),
        "Latent map": latent_map,
    }
    if path == SMALL:
        copy = new(folder, ".vaez")
        jobs["Compress"] = lambda slide: ns.compress(slide, copy, overwrite=True)
        jobs["Decompress"] = lambda _: ns.decompress(copy, new(folder, ".ome.tif"))
        jobs["Evaluate 285 cases"] = lambda _: evaluation.evaluate(ns.Archive(ARCHIVE), "behaviour")

    def run(job):
        with ns.open_slide(path) as slide:
            job(slide)

    if path == SMALL:
        for name in ("Export for QuPath", "Find similar", "Reconstruct"):
            run(jobs[name])
    return {name: seconds(lambda job=job: run(job)) for name, job in jobs.items()}


def clicks(dock, path, spot, folder):
    from qtpy.QtWidgets import QApplication

    from napari_splice.gui.launch import settle
    from napari_splice.gui.models.task import running_stages

    canvas = dock.parts.canvas

    def wait(action, done):
        def job():
            action()
            while not done():
                QApplication.processEvents()
                canvas.thread().msleep(2)

        taken = seconds(job)
        settle(canvas)
        return taken

    def idle():
        return not running_stages(canvas.window)

    recon, square = dock.reconstruction, ns.Box(spot.x, spot.y - 768, 1024, 1024)
    steps = {
        "Open": (lambda: dock.parts.opener.open([path]), idle),
        "Collage": (dock.collage.model.draw, idle),
        "Find similar": (dock.similar.model.find, idle),
        "Search a region": (lambda: dock.similar.model.find(spot), idle),
        "Reconstruct": (lambda: recon.panes.take_region(square), lambda: recon.model.ours),
        "Latent map": (dock.latent_map.model.draw, idle),
    }
    if path == SMALL:
        out = new(folder, ".vaez")
        steps["Compress"] = (
            lambda: recon.whole.model.compress(canvas.current.slide, out, None, None),
            idle,
        )
    return {name: wait(*step) for name, step in steps.items()}


def start_up():
    """napari finds the plugin by its manifest, and imports none of it."""
    script = "import napari; napari.Viewer().close()"
    without = "import npe2; npe2.PluginManager.instance().disable('napari-splice');"
    jobs = {
        "`napari-splice --help`": lambda: command("--help"),
        "napari's start": lambda: subprocess.run([sys.executable, "-c", script], check=True),
        "the same, plugin disabled": lambda: subprocess.run(
            [sys.executable, "-c", without + script], check=True
        ),
    }
    rows = [(name, f"{taken:.2f}") for name, taken in median_seconds(jobs, 3).items()]
    print_table(["Start", "Seconds"], rows)


def main(folder, large):
    from napari_splice.gui.launch import open_window, settle

    index_slides(DATA / "breakhis", ARCHIVE, labels=DATA / "breakhis" / "cases.csv", mpp=0.5)
    start_up()
    slides = {path: spot_on(path) for path in (SMALL, large)}
    columns = [way(*slide, folder) for way in (commands, calls) for slide in slides.items()]
    dock = open_window(None, Path(shutil.copy(ARCHIVE, folder)), remember=False)
    settle(dock.parts.canvas)
    columns += [clicks(dock, *slide, folder) for slide in slides.items()]
    dock.parts.canvas.viewer.close()
    ways = [f"{way}, {size}" for way in ("Command", "API", "Window") for size in ("small", "large")]
    print_table(
        ["Seconds", *ways],
        ([name, *(f"{c[name]:.2f}" if name in c else "" for c in columns)] for name in columns[0]),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NAPARI_CONFIG"] = str(Path(scratch, "napari.yaml"))
        main(Path(scratch), Path(sys.argv[1]) if sys.argv[1:] else large_slide())
