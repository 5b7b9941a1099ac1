"""Annotations and the figure in the window, beside a plain Shapes layer of the same file.

python benchmarks/annotations.py [SLIDE]

Needs a display, or `xvfb-run`. The outlines are generated, with 40 vertices each.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import napari
import numpy as np
from measure import DATA, print_table, seconds
from qtpy.QtWidgets import QApplication

from napari_splice.annotation import Annotation, SavedAnnotations
from napari_splice.files import HOME_VARIABLE
from napari_splice.gui.dock import Parts
from napari_splice.gui.models.task import running_stages
from napari_splice.slide import open_slide

COUNTS = (20, 2000, 20_000)


def write_outlines(path: Path, count: int, size: tuple[int, int]) -> Path:
    random, turn = np.random.default_rng(count), np.linspace(0, 2 * np.pi, 41) % (2 * np.pi)
    radii = min(size) / count**0.5 / 4 * (1 + np.sin(5 * turn) / 5)
    ring = np.column_stack([np.cos(turn), np.sin(turn)]) * radii[:, None]
    rings = (random.random((count, 1, 2)) * size + ring).round(2).tolist()
    shapes = ({"type": "Polygon", "coordinates": [each]} for each in rings)
    path.write_text(json.dumps([{"type": "Feature", "geometry": each} for each in shapes]))
    return path


def in_window(parts: Parts, action: Callable[[], object], rest: float = 0) -> tuple[float, float]:
    """The seconds until all is drawn, and the longest that the window did not answer."""
    start, calm = time.perf_counter(), 0
    longest = seconds(action)
    while calm < 3 or time.perf_counter() - start < rest:
        longest = max(longest, seconds(QApplication.processEvents))
        calm = 0 if running_stages(parts.canvas.window) else calm + 1
        longest = max(longest, seconds(lambda: time.sleep(0.002)))  # A worker may hold the GIL.
    parts.canvas.widget.repaint()
    return time.perf_counter() - start, longest


def row(parts: Parts, file: Path) -> list[str]:
    canvas, viewer, annotations = parts.canvas, parts.canvas.viewer, parts.annotations.in_use
    ours, blocked = in_window(parts, lambda: parts.annotating.files.receive([file]))
    zooming = in_window(parts, lambda: canvas.main.zoom(2), rest=0.5)[1]
    adding = in_window(parts, lambda: annotations.add(Annotation.point((9, 9))))[0]
    reopening = seconds(lambda: SavedAnnotations(canvas.main.slide))
    in_window(parts, lambda: annotations.change(remove=list(annotations.saved.by_id)))
    in_window(parts, canvas.go_to, rest=0.3)

    def add_shapes() -> None:
        rings = (each["geometry"]["coordinates"][0] for each in json.loads(file.read_bytes()))
        data = [np.array(ring)[:-1, ::-1] for ring in rings]
        style = {"shape_type": "polygon", "face_color": "transparent", "name": "Peer"}
        viewer.add_shapes(data, **style, **canvas.main.frame.placement())

    theirs = in_window(parts, add_shapes)[0]
    in_window(parts, lambda: viewer.layers.remove("Peer"))
    times = (ours, theirs, blocked, zooming, adding, reopening)
    return [f"{value:.2f}" for value in times]


def main(slide: Path, folder: Path) -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    parts = Parts.of(viewer)
    in_window(parts, lambda: parts.canvas.add(open_slide(slide)), rest=1)
    size, figure = parts.canvas.main.slide.size, parts.annotating.figure
    in_window(parts, lambda: parts.annotating.labels[parts.canvas.main].layer.prepare())
    files = {count: write_outlines(folder / f"{count}.geojson", count, size) for count in COUNTS}
    print_table(
        (
            *("Outlines", "Dropped until saved and drawn, s", "As a Shapes layer, unsaved, s"),
            *("Longest wait, s", "…on zooming, s", "Adding one more, s", "Reading them back, s"),
        ),
        ([f"{count:,}", *row(parts, file)] for count, file in files.items()),
    )
    in_window(parts, lambda: parts.annotating.files.receive([files[COUNTS[0]]]))
    in_window(parts, lambda: parts.canvas.main.zoom(3), rest=0.5)
    rows = []
    for name in ("Screen", "Print"):
        figure.for_print.setChecked(name == "Print")
        rows.append([name, *(f"{value:.2f}" for value in in_window(parts, figure.copy))])
    print_table(("Figure", "Until copied, s", "Longest wait, s"), rows)
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ[HOME_VARIABLE] = home
        main(Path(*sys.argv[1:] or [DATA, "slides", "cmu-1-small-region.svs"]), Path(home))
