import shutil

import numpy as np
import pytest

from napari_splice.errors import SlideError
from napari_splice.slide import find_slides, open_slide
from tests.slide.samples import error, picture, shrink, whole
from tests.slide.zeiss_olympus import write_czi, write_vsi

A, B, LABEL = picture(1152, 512), picture(384, 256, 1), picture(200, 300, 2)


@pytest.fixture
def vsi(tmp_path):
    stacks = [("Label", 1, 3.4, LABEL), ("20x_01", 0, 0.34, B), ("20x_02", 0, 0.34, A)]
    return write_vsi(tmp_path / "a.vsi", LABEL, stacks)


def test_vsi_shows_its_scans_and_not_its_label(vsi):
    pytest.importorskip("slideio")
    assert find_slides([vsi.parent]) == [vsi]
    with open_slide(vsi) as slide:
        assert (slide.format, slide.mpp) == ("Olympus VSI", pytest.approx(0.34))
        for box, image in zip(slide.regions, (A, B), strict=True):
            assert error(slide.read(*box), image) < 2
            assert error(slide.read(*box, downsample=2), shrink(image, 2)) < 3
        assert slide.label().shape == (1500, 1000, 3)


@pytest.mark.parametrize("harm", ["removed", "emptied"])
def test_vsi_that_lacks_a_scan_is_refused(vsi, harm):
    pytest.importorskip("slideio")
    stack = vsi.parent / "_a_" / "stack2" / "frame_t.ets"
    stack.unlink() if harm == "removed" else stack.write_bytes(bytes(99))
    with pytest.raises(SlideError, match="only 1 of its 2 scans"):
        open_slide(vsi)


@pytest.mark.parametrize("name", ["b.vsi", "a.tif", "a"])
def test_preview_of_a_vsi_is_never_the_slide(vsi, name):
    with pytest.raises(SlideError, match="only the preview"):
        open_slide(shutil.copyfile(vsi, vsi.with_name(name)))


def test_without_the_extra_its_name_is_given(vsi, monkeypatch):
    monkeypatch.setattr("napari_splice.extras.is_installed", lambda _: False)
    for path in (vsi, write_czi(vsi.with_name("a.czi"), {(0, 0): B})):
        with pytest.raises(SlideError, match=r"\[scanners\]"):
            open_slide(path)


@pytest.mark.parametrize("factors", [(1, 2), (1, 3)])
@pytest.mark.parametrize("deep", [False, True])
def test_czi_shows_all_scenes_on_glass(tmp_path, factors, deep):
    pytest.importorskip("pylibCZIrw")
    scenes = {(-1000, 300): A, (-400, 1002): B}
    stored = {at: it * np.uint16(16) + 8 if deep else it for at, it in scenes.items()}
    path = write_czi(tmp_path / "a.czi", stored, jpeg_xr=not deep, factors=factors)
    expected = np.full((958, 1152, 3), 255, np.uint8)
    expected[:512], expected[702:, 600:984] = A, B
    with open_slide(path) as slide:
        assert (slide.format, slide.mpp) == ("Zeiss CZI", pytest.approx(0.22))
        assert error(whole(slide), expected) < 0.6
        assert len(slide.stored_sizes) == 2
        assert error(slide.read(0, 0, 1152, 956, downsample=4), shrink(expected, 4)) < 2.5
        assert (slide.brightfield, slide.damaged) == (True, [])


def test_uncompressed_czi_needs_no_extra(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_splice.extras.is_installed", lambda _: False)
    path = write_czi(tmp_path / "a.czi", {(0, 0): A, (0, 600): B}, jpeg_xr=False)
    with open_slide(path) as slide:
        assert error(slide.read(0, 0, 1152, 512), A) == error(slide.read(0, 600, 384, 256), B) == 0


def test_fluorescent_czi_takes_its_stated_colour(tmp_path):
    pytest.importorskip("pylibCZIrw")
    channel = "<ContrastMethod>Fluorescence</ContrastMethod><Color>#FF00FF00</Color>"
    path = write_czi(tmp_path / "a.czi", {(0, 0): B[..., 0] * np.uint16(9)}, channel=channel)
    with open_slide(path) as slide:
        assert not slide.brightfield
        assert whole(slide).max(axis=(0, 1)).tolist() == [0, 255, 0]
