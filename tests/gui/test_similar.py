import shutil

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication

from napari_splice import Archive, Box, SpliceError, open_slide
from napari_splice.annotation import Annotation
from napari_splice.demo import write_slide
from napari_splice.gui.canvas.coordinates import centre
from napari_splice.gui.canvas.picker import is_loop
from napari_splice.gui.parts.similar import part as similar_part
from napari_splice.gui.widgets.controls import pixmap
from napari_splice.patching import save_region
from tests.archive.fixtures import encoder  # noqa: F401
from tests.archive.slides import write_image
from tests.archive.voting import voting_archive, voting_collection  # noqa: F401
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

    expected = Archive.open(lab.archive).search(lab.query, one_a_patient=True)
    assert names(part) == [match.case.name for match in expected.matches]
    assert len(part.model.result.patches) == len(expected.patches)  # Not the slider's collage.
    assert part.model.result.differential[0].value == f"<b>{lab.pattern}</b>"
    card = part.gallery.cards[0]
    assert card.title == f"<b>{lab.pattern}</b>" and "&lt;b&gt;" in card.toolTip()
    assert expected.verdict in text_of(part) and "own slides may appear" in text_of(part)
    assert pixels_of(card)[30:100, 20:100].std() > 10

    window.click(card)
    sides, pair = window.parts.panes, card.match.pairs[0]
    (pane,) = sides.panes
    assert not window.viewer.layers["Passes"].visible
    assert pane.shown.slide.name == card.match.case.name
    assert pane.widget.width() == pytest.approx(window.surface.width(), abs=8)
    window.canvas.main.go_to(pair.query_box)
    window.settle()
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
    assert not pane.widget.isVisible()
    assert window.viewer.layers["Passes"].visible
    with pytest.raises(SpliceError, match="closed"):
        match_slide.read(0, 0, 8, 8)

    window.type(part.patient.name, f"{lab.pattern}-P1")
    assert len(names(part)) == 5 and "own slides may appear" not in text_of(part)
    window.choose(part.patient.only, 1)
    assert sorted(names(part)) == [f"{lab.pattern}-0.tiff", f"{lab.pattern}-1.tiff"]
    window.choose(part.patient.only, 0)

    # An indexed slide leaves out itself and its patient's other slide, unasked.
    window.drop(lab.slides / f"{lab.pattern}-0.tiff")
    assert not names(part) and not part.patient.name.text()
    window.click(part.find_button)
    assert not {f"{lab.pattern}-0.tiff", f"{lab.pattern}-1.tiff"} & set(names(part))
    assert len(names(part)) == 5 and "left out" in text_of(part).lower()

    part.options.form["only site"].value = "organ 1"
    window.settle()
    assert {card.match.case.site for card in part.gallery.cards} == {"organ 1"}

    # The filter is folded away and outlives the slide, so it must stay in sight.
    window.drop(lab.query)
    assert part.gallery.isVisible() and {c.match.case.site for c in part.gallery.cards} == {
        "organ 1"
    }
    assert not part.options.fold.isExpanded()
    assert "Only cases with organ “organ 1” are searched." in text_of(part)
    window.click(part.options.clear)
    assert not part.model.query.where and "Only cases" not in text_of(part)


def test_only_an_earned_vote_is_coloured_and_any_column_is_voted_on(
    window, request, tmp_path, monkeypatch
):
    path = request.getfixturevalue("voting_archive").path
    part = open_search(window, path, write_image(tmp_path / "new.png", "pink", 99))
    assert not part.find_button.isEnabled()
    window.type(part.calibration.field, "0.5")
    window.click(part.find_button)

    def blueness():
        red, _, blue = pixels_of(part.differential)[1, 5].astype(int)
        return blue - red

    right, searches = part.model.result.record
    assert f"right in {right} of {searches} searches" in text_of(part)
    assert [c.value for c in part.differential.candidates] == ["pink tumour"] and blueness() > 60

    monkeypatch.setattr(similar_part, "choose_output", lambda *_: tmp_path / "page.html")
    for named in (False, True):
        part.identify.setChecked(named)
        window.click(part.save)
        assert (names(part)[0] in (tmp_path / "page.html").read_text(encoding="utf-8")) == named

    part.options.form["column"].value = "grade"
    window.settle()
    assert "The vote is on grade." in text_of(part) and "No vote" in text_of(part)
    assert len(part.differential.candidates) > 1 and blueness() < 30
    assert "Grade: G" in part.gallery.cards[0].toolTip() and "G" in part.gallery.cards[0].caption


def test_a_case_tables_scale_serves_the_heat_map_and_both_panes(window, lab, tmp_path):
    for name, seed in (("a", 1), ("b", 2)):
        write_slide(tmp_path / "slides" / f"{name}.tiff", lab.pattern, seed, (2048, 2048))
    (tmp_path / "cases.csv").write_text("slide,diagnosis,mpp\na.tiff,x,0.25\nb.tiff,x,0.25")
    with Archive.create(tmp_path / "a.splice", Archive.open(lab.archive).recipe) as archive:
        archive.add([tmp_path / "slides"], labels=tmp_path / "cases.csv")
    shown = window.drop(tmp_path / "slides" / "a.tiff")
    assert shown.slide.mpp == 0.5
    part = open_search(window, archive.path)
    assert shown.slide.mpp == 0.25 and tuple(shown.layer.scale) == (0.25, 0.25)

    part.model.find(Box(1000, 1000, 2, 2))
    window.settle()
    window.click(part.heat)
    assert (
        part.matches.own_heat.heat_map.cell
        == part.model.result.patches[0].tile_boxes[0].width
        == 512
    )

    window.click(part.gallery.cards[0])
    (pane,) = window.parts.panes.panes
    assert tuple(pane.shown.layer.scale) == (0.25, 0.25)
    assert pane.viewer.scene.camera.zoom == pytest.approx(window.viewer.scene.camera.zoom)


def test_a_stored_collage_region_is_outlined_and_can_be_cleared(window, lab, monkeypatch):
    with open_slide(lab.query) as slide:
        save_region(slide, [[(1024, 1024), (3072, 1024), (3072, 2048), (1024, 2048)]])
    part = open_search(window, lab.archive, lab.query)
    assert window.colour_at(2000, 1024) == pytest.approx((0, 184, 217), abs=40)
    window.viewer.layers.remove("Collage region")
    window.click(part.find_button)
    assert "Collage region" in window.viewer.layers and "region" in part.notes.text()

    monkeypatch.setattr(similar_part, "confirm", lambda *_: True)
    window.click(part.clear_region)
    assert "Collage region" not in window.viewer.layers and names(part)
    assert not part.model.result.collage_region and not part.clear_region.isVisible()


def on_marks(pane, x, y):
    """The colour that the pane shows at a level-0 point, with what is painted over it."""
    column, row = pane.view.to_screen((x, y)).round().astype(int)
    return pixels_of(pane.surface)[row, column].astype(int)


def test_every_way_to_ask(window, lab):
    part = open_search(window, lab.archive, lab.query)
    main, search = window.canvas.main, part.model
    window.press(Qt.Key.Key_S)
    assert part.pick.isChecked()
    window.drag((1500, 1200), (1800, 1400), (2100, 1700))
    window.settle()
    assert search.query.region == pytest.approx(Box(1500, 1200, 600, 500), abs=12)
    assert window.canvas.tools.current is window.canvas.tools.move
    assert part.gallery.isVisible() and names(part)

    loop = [(1500, 1200), (2300, 1200), (2300, 1900), (1900, 1900), (1550, 1250)]
    window.click(part.pick)
    window.drag(*loop)
    window.settle()
    (drawn,) = search.query.region
    assert np.array(drawn[:5]) == pytest.approx(np.array(loop), abs=12)
    assert on_marks(main, 2300, 1500) == pytest.approx((0, 184, 217), abs=70)

    window.click(part.pick)
    window.drag((2000, 1500))
    window.settle()
    assert search.result.patches[0].box == pytest.approx((1872, 1372, 256, 256), abs=12)
    window.click(part.back)
    assert search.query.region == (drawn,)
    window.press(Qt.Key.Key_Right, Qt.KeyboardModifier.AltModifier)
    assert isinstance(search.query.region, Box) and not part.forward.isEnabled()

    main.go_to(Box(1700, 1300, 500, 400))
    main.orient(main.view.turned(30))
    corners = main.view.corners
    window.click(part.this_view)
    assert np.array(search.query.region[0]) == pytest.approx(corners)

    assert not part.annotation.isEnabled()
    window.parts.annotations.in_use.add(Annotation(shapely.Polygon(loop)))
    window.click(part.annotation)
    assert set(search.query.region[0]) == set(loop)

    window.click(part.clear)
    assert not part.gallery.isVisible() and not window.parts.finding.marks.isVisible()


def test_stepping_through_matches_mapping_and_refining(window, lab):
    part = open_search(window, lab.archive, lab.query)
    gallery, sides = part.gallery, window.parts.panes
    part.model.find(Box(1700, 1300, 256, 256))
    window.settle()
    first, second, third = (card.match for card in gallery.cards[:3])
    for card, path, box in (
        (gallery.own, lab.query, first.pairs[0].query_box),
        (gallery.cards[0], first.case.path, first.pairs[0].match_box),
    ):
        frame = card.frame
        seen = pixels_of(card)[frame.top() : frame.bottom() + 1, frame.left() : frame.right() + 1]
        with open_slide(path) as slide:
            assert likeness(seen, slide.read(*box, downsample=box.width / len(seen))) > 0.8

    for match in (first, second):
        window.press(Qt.Key.Key_Period)
        (pane,) = sides.panes
        assert pane.slide.name == match.case.name
        assert pane.view.centre == pytest.approx(centre(match.pairs[0].match_box), abs=1)
        window.press(Qt.Key.Key_5, pane=pane)
    assert pane.magnification == pytest.approx(20) and "Match 2 of 6" in text_of(part)

    window.canvas.main.magnify(2)
    window.settle()
    plain = [pixels_of(each.surface).astype(int) for each in window.canvas.panes]
    window.click(part.heat)
    for each, before in zip(window.canvas.panes, plain, strict=True):
        assert np.abs(pixels_of(each.surface) - before).max() > 25
    column, row = window.on_screen(1828, 1428).astype(int)
    change = np.abs(pixels_of(window.surface) - plain[0]).sum(axis=2)
    assert change[row, column] > np.median(change[change > 0])
    window.press(Qt.Key.Key_H)
    assert np.array_equal(pixels_of(window.surface), plain[0]) and not part.heat.isChecked()

    window.press(Qt.Key.Key_N)
    assert part.model.query.unlike == (second.example,) and second.case.name not in names(part)
    assert pane.slide.name == names(part)[1]
    card = next(card for card in gallery.cards if card.match.case == third.case)
    window.click(card, card.frame.center())
    window.click(card.buttons[True])
    (liked,) = (card for card in gallery.cards if card.buttons[True].isChecked())
    assert liked.match.case == third.case and part.model.result.vote is None

    window.click(part.like)
    window.drag((2000, 1500))
    window.settle()
    assert [example.case_id for example in part.model.query.like] == [third.case.id, None]
    assert not any(control.icon().isNull() for control in part.examples.buttons)
    window.click(part.examples.buttons[-1])
    assert not part.model.query.unlike and len(part.examples.buttons) == 2


@given(st.floats(40, 400), st.floats(40, 400), st.floats(0, 6.3), st.floats(0.75, 1.2))
def test_going_around_is_a_loop_and_any_way_across_is_a_box(width, height, start, turns):
    angles = start + np.linspace(0, 2 * np.pi * turns, 40)
    assert is_loop(np.column_stack([width * np.cos(angles), height * np.sin(angles)]))
    along = np.linspace(0, 1, 40)
    assert not is_loop(np.column_stack([width * along, height * along ** (0.1 + start)]))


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
    part.patient.name.setText("somebody")
    window.type(part.calibration.field, "0.5")
    assert part.patient.name.text() == part.model.query.patient == "somebody"
    window.click(part.find_button)
    (card,) = part.gallery.cards
    assert pixels_of(card)[30:100, 20:100].std() > 10
    assert "Offline" in card.corner and card.inset.marks[0].region == card.match.pairs[0].match_box
    window.click(card)
    (pane,) = window.parts.panes.panes
    assert "Offline" in pane.caption and pixels_of(window.parts.finding.match_pane.marks).std() > 10
    assert "moved or is offline" in text_of(part)


def test_a_part_on_its_own_agrees_with_the_dock_and_the_archive(window, lab, tmp_path):
    path = tmp_path / "copy.splice"
    shutil.copy(lab.archive, path)
    part = open_search(window, path, lab.slides / f"{lab.pattern}-0.tiff")
    alone = window.widget("Find similar")
    window.type(part.patient.name, "somebody")
    window.choose(part.options.form["only site"].native, 2)
    window.click(alone.find_button)
    assert (alone.model.query.patient, alone.model.query.where) == (
        "somebody",
        {"site": "organ 1"},
    )

    window.click(alone.gallery.cards[0])
    sides = window.parts.panes
    assert sides.panes
    part.archives.set_value(part.matches.match.case, "diagnosis", "revised")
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
    window.type(part.patient.name, "somebody")
    assert not names(part)

    window.click(part.find_button, settle=False)
    window.viewer.window.remove_dock_widget("all")
    window.close_slide()
    window.settle()
    assert window.widget("Find similar").model.result is None
