import tracemalloc

import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_splice import threads
from napari_splice.demo import write_large_slide
from napari_splice.errors import SlideError
from napari_splice.progress import Cancelled
from napari_splice.slide import open_slide, pyramid
from napari_splice.slide.pyramid import CACHE
from napari_splice.slide.readers import tiff_tiles, untiled
from tests.slide.samples import JPEG, damage_tile, error, picture, shrink, whole

IMAGE = picture(2600, 2100)


@pytest.fixture(autouse=True)
def small_is_large(fresh_home, monkeypatch):
    monkeypatch.setattr(pyramid, "_QUICK_PIXELS", 1_000_000)
    monkeypatch.setattr(untiled, "ONE_TILE", 1_000_000)
    monkeypatch.setattr(tiff_tiles, "ONE_TILE", 1_000_000)


def write_tiled(path):
    tifffile.imwrite(path, IMAGE, tile=(256, 256), **JPEG)
    return path


WRITERS = {
    "tiles": write_tiled,
    "raw": lambda path: tifffile.imwrite(path, IMAGE),
    "thin strips": lambda path: tifffile.imwrite(path, IMAGE, rowsperstrip=16, **JPEG),
    "tall strips": lambda path: tifffile.imwrite(path, IMAGE, rowsperstrip=800, **JPEG),
    "JPEG": lambda path: Image.fromarray(IMAGE).save(path, "JPEG", quality=95, subsampling=0),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_levels_are_built_once_and_kept(tmp_path, monkeypatch, kind):
    path = tmp_path / "flat"
    WRITERS[kind](path)
    with open_slide(path) as slide:
        assert not slide.prepared
        slide.prepare()
        assert error(slide.read(1900, 700, 700, 300), IMAGE[700:1000, 1900:]) < 2
    with open_slide(path) as slide:
        assert slide.prepared
        monkeypatch.setattr(slide._source.file, "read", None)
        for index in (2, 3):
            assert error(np.asarray(slide.levels[index]), shrink(IMAGE, 2**index)) < 2


def test_cancelled_work_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(pyramid, "THREADS", 1)
    totals = []

    def cancel_after_two(stage, done, total):
        totals.append(total)
        if done == 2:
            raise Cancelled

    with open_slide(write_tiled(tmp_path / "a.tif")) as slide:
        with pytest.raises(Cancelled):
            slide.prepare(cancel_after_two)
        assert not slide.prepared
        slide.prepare(lambda stage, done, total: totals.append(total))
        assert (totals[0], totals[-1], slide.prepared) == (5, 3, True)


def test_cutting_a_large_jpeg_can_be_cancelled_and_mends_spoilt_tiles(tmp_path, fresh_home):
    def cancel_after_three(stage, done, total):
        if done == 3:
            raise Cancelled

    WRITERS["JPEG"](tmp_path / "a.jpg")
    with open_slide(tmp_path / "a.jpg") as slide:
        with pytest.raises(Cancelled):
            slide.prepare(cancel_after_three)
        tiles = list(fresh_home.glob("cache/*/*"))
        assert len(tiles) == 3
        tiles[0].write_bytes(b"spoilt")
        assert error(whole(slide), IMAGE) < 2


def test_pixels_do_not_depend_on_the_cache(tmp_path, fresh_home):
    path = write_tiled(tmp_path / "a.tif")
    with open_slide(path) as slide:
        unprepared = whole(slide, downsample=8)
    blocks = list(fresh_home.glob("cache/*/*"))
    assert blocks
    for number, block in enumerate(blocks):
        block.write_bytes(block.read_bytes()[: 100 * number])
    for _ in ("spoilt", "mended"):
        with open_slide(path) as slide:
            assert np.array_equal(whole(slide, downsample=8), unprepared)


def test_an_edited_file_gets_new_levels(tmp_path):
    path = tmp_path / "a.tif"
    for shade in (10, 200):
        tifffile.imwrite(path, np.full_like(IMAGE, shade))
        with open_slide(path) as slide:
            assert (slide.overview(100)[0] == shade).all()


def test_damage_is_not_forgotten_in_built_levels(tmp_path):
    path = write_tiled(tmp_path / "a.tif")
    damage_tile(path, 0)
    for _ in range(2):
        with open_slide(path) as slide:
            slide.overview(300)
            assert slide.damaged == [(0, 0, 256, 256)]


def test_without_a_writable_cache(tmp_path, fresh_home):
    fresh_home.write_text("a file where the folder should be")
    with open_slide(write_tiled(tmp_path / "a.tif")) as slide:
        assert error(slide.overview(325)[0][:262], shrink(IMAGE, 8)) < 2
    WRITERS["JPEG"](tmp_path / "a.jpg")
    with (
        open_slide(tmp_path / "a.jpg") as slide,
        pytest.raises(SlideError, match="Free some space"),
    ):
        slide.prepare()


def test_building_takes_little_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(threads, "THREADS", 2)
    path = write_large_slide(tmp_path / "a.tif", (10_000, 10_000), [picture()], pyramid=False)
    with open_slide(path) as slide:
        before = CACHE.used
        tracemalloc.start()
        slide.prepare()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 30_000_000  # A tenth of level 0.
        assert CACHE.used < before + 2_000_000
