import shutil

from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QLineEdit

from napari_splice import Archive
from napari_splice.evaluation import evaluate
from napari_splice.gui.parts.archive import part as archive_part
from tests.gui.driver import text_of


def test_building_and_keeping_an_archive(window, lab, tmp_path, monkeypatch):
    slides = shutil.copytree(lab.slides, tmp_path / "slides")
    (slides / "broken.svs").write_bytes(b"II*\0")
    path = tmp_path / "mine.splice"
    part = window.part("archive")
    monkeypatch.setattr(archive_part, "choose_output", lambda *_: path)
    monkeypatch.setattr(archive_part, "confirm", lambda *_: True)
    part.encoder.fill(listed="", own=lab.encoder)
    window.click(part.new)
    assert "mine.splice: 0 slides" in text_of(part)

    window.drag_onto(part.summary, slides, lab.table)
    window.click(part.form.start, settle=False)
    window.click(part.bar.cancel)
    assert "Cancelled" in part.report.toPlainText()
    window.click(part.form.start)
    assert "mine.splice: 8 slides" in text_of(part)
    assert "1 failed" in part.report.toPlainText() and "broken.svs" in part.report.toPlainText()

    rows = part.table.rows
    window.type(part.filter, f"{lab.pattern.upper()}-p1")
    window.wait(200)
    assert rows.rowCount() == 2
    window.click_row(part.table, 0, 1)
    QTest.keyClick(part.table, Qt.Key.Key_3)  # Meant to zoom.
    assert not part.table.findChild(QLineEdit)
    QTest.keyClick(part.table, Qt.Key.Key_F2)
    window.type(part.table.findChild(QLineEdit), "=revised")
    window.settle()
    assert rows.data(rows.index(0, 1)) == "=revised"
    assert "=revised" in Archive.open(path).values("diagnosis")

    window.click_row(part.table, 1)
    window.click(part.remove)
    assert rows.rowCount() == 1 and len(Archive.open(path)) == 7

    moved = slides.rename(tmp_path / "elsewhere")
    monkeypatch.setattr(archive_part, "choose_folder", lambda *_: moved)
    window.click(part.relink)
    assert "7 found again" in part.report.toPlainText()
    part.table.doubleClicked.emit(rows.index(0, 0))
    window.settle()
    assert window.canvas.shown.slide.path.parent == moved and window.pixels().std() > 10

    part.model.open(lab.table)
    window.settle()
    assert "cases.csv" in text_of(part.opening) and part.model.archive.path == path


def test_a_cell_of_the_confusion_matrix_lists_its_cases(window, lab):
    part = window.part("archive")
    part.model.open(lab.archive)
    window.settle()
    window.click(part.evaluate)
    shown = part.evaluation
    expected = evaluate(Archive.open(lab.archive))
    assert expected.summary in text_of(shown)

    counts = expected.confusion()
    said = int(counts[0].argmax())
    assert shown.confusion.item(0, said).text() == str(counts[0, said])
    window.click_row(shown.confusion, 0, said)
    assert shown.cases.count() == counts[0, said]
    shown.cases.itemActivated.emit(shown.cases.item(0))
    window.settle()
    assert window.canvas.shown.slide.name == shown.cases.item(0).text()
