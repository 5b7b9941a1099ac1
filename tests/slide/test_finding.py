import os
from pathlib import Path

import numpy as np
import openslide
import pytest

from napari_splice.errors import SlideError
from napari_splice.slide import find_slides, neighbour, open_slide
from napari_splice.slide.finding import slide_files
from napari_splice.slide.readers import dicom
from tests.slide.scanners import write_dicom


@pytest.fixture
def folder(tmp_path):
    slides = ["s10.svs", "S2.NDPI", "s1.tif", "s3/inner.png", "v.vms", "x.mrxs"]
    others = ["cases.csv", "._s1.tif", ".trash/old.svs", "v(0,1).jpg", "x/preview.jpg", "README"]
    for name in slides + others:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def test_natural_order_without_hidden_files_and_parts_of_slides(folder):
    names = [path.name for path in find_slides([folder])]
    assert names == ["s1.tif", "S2.NDPI", "inner.png", "s10.svs", "v.vms", "x.mrxs"]


def test_each_slide_once_and_named_files_whatever_they_are(folder):
    paths = [folder / "s3", str(folder / "s3" / ".." / "s3" / "inner.png"), folder / "cases.csv"]
    assert [path.name for path in find_slides(paths)] == ["inner.png", "cases.csv"]


def test_missing_path(folder):
    with pytest.raises(SlideError, match="nowhere does not exist"):
        find_slides([folder / "nowhere"])


@pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")
def test_links_are_followed_but_not_in_circles(folder):
    (folder / "s3" / "up").symlink_to(folder)
    assert len(find_slides([folder / "s3"])) == 6


def test_neighbours_stay_in_the_folder(folder):
    assert neighbour(folder / "S2.NDPI", 1) == folder / "s10.svs"
    assert neighbour(folder / "S2.NDPI", -1) == folder / "s1.tif"
    assert neighbour(folder / "s1.tif", -1) is None
    assert neighbour(folder / "x.mrxs", 1) is None
    assert neighbour(folder / "s5-deleted.svs", 1) == folder / "s10.svs"
    assert neighbour(folder / "gone" / "a.svs", 1) is None


def test_dicom_folder_is_one_step(data):
    slides = data / "slides"
    dicom = slides / "cmu-1-small-region-dicom"
    assert neighbour(slides / "cmu-1-small-region.svs", -1) == dicom
    assert neighbour(next(dicom.iterdir()), 1) == slides / "cmu-1-small-region.svs"


def test_what_looks_like_a_slide_and_is_left_out_is_named(folder):
    unreadable = ["a.TMAP", "b.isyntax", "c.kfb", "d.svs.gz", "e.n5/0/0.png", "f/Slidedat.ini"]
    for name in [*unreadable, "_a_/stack1/frame_t.ets", "s10.svs.xml", "vessel.jpg"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    failed = []
    assert [path.name for path in slide_files(folder, failed)][-3:] == [
        "v.vms",
        "vessel.jpg",
        "x.mrxs",
    ]
    names = ["a.TMAP", "b.isyntax", "c.kfb", "d.svs.gz", "e.n5", "Slidedat.ini"]
    assert [failure.path.name for failure in failed] == names
    assert "a.TMAP is in the UNIC TMAP format" in failed[0].reason
    assert len(find_slides([folder])) == 7
    assert neighbour(folder / "s1.tif", -1) is None
    for failure in failed[:-1]:
        assert find_slides([failure.path]) == [failure.path]
        with pytest.raises(SlideError) as refusal:
            open_slide(failure.path)
        assert str(refusal.value) == failure.reason


def write_series(folder, count):
    for series in range(1, count + 1):
        for side in (64, 32):
            image = np.full((side, side, 3), series, np.uint8)
            write_dicom(folder / f"{series}-{side}.dcm", image, series)


def test_a_flat_folder_of_dicom_slides_takes_linear_work(tmp_path, monkeypatch):
    write_series(tmp_path, 40)
    looked_at, header = [], dicom._header
    monkeypatch.setattr(dicom, "_header", lambda path: looked_at.append(path) or header(path))
    for series, path in enumerate(find_slides([tmp_path]), 1):
        with open_slide(path) as slide:
            assert (slide.path, slide.stored_sizes) == (path, [(64, 64), (32, 32)])
            assert (slide.read(0, 0, 64, 64) == series).all()
    assert series == 40
    assert len(looked_at) < 40 * 20  # Listing the folder for each slide would take 40 × 80.


@pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")
def test_openslide_sees_only_the_files_of_one_series(tmp_path, monkeypatch):
    write_series(tmp_path, 3)
    seen, real = [], openslide.OpenSlide.__init__

    def spy(self, path):
        seen.extend(sorted(file.name for file in Path(path).parent.iterdir()))
        real(self, path)

    monkeypatch.setattr(openslide.OpenSlide, "__init__", spy)
    open_slide(tmp_path / "2-32.dcm").close()
    assert seen == ["2-32.dcm", "2-64.dcm"]
