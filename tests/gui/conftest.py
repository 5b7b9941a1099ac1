import gc
import logging
import threading

import napari
import pytest
from napari.settings import get_settings
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication

from napari_splice.gui.launch import LAPTOP
from tests.gui.driver import Driver


@pytest.fixture(scope="session", autouse=True)
def _own_napari_settings(tmp_path_factory):
    get_settings(tmp_path_factory.mktemp("napari") / "settings.yaml")


@pytest.fixture
def window(qtbot, fresh_home, caplog):
    """A real napari window. The test fails on a leaked widget or thread, or a logged error."""
    before = set(QApplication.topLevelWidgets())
    viewer = napari.Viewer()
    viewer.window._qt_window.setGeometry(0, 0, *LAPTOP)
    driver = Driver(viewer)
    yield driver
    viewer.close()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    for thread in threading.enumerate():
        if getattr(thread, "_target", None) is not None and "Task." in repr(thread._target):
            thread.join(30)
            assert not thread.is_alive()
    gc.collect()
    leaked = [w for w in set(QApplication.topLevelWidgets()) - before if _is_ours(w)]
    assert not leaked
    assert not [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR]


def _is_ours(widget):
    return type(widget).__module__.startswith("napari_splice")
