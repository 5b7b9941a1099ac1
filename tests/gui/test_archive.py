import shutil
from dataclasses import replace
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QLineEdit

from napari_splice import Archive
from napari_splice.evaluation import evaluate
from napari_splice.gui.parts.archive import part as archive_part
from tests.archive.test_damage import flip
from tests.gui.driver import text_of


def edit(window, table, row, text):
    window.click_row(table, row, 1)
    QTest.keyClick(table, Qt.Key.Key_F2)
    editor = next(field for field in table.findChildren(QLineEdit) if field.isVisible())
    offered = editor.completer().model().stringList()
    window.type(editor, text)
    return offered


def open_copy(window, archive, folder):
    part = window.part("archive")
    part.model.open(Path(shutil.copy(archive, folder)))
    window.settle()
    return part


def test_building_and_keeping_an_archive(window, lab, tmp_path, monkeypatch):
    slides = shutil.copytree(lab.slides, tmp_path / "slides")
    for number in range(3):
        (slides / f"broken{number}.svs").write_bytes(b"II*\0")
    _, *lines = lab.table.read_text().splitlines()
    export = tmp_path / "export.csv"
    export.write_text("\n".join(["Scan file,Final diagnosis,Key,Organ", *lines[:-1]]))
    path = tmp_path / "mine.splice"
    part = window.part("archive")
    monkeypatch.setattr(archive_part, "choose_output", lambda *_: path)
    monkeypatch.setattr(archive_part, "confirm", lambda *_: True)
    part.encoder.fill(listed="", own=lab.encoder)
    assert not part.own_collage.isVisible()
    window.parts.collage_model.configure(percentile=60)
    window.settle()
    window.click(part.own_collage)
    window.click(part.new)
    assert "mine.splice: 0 slides" in text_of(part)
    assert Archive.open(path).recipe.collage.percentile == 60

    window.drag_onto(part.summary, slides, export)
    adding = part.adding
    assert adding.columns["diagnosis"].value == "Final diagnosis" and adding.rows.rowCount() == 7
    assert "1 without a diagnosis, 8 without a patient" in text_of(adding)
    assert "2 more like it" in adding.problems.toPlainText()
    adding.columns["patient"].value = "Key"
    window.settle()
    assert "1 without a patient" in text_of(adding) and not len(Archive.open(path))
    window.click(adding.start, settle=False)
    part.bar.cancel.click()
    window.settle()
    assert "was cancelled" in text_of(part)
    window.click(part.add)
    adding.columns["patient"].value = "Key"
    window.settle()
    window.click(adding.start)
    assert "mine.splice: 8 slides" in text_of(part) and "3 slides could not" in text_of(part)
    assert "broken2.svs" in part.report.details.toPlainText()

    rows = part.table.rows
    window.type(part.filter, f"{lab.pattern.upper()}-p1")
    window.wait(200)
    assert rows.rowCount() == 2
    window.click_row(part.table, 1)
    window.click(part.remove)
    assert rows.rowCount() == 1 and len(Archive.open(path)) == 7

    moved = slides.rename(tmp_path / "elsewhere")
    monkeypatch.setattr(archive_part, "choose_folder", lambda *_: moved)
    window.click(part.relink)
    assert "Found 7 slides again" in text_of(part)
    part.table.doubleClicked.emit(rows.index(0, 0))
    window.settle()
    assert window.canvas.shown.slide.path.parent == moved and window.pixels().std() > 10

    part.model.open(lab.table)
    window.settle()
    assert "cases.csv" in text_of(part.opening) and part.model.archive.path == path


def test_a_correction_is_deliberate_kept_and_can_be_undone(window, lab, tmp_path):
    part = open_copy(window, lab.archive, tmp_path)
    original = part.model.cases[0].diagnosis

    def stored():
        return Archive.open(part.model.archive.path).cases()[0].diagnosis

    window.click_row(part.table, 0, 1)
    QTest.keyClick(part.table, Qt.Key.Key_3)  # Meant to zoom.
    assert not part.table.findChild(QLineEdit)
    assert original in edit(window, part.table, 0, "=revised") and stored() == "=revised"

    window.drag_onto(part.summary, lab.table)
    assert part.adding.model.folder is None
    window.click(part.adding.start)
    assert stored() == "=revised" and "=revised" in part.report.details.toPlainText()
    window.click(part.report.accept)
    assert stored() == original
    window.click(part.report.undo)
    assert stored() == "=revised"

    window.click(part.show_history)
    history = part.history
    assert history.changes.rowCount() == 4
    window.click_row(history.changes, 2)
    assert [history.edits.item(0, at).text() for at in (2, 3)] == [original, "=revised"]
    window.click(history.undo)
    assert stored() == original and history.changes.item(3, 4).text() == "undone"


def test_adding_this_slide_and_merging_its_spelling(window, lab, tmp_path):
    part = open_copy(window, lab.archive, tmp_path)
    for case in part.model.cases[:2]:
        part.model.set_value(case, "diagnosis", "Adenocarcinoma")
    window.drop(lab.slides / f"{lab.pattern}-0.tiff")
    window.click(part.add_this)
    window.type(part.this_slide.form["patient"].native, "meant for another slide")
    window.drop(lab.query)
    window.type(part.this_slide.form["diagnosis"].native, "Adenocarcinmoa")
    window.click(part.this_slide.start)
    added = part.model.cases[-1]
    assert (added.name, added.diagnosis, added.patient) == ("query.tiff", "Adenocarcinmoa", None)

    window.click(part.merge)
    assert part.spellings.kept.currentText() == "Adenocarcinoma"
    window.click(part.spellings.merge)
    assert part.model.cases[-1].diagnosis == "Adenocarcinoma"
    assert "No two values" in text_of(part.spellings)


def test_an_archive_of_an_older_recipe_is_offered_a_new_one(window, lab, tmp_path, monkeypatch):
    recipe = replace(Archive.open(lab.archive).recipe, format=1)
    with Archive.create(tmp_path / "old" / "a.splice", recipe) as old:
        old.add([lab.slides / f"{lab.pattern}-0.tiff"], labels=lab.table)
    part = open_copy(window, old.path, tmp_path)
    assert "indexed in an older way" in text_of(part)
    monkeypatch.setattr(archive_part, "confirm", lambda *_: True)
    monkeypatch.setattr("napari_splice.archive.archive.DEFAULT_ENCODER", lab.encoder)
    window.click(part.renew)
    assert "older way" not in text_of(part) and part.model.cases[0].diagnosis
    assert not Archive.open(part.model.archive.path).recipe.outdated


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


def test_a_damaged_case_is_announced_and_mended_by_a_click(window, lab, tmp_path):
    copy = shutil.copy(lab.archive, tmp_path / "damaged.splice")
    flip(Archive(copy), "labels", "value", "case_id = 1 AND column_id = 1")
    part = window.part("archive")
    part.model.open(copy)
    window.settle()
    assert "Searches leave out 1 damaged case" in text_of(part)
    window.click(part.check)
    assert "Searches leave out" not in text_of(part)
    assert Archive.open(copy).cases() == Archive.open(lab.archive).cases()
