import gc
import logging
import threading
from types import SimpleNamespace

import napari
import pytest
from napari.settings import get_settings
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication

from napari_splice.archive import Archive
from napari_splice.demo import PATTERNS, write_slide
from napari_splice.embedding import make_recipe
from napari_splice.gui.launch import LAPTOP
from napari_splice.gui.models.task import Task
from tests.embedding.tiny import tiny_encoder
from tests.gui.driver import Driver


@pytest.fixture(scope="session", autouse=True)
def _own_napari_settings(tmp_path_factory):
    get_settings(tmp_path_factory.mktemp("napari") / "settings.yaml")


@pytest.fixture
def window(qtbot, fresh_home, caplog):
    """A real napari window. The test fails on a leaked widget or thread, or a logged error."""
    gc.freeze()  # Else each of napari's collections walks all that earlier tests have left.
    before = set(QApplication.topLevelWidgets())
    viewer = napari.Viewer()
    viewer.window._qt_window.setGeometry(0, 0, *LAPTOP)
    notification_manager.records.clear()
    yield Driver(viewer)
    complaints = [record.message for record in notification_manager.records]
    viewer.close()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    for thread in threading.enumerate():
        if getattr(getattr(thread, "_target", None), "__func__", None) is Task._run:
            thread.join(30)
            assert not thread.is_alive()
    gc.collect()
    leaked = [w for w in set(QApplication.topLevelWidgets()) - before if _is_ours(w)]
    assert not leaked and not complaints
    assert not [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR]


def _is_ours(widget):
    return type(widget).__module__.startswith("napari_splice")


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """A folder of synthetic slides, its case table, their archive, and a slide outside it."""
    root = tmp_path_factory.mktemp("lab")
    rows = ["slide,diagnosis,patient,site"]
    for kind, pattern in enumerate(PATTERNS[:2]):
        for number in range(4):
            name = f"{pattern}-{number}.tiff"
            write_slide(root / "slides" / name, pattern, 10 * kind + number, (2048, 1024))
            # The first two slides of each pattern are one patient's.
            rows.append(f"{name},<b>{pattern}</b>,{pattern}-p{max(number, 1)},organ {kind}")
    (root / "cases.csv").write_text("\n".join(rows))
    encoder = tiny_encoder(root)
    with Archive.create(root / "lab.splice", make_recipe(encoder)) as archive:
        assert not archive.add([root / "slides"], labels=root / "cases.csv").failed
    query = write_slide(root / "query.tiff", PATTERNS[0], 99, (4096, 3072))
    return SimpleNamespace(
        slides=root / "slides",
        table=root / "cases.csv",
        archive=root / "lab.splice",
        encoder=encoder,
        query=query,
        pattern=PATTERNS[0],
    )
