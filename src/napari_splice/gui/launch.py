"""Starting napari with the dock open."""

import time
from pathlib import Path

import napari
from qtpy.QtCore import QRect, QSize
from qtpy.QtWidgets import QApplication, QMainWindow

from napari_splice.errors import SpliceError
from napari_splice.files import writing
from napari_splice.gui.archive.model import ArchiveModel
from napari_splice.gui.dock import Dock
from napari_splice.gui.task import Task
from napari_splice.gui.workspace import Workspace
from napari_splice.slide import Slide

LAPTOP = (1366, 768)


def open_window(slide: Slide | None, archive: Path | None, *, remember: bool = True) -> Dock:
    viewer = napari.Viewer(title="napari-splice: for research, not diagnosis")
    _, dock = viewer.window.add_plugin_dock_widget("napari-splice", "SPLICE")
    workspace = Workspace.of(viewer)
    _make_room(workspace.window)
    QApplication.processEvents()  # The slide is fitted to the canvas's final size.
    if archive is not None:
        workspace.model(ArchiveModel).open(archive, remember=remember)
    if slide is not None:
        workspace.add(slide)
    return dock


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


def settle(workspace: Workspace, seconds: float = 300) -> None:
    """Run the window until no work is left. For scripts, which have no event loop."""
    deadline, calm = time.monotonic() + seconds, 0
    while calm < 10:
        if time.monotonic() > deadline:
            stages = [task.stage for task in workspace.findChildren(Task) if task.running]
            raise SpliceError(f"The window is still busy after {seconds:g} s: {stages}.")
        QApplication.processEvents()
        time.sleep(0.005)
        calm = 0 if workspace.busy else calm + 1


def save_screenshot(dock: Dock, path: Path) -> None:
    """Save the window once its work is done."""
    workspace = dock.slide.workspace
    settle(workspace)
    with writing(path) as partial:
        workspace.viewer.screenshot(str(partial), canvas_only=False, flash=False)


def run() -> None:
    napari.run()
