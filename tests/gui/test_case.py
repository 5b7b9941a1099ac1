import numpy as np
import pytest
import tifffile
from PIL import Image
from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import QApplication

from napari_splice import open_slide
from napari_splice.gui import launch
from napari_splice.gui.canvas.overview import SEEN_RGBA
from tests.gui.driver import Driver, pixels_of, text_of
from tests.gui.test_moving import QUARTERS, assert_quarters, write_quarters


def click_thumbnail(window, name, *, beside=False):
    thumbnails = window.parts.tray.list
    index = thumbnails.rows.index([slide.name for slide in thumbnails.rows.slides].index(name))
    thumbnails.scrollTo(index)
    cell = thumbnails.visualRect(index)
    window.click(thumbnails.viewport(), (thumbnails.badge(cell) if beside else cell).center())


def names(window):
    return [pane.slide.name for pane in window.canvas.panes]


@pytest.fixture
def case(lab, tmp_path):
    """A section; the same turned by 90°, mirrored and in other colours; and two other slides."""
    folder = tmp_path / "case"
    folder.mkdir()
    with open_slide(lab.query) as slide:
        rgb, mpp = slide.read(0, 0, 4096, 3072, downsample=2), slide.mpp * 2
    scale = {"resolution": (1e4 / mpp,) * 2, "resolutionunit": "CENTIMETER", "tile": (256, 256)}
    tifffile.imwrite(folder / "1 HE.tiff", rgb, **scale)
    tifffile.imwrite(folder / "2 IHC.tiff", rgb.transpose(1, 0, 2)[..., ::-1], **scale)
    write_quarters(folder / "3 other.tiff")
    (folder / "4 bad.svs").write_bytes(b"no slide")
    Image.new("RGB", (600, 400), (90, 20, 120)).save(folder / "5 plain.png")
    return folder


def test_the_tray_puts_slides_in_up_to_four_panes(window, case, lab):
    part = window.part("slide")
    parts, canvas = window.parts, window.canvas
    window.drag_onto(part.map, case)
    tray, layer = parts.tray, canvas.shown.layer
    assert tray.isVisible() and tray.groups.currentText() == "Folder (5)"
    assert (pixels_of(tray.list) == QUARTERS[500, 400]).all(axis=2).sum() > 500
    assert "4 bad.svs" in parts.tray_model.thumbnail(case / "4 bad.svs")

    click_thumbnail(window, "3 other.tiff")
    assert list(window.viewer.layers) == [layer] and layer.name == "3 other.tiff"
    assert_quarters(window)
    window.press(Qt.Key.Key_PageDown)
    assert "4 bad.svs" in text_of(canvas.notice)
    window.press(Qt.Key.Key_PageDown)
    assert window.colour_at(300, 200) == pytest.approx((90, 20, 120), abs=2)
    assert canvas.moving.magnification.text().endswith("%")

    for name in ("1 HE.tiff", "2 IHC.tiff", "3 other.tiff", "1 HE.tiff"):
        click_thumbnail(window, name, beside=True)
    assert names(window) == ["5 plain.png", "1 HE.tiff", "2 IHC.tiff", "3 other.tiff"]
    assert "Four slides" in text_of(canvas.notice)
    _, second, third, fourth = canvas.panes
    assert fourth.widget.x() == second.widget.x() and fourth.widget.y() == third.widget.y()
    canvas.notice.say("")
    assert_quarters(window, fourth)
    window.drag((1000, 700), pane=second)
    window.press(Qt.Key.Key_4, pane=second)
    assert second.magnification == pytest.approx(10) and fourth.magnification < 5

    window.click(third.close_button)
    window.drag_onto(second.widget, lab.query)
    window.click(parts.case.slots[fourth].swap)
    assert names(window) == ["3 other.tiff", "query.tiff", "5 plain.png"]
    assert_quarters(window)

    parts.panes.close()
    parts.archives.open(lab.archive)
    window.drag_onto(part.map, lab.slides / f"{lab.pattern}-0.tiff")
    assert tray.groups.currentText() == "Patient (2)"
    window.click(part.next)
    window.click(part.next)
    assert f"{lab.pattern}-1.tiff is the last slide in the tray" in text_of(canvas.notice)


def test_aligned_panes_follow_each_other_and_two_points_correct_them(window, case):
    window.part("slide")
    parts, main = window.parts, window.canvas.main
    parts.opener.open([case])
    window.settle()
    click_thumbnail(window, "2 IHC.tiff", beside=True)
    (pane,) = parts.case.panes
    assert not pane.linked
    window.click(parts.case.align_button)
    assert pane.link_button.text() == "Aligned"

    window.press(Qt.Key.Key_4, pane=pane)
    window.drag((768, 1024), (700, 900), pane=pane)
    assert main.view.centre == pytest.approx((1148, 836), abs=12)
    assert main.magnification == pytest.approx(10)
    left, right = (window.pixels(each.widget)[180:400, 20:460].mean(2) for each in (main, pane))
    assert np.corrcoef(left.ravel(), right.ravel())[0, 1] > 0.5

    window.press(Qt.Key.Key_PageDown, pane=pane)  # Other tissue is not linked unasked.
    assert not pane.linked and "moves alone" in text_of(pane.widget)
    window.click(parts.case.align_button)
    assert pane.linked and "not sure" in text_of(pane.widget)

    window.press(Qt.Key.Key_0)
    window.click(parts.case.points_button)
    pane.go_to()
    pairs = ((400, 500), (1500, 1100)), ((1600, 900), (300, 700))
    for on_main, on_other in pairs:
        window.drag(on_main)
        window.drag(on_other, pane=pane)
    window.settle()
    assert "not sure" not in text_of(pane.widget) and not parts.case.points_button.isChecked()
    for on_main, on_other in pairs:
        assert window.on_screen(*on_other, pane) == pytest.approx(window.on_screen(*on_main), abs=2)

    window.press(Qt.Key.Key_PageUp, pane=pane)  # The first alignment is remembered.
    assert pane.matrix @ (1000, 500, 1) == pytest.approx((500, 1000), abs=12)


def test_a_restart_brings_back_the_case_its_places_and_what_was_seen(window, case):
    """The fixture's window is the first run, and the command's the second."""
    part = window.part("slide")
    parts, main = window.parts, window.canvas.main
    parts.opener.open([case / "3 other.tiff"])
    window.settle()
    window.press(Qt.Key.Key_4)
    window.wait(300)
    assert not main.shown.place.seen.any()
    main.look_at((500, 400))
    for key in (Qt.Key.Key_BracketRight, Qt.Key.Key_F, Qt.Key.Key_6):
        window.press(key)
    window.wait(300)
    shaded = pixels_of(part.map)
    for point, share in (((500, 400), SEEN_RGBA[3] / 255), ((1500, 1100), 0)):
        x, y = part.map.view.to_screen(point).astype(int)
        expected = np.multiply(QUARTERS[point], 1 - share) + np.multiply(SEEN_RGBA[:3], share)
        assert shaded[y, x] == pytest.approx(expected, abs=4)

    parts.case.add(case / "1 HE.tiff")
    window.settle()
    window.click(parts.case.panes[0].link_button)
    parts.collage_model.configure(percentile=45)
    window.part("archive")
    views, seen = [pane.view for pane in window.canvas.panes], main.shown.place.seen.copy()
    window.canvas.closing.emit()
    parts.resume.enabled = False
    parts.panes.close()
    window.close_slide()
    window.settle()
    window.canvas.window.hide()

    dock = launch.open_window(None, None)
    again = Driver(dock.parts.canvas.viewer)
    try:
        again.settle()
        assert not any(each.isVisible() for each in again.canvas.layer_docks)
        assert names(again) == ["3 other.tiff", "1 HE.tiff"] and again.canvas.panes[1].linked
        for pane, view in zip(again.canvas.panes, views, strict=True):
            assert np.allclose(pane.view.matrix[:, :2], view.matrix[:, :2])
            assert pane.view.centre == pytest.approx(view.centre)
        assert again.canvas.shown.place.seen[seen].all()
        assert dock.currentWidget() is dock.archive
        assert dock.parts.collage_model.settings.percentile == 45
        assert dock.parts.tray.isVisible()
        dock.setCurrentWidget(dock.slide)
        again.click(dock.slide.close_button)
        assert len(again.canvas.panes) == 1 and dock.parts.resume.last is None
        again.click_row(dock.slide.recent, 0)
        assert again.canvas.main.view.mirrored
    finally:
        again.viewer.close()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
