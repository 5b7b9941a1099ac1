"""Works a real napari window as a user does."""

import warnings

import numpy as np
from qtpy.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent, QImage, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QLabel

from napari_splice.gui.canvas.canvas import Canvas
from napari_splice.gui.dock import Parts
from napari_splice.gui.launch import settle

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
NO_KEYS = Qt.KeyboardModifier.NoModifier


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
        self.canvas = Canvas.of(viewer)
        self.surface = self.canvas.widget

    @property
    def parts(self):
        return Parts.of(self.viewer)

    def close_slide(self):
        self.canvas.close(self.canvas.shown)

    def widget(self, name="SPLICE"):
        """Open one of the manifest's widgets."""
        widget = self.viewer.window.add_plugin_dock_widget("napari-splice", name)[1]
        self.settle()
        return widget if name == "SPLICE" else widget.widget(0)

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
        return self.canvas.shown

    def drag_onto(self, widget, *paths):
        """Drop files from a file manager."""
        files = QMimeData()
        files.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        details = Qt.DropAction.CopyAction, files, LEFT, Qt.KeyboardModifier.NoModifier
        with warnings.catch_warnings(action="ignore"):  # Only the newest Qt takes a QPointF.
            QApplication.sendEvent(widget, QDragEnterEvent(QPoint(9, 9), *details))
        QApplication.sendEvent(widget, QDropEvent(QPointF(9, 9), *details))
        self.settle()

    def settle(self):
        # napari decides which tiles it needs only when it draws.
        for _ in range(2):
            settle(self.canvas, 240)
            self.surface.repaint()
        settle(self.canvas, 240)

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

    def press(self, key, modifiers=NO_KEYS, pane=None):
        QTest.keyClick((pane or self.canvas.main).surface, key, modifiers)
        self.settle()

    def on_screen(self, x, y, pane=None):
        """Where a level-0 point of a pane's slide is in that pane, as x, y."""
        return (pane or self.canvas.main).view.to_screen((x, y))

    def hover(self, x, y, pane=None):
        self._mouse(QEvent.Type.MouseMove, self.on_screen(x, y, pane), NO_BUTTON, NO_BUTTON, pane)

    def drag(self, *points, pane=None, button=LEFT):
        """Press at the first level-0 point, move through the rest, and let go."""
        places = [self.on_screen(*point, pane) for point in points]
        self._mouse(QEvent.Type.MouseButtonPress, places[0], button, button, pane)
        for place in places[1:]:
            self._mouse(QEvent.Type.MouseMove, place, NO_BUTTON, button, pane)
        self._mouse(QEvent.Type.MouseButtonRelease, places[-1], button, NO_BUTTON, pane)

    def _mouse(self, kind, place, button, held, pane):
        at, surface = QPointF(*place), (pane or self.canvas.main).surface
        event = QMouseEvent(kind, at, surface.mapToGlobal(at), button, held, NO_KEYS)
        QApplication.sendEvent(surface, event)
        QTest.qWait(30)  # napari throttles mouse moves.

    def pixels(self, qt_viewer=None):
        """The main canvas, or another, as an RGB array."""
        return (qt_viewer or self.canvas.qt_viewer).screenshot(flash=False)[..., :3]

    def colour_at(self, x, y, pane=None):
        column, row = self.on_screen(x, y, pane).astype(int)
        return self.pixels(pane and pane.widget)[row, column].astype(int)

    def screenshot(self, path):
        self.settle()
        self.canvas.window.grab().save(str(path))
