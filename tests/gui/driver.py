"""Works a real napari window as a user does."""

import numpy as np
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QImage, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QLabel

from napari_splice.gui.launch import settle
from napari_splice.gui.workspace import Workspace

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton


def pixels_of(widget):
    """What the widget shows, as an RGB array."""
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGBA8888)
    raw = image.constBits()
    raw = raw.asstring(image.sizeInBytes()) if hasattr(raw, "asstring") else bytes(raw)
    return np.frombuffer(raw, np.uint8).reshape(image.height(), image.width(), 4)[..., :3]


def text_of(widget):
    """All the text that the widget's visible labels show."""
    return "\n".join(label.text() for label in widget.findChildren(QLabel) if label.isVisible())


class Driver:
    def __init__(self, viewer):
        self.viewer = viewer
        self.workspace = Workspace.of(viewer)
        self.canvas = self.workspace.qt_viewer.canvas.native

    def widget(self, name="SPLICE"):
        """Open one of the manifest's widgets."""
        widget = self.viewer.window.add_plugin_dock_widget("napari-splice", name)[1]
        self.settle()
        return widget

    def part(self, name):
        """Bring one part of the dock to the front."""
        dock = self.widget()
        dock.setCurrentWidget(getattr(dock, name))
        self.settle()
        return getattr(dock, name)

    def drop(self, path):
        """Open a file through the manifest's reader."""
        self.viewer.open(str(path), plugin="napari-splice")
        self.settle()
        return self.workspace.current

    def settle(self):
        # napari decides which tiles it needs only when it draws.
        for _ in range(2):
            settle(self.workspace, 240)
            self.canvas.repaint()
        settle(self.workspace, 240)

    def wait(self, milliseconds):
        QTest.qWait(milliseconds)
        self.settle()

    def click(self, widget, at=None, settle=True):
        assert widget.isVisible() and widget.isEnabled()
        QTest.mouseClick(widget, LEFT, pos=at or QPoint(8, widget.height() // 2))
        if settle:
            self.settle()

    def click_row(self, view, row, column=0):
        index = view.model().index(row, column)
        view.scrollTo(index)
        self.click(view.viewport(), view.visualRect(index).center())

    def choose(self, box, index):
        box.setCurrentIndex(index)
        box.activated.emit(index)
        self.settle()

    def type(self, field, text):
        field.clear()
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)
        self.settle()

    def press(self, key):
        QTest.keyClick(self.canvas, key)
        self.settle()

    def on_screen(self, x, y):
        """Where a level-0 point of the current slide is on the canvas, as x, y."""
        camera, step = self.viewer.scene.camera, self.workspace.current.slide.mpp or 1
        world = (np.array([x, y]) - 0.5) * step
        middle = np.array([self.canvas.width(), self.canvas.height()]) / 2
        return (world - camera.center[:0:-1]) * camera.zoom + middle

    def hover(self, x, y):
        self._mouse(QEvent.Type.MouseMove, (x, y), NO_BUTTON, NO_BUTTON)

    def drag(self, *points):
        """Press at the first level-0 point, move through the rest, and let go."""
        self._mouse(QEvent.Type.MouseButtonPress, points[0], LEFT, LEFT)
        for point in points[1:]:
            self._mouse(QEvent.Type.MouseMove, point, NO_BUTTON, LEFT)
        self._mouse(QEvent.Type.MouseButtonRelease, points[-1], LEFT, NO_BUTTON)

    def _mouse(self, kind, point, button, held):
        at = QPointF(*self.on_screen(*point))
        keys = Qt.KeyboardModifier.NoModifier
        event = QMouseEvent(kind, at, self.canvas.mapToGlobal(at), button, held, keys)
        QApplication.sendEvent(self.canvas, event)
        QTest.qWait(30)  # napari throttles mouse moves.

    def pixels(self, qt_viewer=None):
        """The main canvas, or another, as an RGB array."""
        return (qt_viewer or self.workspace.qt_viewer).screenshot(flash=False)[..., :3]

    def colour_at(self, x, y):
        column, row = self.on_screen(x, y).astype(int)
        return self.pixels()[row, column].astype(int)

    def screenshot(self, path):
        self.settle()
        self.workspace.window.grab().save(str(path))
