import shutil
import threading

import numpy as np
import pytest
import tifffile
from napari.settings import get_settings
from qtpy.QtCore import QPoint, Qt

from napari_splice import open_slide
from napari_splice.errors import SlideError
from napari_splice.gui.plugin import read_slide
from napari_splice.slide.pyramid import Pyramid
from tests.gui.driver import pixels_of, text_of

RED, BLUE = (200, 40, 40), (40, 40, 200)


def write_halves(path, side=4096, **options):
    """Red on the left, blue on the right; tiled, with no pyramid and no calibration."""
    rgb = np.empty((side, side, 3), np.uint8)
    rgb[:, : side // 2], rgb[:, side // 2 :] = RED, BLUE
    tifffile.imwrite(path, rgb, **{"tile": (512, 512), "compression": "zlib", **options})
    return path


def test_without_a_window_the_reader_gives_one_lazy_layer_in_microns(lab):
    ((levels, arguments, kind),) = read_slide(lab.query)
    with arguments["metadata"]["slide"] as slide:
        assert kind == "image" and arguments["visible"] and arguments["units"] == ("µm", "µm")
        assert arguments["scale"] == (slide.mpp, slide.mpp)
        assert np.array_equal(levels[0][100:200, 300:500].compute(), slide.read(300, 100, 200, 100))


def test_a_real_slide_is_drawn_pixel_for_pixel_and_its_label_only_on_request(window, data):
    path = data / "slides" / "cmu-1-small-region.svs"
    part = window.part("slide")
    assert "Drop a slide" in text_of(part)
    shown = window.drop(path)
    assert list(window.viewer.layers) == [shown.layer]
    assert not get_settings().experimental.async_
    assert "0.499 µm per pixel" in text_of(part)

    window.click(window.canvas.moving.objectives[10])
    assert window.viewer.scene.camera.zoom == pytest.approx(1)
    window.press(Qt.Key.Key_5)
    assert window.canvas.moving.magnification.text() == "20×"

    window.click(part.map, QPoint(part.map.width() // 2, part.map.height() // 4))
    x, y, width, height = window.canvas.visible_box()
    assert (x + width / 2, y + height / 2) == pytest.approx((2220 / 2, 2967 / 4), abs=20)
    assert pixels_of(part.map).std() > 20

    window.viewer.scene.camera.zoom = 5 / shown.slide.mpp
    window.settle()
    with open_slide(path) as slide:
        for x, y in ((1100, 740), (1090, 720), (1130, 760)):
            seen = window.colour_at(x + 0.5, y + 0.5)
            assert np.abs(seen - slide.read(x, y, 1, 1)[0, 0]).max() < 12

    assert part.label.pixmap().isNull()
    window.click(part.label_button)
    assert not part.label.pixmap().isNull()


def test_a_slow_read_neither_blocks_nor_blackens_the_canvas(window, tmp_path, monkeypatch, qtbot):
    shown = window.drop(write_halves(tmp_path / "flat.tiff"))
    window.canvas.go_to(shown.slide.bounds._replace(width=300, height=300))
    window.settle()
    begun, release, region = threading.Event(), threading.Event(), Pyramid._blank

    def slow(*arguments, **options):
        assert threading.current_thread() is not threading.main_thread()
        begun.set()
        release.wait(60)
        return region(*arguments, **options)

    monkeypatch.setattr(Pyramid, "_blank", slow)
    window.canvas.main.look_at((3500, 3500))
    window.surface.repaint()
    try:
        qtbot.waitUntil(begun.is_set, timeout=30_000)  # Qt may put a repaint off.
        assert not shown.layer.loaded
        assert window.colour_at(3500, 3500) == pytest.approx(BLUE, abs=6)
    finally:
        release.set()
    window.settle()
    assert shown.layer.loaded

    shown.slide.path.write_bytes(b"")
    window.canvas.main.look_at((500, 2500))
    window.settle()
    assert "flat.tiff" in text_of(window.canvas.notice)


def test_calibration_is_asked_for_once_and_remembered(window, tmp_path):
    part = window.part("slide")
    path = write_halves(tmp_path / "plain.tiff", 1024)
    shown = window.drop(path)
    assert "Uncalibrated" in text_of(part) and not window.canvas.moving.objectives[20].isEnabled()
    window.type(part.calibration.field, "twenty")
    assert "“twenty” is not a number" in text_of(part)
    marks = window.viewer.add_points([(512, 100)], size=40, face_color="lime")
    window.type(part.calibration.field, "0,25")
    assert window.colour_at(100, 512) == pytest.approx((0, 255, 0), abs=3)
    assert tuple(shown.layer.scale) == (0.25, 0.25) and str(shown.layer.units[0]) == "micrometer"
    assert window.colour_at(400, 512) == pytest.approx(RED, abs=3)
    assert window.colour_at(600, 512) == pytest.approx(BLUE, abs=3)
    window.click(part.close_button)
    assert list(window.viewer.layers) == [marks] and not marks.visible
    with pytest.raises(SlideError):
        shown.slide.read(0, 0, 8, 8)
    assert window.drop(path).slide.mpp == 0.25


def test_several_slides_and_stepping_past_a_bad_file(window, lab, tmp_path):
    part = window.part("slide")
    first = write_halves(tmp_path / "1.tiff", 1024)
    (tmp_path / "2.svs").write_bytes(b"<b>not a slide")
    shutil.copy(lab.query, tmp_path / "10.tiff")
    other, halves = window.drop(lab.query), window.drop(first)
    assert (other.layer.visible, halves.layer.visible) == (False, True)

    window.viewer.layers.selection.active = other.layer
    window.settle()
    assert part.chooser.currentText() == "query.tiff" and not halves.layer.visible
    window.viewer.layers.selection.active = halves.layer
    window.settle()
    assert window.colour_at(100, 512) == pytest.approx(RED, abs=3)

    window.click(part.next)
    assert "2.svs" in text_of(window.canvas.notice) and window.canvas.shown is halves
    window.press(Qt.Key.Key_PageDown)
    assert [layer.name for layer in window.viewer.layers] == ["query.tiff", "10.tiff"]
    window.click(part.next)
    assert "last slide" in text_of(window.canvas.notice)

    window.drop(tmp_path / "2.svs")
    assert "2.svs" in text_of(window.canvas.notice) and len(window.viewer.layers) == 2

    window.viewer.layers.clear()
    window.settle()
    window.viewer.open_sample("napari-splice", "synthetic")
    window.settle()
    assert window.pixels().std() > 20


def test_a_file_that_was_saved_over_is_shown_as_it_is_now(window, tmp_path):
    path = tmp_path / "snapshot.tif"
    for colour in (RED, BLUE):
        tifffile.imwrite(tmp_path / "new.tif", np.full((512, 512, 3), colour, np.uint8))
        shutil.copyfile(tmp_path / "new.tif", path)
        window.parts.opener.open([path])
        window.settle()
        assert window.colour_at(256, 256) == pytest.approx(colour, abs=6)
    assert len(window.canvas.slides) == 1


def test_clearing_the_recent_slides_also_forgets_the_one_to_resume(window, tmp_path):
    window.parts.opener.open([write_halves(tmp_path / "a name.tif", 512)])
    window.settle()
    resume = window.parts.resume
    window.canvas.close(window.canvas.shown)
    assert resume.last.name == "a name.tif"
    resume.forget_recent()
    assert not any(
        "a name" in file.read_text() for file in resume.session.file.path.parent.iterdir()
    )
