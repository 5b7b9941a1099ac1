import os

import pytest

from napari_splice.errors import SlideError
from napari_splice.slide import find_slides, neighbour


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
