import shutil

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication

from napari_splice import Archive, Box, SpliceError, open_slide
from napari_splice.gui.controls import pixmap
from napari_splice.gui.side_by_side import SideBySide
from napari_splice.gui.similar import part as similar_part
from tests.gui.driver import pixels_of, text_of


def open_search(window, archive, slide=None):
    if slide:
        window.drop(slide)
    part = window.part("similar")
    assert "Open your archive" in text_of(part) and not part.find_button.isEnabled()
    part.archives.open(archive)
    window.settle()
    return part


def names(part):
    return [card.match.case.name for card in part.gallery.cards]


def likeness(pixels, rgb):
    """Correlation of a canvas's middle with an image of what it should show."""
    side = min(pixels.shape[:2])
    top, left = ((extent - side) // 2 for extent in pixels.shape[:2])
    seen = pixels[top : top + side, left : left + side].mean(axis=2)
    steps = ((np.arange(side) + 0.5) * len(rgb) / side).astype(int)
    expected, inner = rgb[steps][:, steps].mean(axis=2), np.s_[20:-20, 20:-20]
    return np.corrcoef(seen[inner].ravel(), expected[inner].ravel())[0, 1]


def test_the_main_job(window, lab):
    window.drop(lab.query)
    window.part("collage").percentile.setValue(80)
    part = open_search(window, lab.archive)
    window.click(part.find_button)

    expected = Archive.open(lab.archive).search(lab.query)
    assert names(part) == [match.case.name for match in expected.matches]
    assert len(part.model.result.patches) == len(expected.patches)  # Not the slider's collage.
    assert part.model.result.vote == f"<b>{lab.pattern}</b>"
    card = part.gallery.cards[0]
    assert card.diagnosis.text() == f"1. <b>{lab.pattern}</b>"
    assert card.diagnosis.textFormat() == Qt.TextFormat.PlainText
    assert expected.verdict in text_of(part) and "own slides may appear" in text_of(part)
    assert pixels_of(card.pairs[0]).std() > 10

    window.click(card)
    sides, pair = window.workspace.model(SideBySide), card.match.pairs[0]
    (pane,) = sides.panes
    assert not window.viewer.layers["Passes"].visible
    assert pane.shown.slide.name == card.match.case.name
    assert pane.widget.width() == pytest.approx(window.canvas.width(), abs=8)
    for canvas, path, box in (
        (None, lab.query, pair.query_box),
        (pane.widget, card.match.case.path, pair.match_box),
    ):
        with open_slide(path) as slide:
            rgb = slide.read(box.x - 21, box.y - 21, 1066, 1066, downsample=2)
        assert likeness(window.pixels(canvas), rgb) > 0.6

    before = np.array(pane.viewer.scene.camera.center)
    window.viewer.scene.camera.center = np.add(window.viewer.scene.camera.center, (0, 30, 40))
    assert pane.viewer.scene.camera.center - before == pytest.approx((0, 30, 40), abs=0.01)

    match_slide = pane.shown.slide
    window.click(sides.close_button)
    assert not pane.widget.isVisible() and window.workspace.qt_viewer.dockLayerList.isVisible()
    assert window.viewer.layers["Passes"].visible
    with pytest.raises(SpliceError, match="closed"):
        match_slide.read(0, 0, 8, 8)

    window.type(part.patient, f"{lab.pattern}-P1")
    assert len(names(part)) == 6 and "own slides may appear" not in text_of(part)

    # An indexed slide leaves out itself and its patient's other slide, unasked.
    window.drop(lab.slides / f"{lab.pattern}-0.tiff")
    assert not names(part) and not part.patient.text()
    window.click(part.find_button)
    assert not {f"{lab.pattern}-0.tiff", f"{lab.pattern}-1.tiff"} & set(names(part))
    assert len(names(part)) == 6 and "left out" in text_of(part).lower()

    part.filters.boxes["site"].setCurrentText("organ 1")
    part.filters.boxes["site"].activated.emit(0)
    window.settle()
    assert {card.match.case.site for card in part.gallery.cards} == {"organ 1"}


def test_region_search_heat_map_and_report(window, lab, tmp_path, monkeypatch):
    part = open_search(window, lab.archive, lab.query)
    centre = window.viewer.scene.camera.center
    window.click(part.pick)
    window.drag((1500, 1200), (1800, 1400), (2100, 1700))
    window.settle()
    assert part.model.question.region == pytest.approx(Box(1500, 1200, 600, 500), abs=12)
    assert window.viewer.scene.camera.center == centre and window.viewer.scene.camera.mouse_pan
    assert names(part) and "collage patches" in text_of(part)

    monkeypatch.setattr(similar_part, "choose_output", lambda *_: tmp_path / "page.html")
    window.click(part.save)
    assert names(part)[0] in (tmp_path / "page.html").read_text(encoding="utf-8")

    plain = window.pixels()
    window.click(part.heat)
    heat = window.viewer.layers["Like tissue"]
    inside = heat.get_value(window.workspace.current.frame.to_world((1800, 1450)), world=True)
    assert inside > np.median(heat.data) and np.abs(window.pixels() - plain.astype(int)).mean() > 2

    window.click(part.pick)
    window.drag((2000, 1500))
    window.settle()
    assert "Like tissue" not in window.viewer.layers
    assert part.model.result.patches[0].box.width > 100


def test_a_pasted_image_is_a_query_and_a_moved_match_says_so(window, lab, tmp_path):
    moved = shutil.copy(lab.slides / f"{lab.pattern}-0.tiff", tmp_path)
    archive = Archive.create(tmp_path / "a.splice", Archive.open(lab.archive).recipe)
    part = open_search(window, archive.path, lab.query)
    window.click(part.find_button)
    assert "a.splice is empty" in text_of(part)

    archive.add([moved])
    (tmp_path / f"{lab.pattern}-0.tiff").unlink()
    with open_slide(lab.query) as slide:
        QApplication.clipboard().setPixmap(pixmap(slide.read(1600, 1200, 700, 500)))
    window.click(part.paste)
    QApplication.clipboard().clear()
    part.patient.setText("somebody")
    window.type(part.request.entry.field, "0.5")
    assert part.patient.text() == part.model.question.patient == "somebody"
    window.click(part.find_button)
    (card,) = part.gallery.cards
    assert pixels_of(card.pairs[0]).std() > 10
    window.click(card)
    assert "moved or is offline" in text_of(part)


def test_a_part_on_its_own_agrees_with_the_dock_and_the_archive(window, lab, tmp_path):
    path = tmp_path / "copy.splice"
    shutil.copy(lab.archive, path)
    part = open_search(window, path, lab.slides / f"{lab.pattern}-0.tiff")
    alone = window.widget("Find similar")
    window.type(part.patient, "somebody")
    window.choose(part.filters.boxes["site"], 2)
    window.click(alone.find_button)
    assert (alone.model.question.patient, alone.model.question.where) == (
        "somebody",
        {"site": "organ 1"},
    )

    window.click(alone.gallery.cards[0])
    sides = window.workspace.model(SideBySide)
    assert sides.panes
    part.archives.set_value(part.comparison.case, "diagnosis", "revised")
    window.settle()
    assert not sides.panes


def test_a_search_never_lands_on_the_next_slide(window, lab):
    part = open_search(window, lab.archive, lab.query)
    window.click(part.find_button, settle=False)
    window.click(part.find_button, settle=False)
    window.drop(lab.slides / f"{lab.pattern}-0.tiff")
    assert part.model.result is None and not names(part)

    # What a cancelled search had found must not outlive its question either.
    window.drop(lab.query)
    part.model.changed.connect(lambda: part.model.result and part.model.task.cancel())
    window.click(part.find_button)
    assert names(part) and part.model.result.vote is None
    window.type(part.patient, "somebody")
    assert not names(part)

    window.click(part.find_button, settle=False)
    window.viewer.window.remove_dock_widget("all")
    window.workspace.close_current()
    window.settle()
    assert window.widget("Find similar").model.result is None
