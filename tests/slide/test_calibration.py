import os
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_splice.errors import SlideError, UncalibratedError
from napari_splice.slide import file, open_slide, pyramid
from tests.slide.samples import JPEG, picture, write_pyramid

pytestmark = pytest.mark.usefixtures("fresh_home")
IMAGE = picture(640, 512)


def facts(path, **options):
    with open_slide(path, **options) as slide:
        return slide.mpp, slide.calibration.origin


def identity(path):
    with open_slide(path) as slide:
        return slide.identity


@pytest.fixture
def stating_half(tmp_path):
    resolution = {"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}
    return write_pyramid(tmp_path / "a.tif", IMAGE, **resolution)


def test_order_of_authority(stating_half):
    assert facts(stating_half, fallback_mpp=2) == (0.5, "file")
    with open_slide(stating_half) as slide:
        slide.calibrate(0.25)
        assert (slide.mpp, slide.calibration.stated) == (0.25, 0.5)
    assert facts(stating_half, fallback_mpp=2) == (0.25, "remembered")
    assert facts(stating_half, mpp=1) == (1, "given")


def test_calibration_is_asked_once_and_follows_the_slide(tmp_path):
    (tmp_path / "slides").mkdir()
    path = write_pyramid(tmp_path / "slides" / "a.tif", IMAGE)
    assert facts(path, fallback_mpp=2) == (2, "fallback")
    with open_slide(path) as slide:
        with pytest.raises(UncalibratedError, match=r"a\.tif is uncalibrated"):
            slide.require_analysable()
        slide.calibrate(0.25)
        assert slide.require_analysable() == 0.25
    assert list(path.parent.iterdir()) == [path]
    assert facts(shutil.copy(path, tmp_path / "renamed.tiff")) == (0.25, "remembered")


@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg"])
@pytest.mark.parametrize(
    ("dpi", "mpp"),
    [
        ((72, 72), None),
        ((96, 96), None),
        ((1200, 1200), None),
        ((50_800, 25_400), 0.5),
        ((50_800, 50_800), 0.5),
    ],
)
def test_resolution_tags(tmp_path, suffix, dpi, mpp):
    Image.fromarray(picture(64, 64)).save(tmp_path / f"a{suffix}", dpi=dpi)
    assert facts(tmp_path / f"a{suffix}")[0] == pytest.approx(mpp)


@pytest.mark.parametrize("mpp", [0, -0.5, 265, float("nan"), float("inf")])
def test_impossible_value_is_refused_and_not_kept(stating_half, mpp):
    with pytest.raises(SlideError, match="cannot be right"):
        open_slide(stating_half, mpp)
    with open_slide(stating_half) as slide, pytest.raises(SlideError, match="cannot be right"):
        slide.calibrate(mpp)
    assert facts(stating_half) == (0.5, "file")


@pytest.mark.parametrize(("text", "cause"), [('{"version": 2}', "newer"), ("{", "cannot be read")])
def test_unknown_record_is_left_untouched(stating_half, fresh_home, text, cause):
    with open_slide(stating_half) as slide:
        slide.calibrate(0.25)
        (record,) = fresh_home.rglob("*.json")
        record.write_text(text)
        with pytest.raises(SlideError, match=cause):
            slide.calibrate(1)
    with pytest.raises(SlideError, match=cause):
        open_slide(stating_half)
    assert record.read_text() == text


def test_one_pixel_tells_small_files_apart(tmp_path):
    changed = IMAGE.copy()
    changed[300, 300, 0] += 1
    tifffile.imwrite(tmp_path / "a.tif", IMAGE)
    tifffile.imwrite(tmp_path / "b.tif", changed)
    assert identity(tmp_path / "a.tif") != identity(tmp_path / "b.tif")


@pytest.fixture
def all_large(monkeypatch):
    for name, value in {"_HASHED_WHOLE": 0, "_SAMPLES": 2, "_SAMPLE_BYTES": 8}.items():
        monkeypatch.setattr(file, name, value)


@pytest.fixture
def twins(tmp_path, all_large):
    """Uncompressed TIFFs of one size and age, which differ where no sample looks."""
    changed = IMAGE.copy()
    changed[296:304, 296:304] = 0
    paths = tmp_path / "a.tif", tmp_path / "b.tif"
    for path, image in zip(paths, (IMAGE, changed), strict=True):
        tifffile.imwrite(path, image)
        os.utime(path, (1e9, 1e9))
    return paths


def test_any_byte_tells_large_uncompressed_files_apart(twins, tmp_path):
    first, second = map(identity, twins)
    assert first != second
    assert first == identity(shutil.copy(twins[0], tmp_path / "copy"))
    shutil.copyfile(twins[1], twins[0])
    assert identity(twins[0]) == second


def test_large_file_is_hashed_once_and_not_on_opening(twins, monkeypatch):
    counts, read = [], file.SlideFile.read

    def counted(self, offset, count):
        counts.append(count)
        return read(self, offset, count)

    monkeypatch.setattr(file.SlideFile, "read", counted)
    with open_slide(twins[0]) as slide:
        slide.calibrate(0.25)
        assert sum(counts) < twins[0].stat().st_size / 4
        known = slide.identity
    counts.clear()
    assert (identity(twins[0]), facts(twins[0])) == (known, (0.25, "remembered"))
    assert sum(counts) < twins[0].stat().st_size / 4


def test_files_that_agree_in_every_sample_share_no_built_level(twins, monkeypatch):
    monkeypatch.setattr(pyramid, "_QUICK_PIXELS", 0)
    with open_slide(twins[0]) as first, open_slide(twins[1]) as second:
        assert first.read(296, 296, 8, 8, downsample=4).any()
        assert not second.read(296, 296, 8, 8, downsample=4).any()


def test_tiles_that_no_sample_meets_tell_large_files_apart(tmp_path, all_large):
    swapped = np.concatenate([IMAGE[:128], IMAGE[256:384], IMAGE[128:256], IMAGE[384:]])
    first = write_pyramid(tmp_path / "a.tif", IMAGE, (1,), **JPEG)
    second = write_pyramid(tmp_path / "b.tif", swapped, (1,), **JPEG)
    assert first.stat().st_size == second.stat().st_size
    assert identity(first) != identity(second)
    assert identity(first) == identity(shutil.copy(first, tmp_path / "copy"))
