"""Starting napari with the dock open."""

import gc
import time
from functools import partial
from pathlib import Path

import napari
from qtpy.QtCore import QRect, QSize
from qtpy.QtWidgets import QApplication, QMainWindow

from napari_splice.errors import SpliceError
from napari_splice.files import writing
from napari_splice.gui.canvas import private
from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.canvas.panes import SideBySide
from napari_splice.gui.dock import Dock
from napari_splice.gui.models.task import running_stages
from napari_splice.slide import Slide

LAPTOP = (1366, 768)


def open_window(slide: Slide | None, archive: Path | None, *, remember: bool = True) -> Dock:
    """Without a slide, the last case comes back. Without `remember`, this one never will."""
    viewer = napari.Viewer(title="napari-splice: for research, not diagnosis")
    canvas = Canvas.of(viewer)
    canvas.show_layer_docks(False)
    private.before_saving_layout(canvas.window, partial(canvas.show_layer_docks, True))
    _, dock = viewer.window.add_plugin_dock_widget("napari-splice", "SPLICE")
    parts = dock.parts
    parts.opener.take_from_napari()
    parts.resume.enabled = parts.tray.automatic = remember
    _make_room(canvas.window)
    QApplication.processEvents()  # The slide is fitted to the canvas's final size.
    _pay_first_costs(canvas, parts.panes)
    if archive is not None:
        parts.archives.open(archive, remember=remember)
    if slide is not None:
        canvas.add(slide)
    elif remember:
        parts.resume.resume()
    canvas.widget.setFocus()
    return dock


def _pay_first_costs(canvas: Canvas, sides: SideBySide) -> None:
    """What cannot be done on a worker is less felt at start-up than at the first slide."""
    sides.make(1)
    scale_bar, text = (canvas.viewer.canvas.overlays[name] for name in ("scale_bar", "text"))
    scale_bar.visible = text.visible = True
    text.text = "0123456789.µm"  # Each letter of the scale bar is slow to draw the first time.
    canvas.widget.grabFramebuffer()
    scale_bar.visible, text.visible, text.text = False, False, ""


def _make_room(window: QMainWindow) -> None:
    """napari's first window is too small for a slide between two docks."""
    screen = window.screen().availableGeometry()
    size = window.size().expandedTo(QSize(*LAPTOP).boundedTo(screen.size()))
    if size != window.size():
        place = QRect(screen.topLeft(), size)
        place.moveCenter(screen.center())
        window.setGeometry(place)


def open_demo(slide: Slide, archive: Path) -> Dock:
    """A window with the slide's collage drawn and its search under way."""
    dock = open_window(slide, archive, remember=False)
    dock.collage.model.draw()
    dock.setCurrentWidget(dock.similar)
    dock.similar.model.find()
    return dock


def settle(canvas: Canvas, seconds: float = 300) -> None:
    """Run the window until no work is left. For scripts, which have no event loop."""
    deadline, calm = time.monotonic() + seconds, 0
    while calm < 10:
        QApplication.processEvents()
        time.sleep(0.005)
        stages = running_stages(canvas.window)
        calm = 0 if stages else calm + 1
        if stages and time.monotonic() > deadline:
            raise SpliceError(f"The window is still busy after {seconds:g} s: {stages}.")


def save_screenshot(dock: Dock, path: Path) -> None:
    """Save the window once its work is done."""
    canvas = dock.parts.canvas
    settle(canvas)
    with writing(path) as partial:
        canvas.viewer.screenshot(str(partial), canvas_only=False, flash=False)


def spare_collections(dock: Dock) -> None:
    """For a process that is the window's alone, once it has imported what it needs.

    A full garbage collection walks half a million objects that start-up leaves, which blocks the
    window for a noticeable time, and napari asks for one whenever a layer is removed.
    """
    dock.parts.preparing.when_free(gc.freeze)


def run() -> None:
    for window in QApplication.topLevelWidgets():
        for dock in window.findChildren(Dock):
            spare_collections(dock)
    napari.run()
