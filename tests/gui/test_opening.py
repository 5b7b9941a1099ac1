import shutil
import sys

import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from tests.gui.driver import text_of


def test_nothing_dropped_meets_the_reader_prompt(window, lab, tmp_path, monkeypatch):
    monkeypatch.setattr("napari._qt.qt_viewer.handle_gui_reading", pytest.fail)
    part = window.part("slide")
    window.parts.opener.take_from_napari()
    (tmp_path / "bad.svs").write_bytes(b"no slide")
    (tmp_path / "marks.csv").write_text("index,axis-0,axis-1\n0,5,5\n")
    window.drag_onto(window.canvas.qt_viewer, tmp_path / "bad.svs", lab.query)
    assert window.canvas.shown.slide.path == lab.query
    assert "bad.svs" in text_of(window.canvas.notice)

    window.drag_onto(part.map, lab.slides, lab.archive)
    assert window.canvas.shown.slide.path == min(lab.slides.iterdir())
    assert window.parts.archives.archive.path == lab.archive

    (tmp_path / "empty").mkdir()
    window.drag_onto(window.canvas.qt_viewer, tmp_path / "empty")
    assert "no slides in" in text_of(window.canvas.notice)

    window.viewer.layers.clear()
    window.drag_onto(window.canvas.qt_viewer, tmp_path / "marks.csv")  # Still napari's to read.
    assert [layer.name for layer in window.viewer.layers] == ["marks"]


def test_a_slide_that_napari_read_is_offered_to_be_opened_properly(window, lab):
    window.viewer.open(lab.query, plugin="napari")
    part = window.part("collage")
    assert "Another reader opened query.tiff" in text_of(part)
    window.click(part.reopen)
    assert window.viewer.layers[0] is window.canvas.shown.layer and part.model.collage
    assert "Another reader" not in text_of(part)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such file names")
def test_a_file_name_with_html_stays_text(window, lab, tmp_path):
    window.drop(shutil.copy(lab.query, tmp_path / "<h1>big.tiff"))
    window.viewer.status = window.viewer.layers[0].get_status((5, 5), world=True)
    labels = window.canvas.window.statusBar().findChildren(QLabel)
    naming = [label for label in labels if "<h1>big" in label.text()]
    assert naming and {label.textFormat() for label in naming} == {Qt.TextFormat.PlainText}
    layers = window.canvas.qt_viewer.layers.model()
    assert "&lt;h1&gt;big" in layers.data(layers.index(0, 0), Qt.ItemDataRole.ToolTipRole)
