import shutil

import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from napari_splice.errors import SlideError, UncalibratedError
from napari_splice.slide import find_slides, open_slide
from tests.slide.samples import error, shrink, whole

DICOM = "cmu-1-small-region-dicom"
OPENED = {
    "CropBreastSlide.tiff": ((2033, 1525), None, True),
    "OS-1-detail.ome.tif": ((1101, 1101), 0.2271, True),
    "OS-2-ndpi.ome.tif": ((2202, 2202), 0.2271, True),
    DICOM: ((2220, 2967), 0.499, True),
    "cmu-1-small-region.svs": ((2220, 2967), 0.499, True),
    "prostate-region.jpeg": ((2500, 2500), None, True),
    "small_vectra.qptiff": ((1920, 1440), 0.4965, False),
    "tcga-cr-7395-01a-01-ts1.svs": ((4443, 3567), None, True),
    "test3-DAPI-2-(387).ndpi": ((3968, 4864), 0.2282, False),
}
REFUSED = {"not-a-slide.dcm": "not a whole-slide image", "small_dicom.dcm": "lacks the Image Type"}


def test_every_sample_is_found_once(data):
    assert sorted(path.name for path in find_slides([data / "slides"])) == sorted(OPENED | REFUSED)


@pytest.mark.parametrize("name", OPENED)
def test_sample_opens_with_its_facts(data, name):
    size, mpp, brightfield = OPENED[name]
    with open_slide(data / "slides" / name) as slide:
        assert (slide.name, slide.size, slide.brightfield) == (name, size, brightfield)
        assert slide.mpp == pytest.approx(mpp, abs=1e-4)
        pixels = slide.read(500, 500, 600, 600)
        assert pixels.std() > 5
        assert (np.percentile(whole(slide, downsample=16), 25) > 100) == brightfield
        if not brightfield:
            with pytest.raises(SlideError, match="fluorescence"):
                slide.require_analysable()
        elif mpp is None:
            with pytest.raises(UncalibratedError, match=name):
                slide.require_analysable()


@pytest.mark.parametrize("name", [name for name, facts in OPENED.items() if not facts[2]])
def test_fluorescence_saved_as_a_plain_picture_is_not_analysed(data, tmp_path, name):
    with open_slide(data / "slides" / name) as slide:
        Image.fromarray(slide.overview(800)[0]).save(tmp_path / "a.jpg")
    with (
        open_slide(tmp_path / "a.jpg", mpp=1) as slide,
        pytest.raises(SlideError, match="looks like a fluorescence"),
    ):
        slide.require_analysable()


@pytest.mark.parametrize("exposure", [1, 0.7])
def test_brightfield_within_black_margins_is_analysed(data, tmp_path, exposure):
    with open_slide(data / "slides" / "OS-1-detail.ome.tif") as slide:
        field = (slide.overview(300)[0] * exposure).astype(np.uint8)
    Image.fromarray(np.pad(field, ((200, 200), (200, 200), (0, 0)))).save(tmp_path / "a.jpg")
    with open_slide(tmp_path / "a.jpg", mpp=1) as slide:
        assert slide.require_analysable() == 1


@pytest.mark.parametrize("name", REFUSED)
def test_sample_is_refused_with_the_cause(data, name):
    with pytest.raises(SlideError, match=f"{name} .*{REFUSED[name]}"):
        open_slide(data / "slides" / name)


@pytest.mark.parametrize(
    "name", [name for name in OPENED if not name.endswith((".ome.tif", ".jpeg", ".qptiff"))]
)
def test_pixels_are_those_of_openslide(data, name):
    path = data / "slides" / name
    file = next(path.iterdir()) if path.is_dir() else path
    with open_slide(path) as slide, openslide.OpenSlide(file) as reference:
        corner = slide.size[0] - 300, slide.size[1] - 300
        for x, y in ((900, 700), corner):
            expected = reference.read_region((x, y), 0, (300, 300)).convert("RGB")
            assert np.array_equal(slide.read(x, y, 300, 300), expected)


def test_ome_tiff_and_its_colours(data):
    path = data / "slides" / "OS-1-detail.ome.tif"
    with open_slide(path) as slide:
        assert np.array_equal(whole(slide), tifffile.imread(path))


@pytest.mark.parametrize("factor", [2, 4, 8, 32])
def test_levels_that_a_real_file_lacks_are_means_of_level_0(data, factor):
    with open_slide(data / "slides" / "cmu-1-small-region.svs") as slide:
        expected = shrink(slide.read(768, 768, 1024, 1024), factor)
        assert error(slide.read(768, 768, 1024, 1024, downsample=factor), expected) < 1


def test_print_resolution_counts_as_unknown(data):
    with open_slide(data / "slides" / "CropBreastSlide.tiff", fallback_mpp=0.5) as slide:
        assert (slide.mpp, slide.calibration.stated) == (0.5, None)


@pytest.mark.parametrize("name", ["cmu-1-small-region.svs", DICOM])
def test_label_comes_on_request_only(data, name):
    with open_slide(data / "slides" / name) as slide:
        assert slide.has_label
        assert slide.label().shape == (463, 387, 3)
        assert slide.stored_sizes == [slide.size]


def test_dicom_opens_from_its_folder_or_any_file_as_one_slide(data):
    folder = data / "slides" / DICOM
    paths = [folder, *folder.iterdir()]
    facts = set()
    for path in paths:
        with open_slide(path) as slide:
            facts.add((slide.path, slide.identity, slide.size))
    assert len(facts) == 1
    assert find_slides(paths) == [folder]


def test_dicom_without_suffixes_among_other_slides(data, tmp_path):
    for number, file in enumerate(sorted((data / "slides" / DICOM).iterdir())):
        shutil.copyfile(file, tmp_path / f"IM{number}")
    shutil.copyfile(data / "slides" / "OS-1-detail.ome.tif", tmp_path / "other.tif")
    assert [path.name for path in find_slides([tmp_path])] == ["IM1", "other.tif"]
    with open_slide(tmp_path / "IM3") as slide, open_slide(data / "slides" / DICOM) as original:
        assert (slide.name, slide.identity) == ("IM1", original.identity)


@pytest.mark.parametrize("part", [0.001, 0.4, 0.99])
@pytest.mark.parametrize("name", [name for name in OPENED if name != DICOM])
def test_truncated_sample_is_refused(data, tmp_path, name, part):
    content = (data / "slides" / name).read_bytes()
    path = tmp_path / name
    path.write_bytes(content[: int(len(content) * part)])
    with pytest.raises(SlideError, match=r"damaged|incomplete"):
        open_slide(path)


def test_truncated_dicom_is_refused(data, tmp_path):
    largest = max((data / "slides" / DICOM).iterdir(), key=lambda path: path.stat().st_size)
    (tmp_path / "cut.dcm").write_bytes(largest.read_bytes()[:600_000])
    with pytest.raises(SlideError, match=r"cut\.dcm .*cut short"):
        open_slide(tmp_path / "cut.dcm")
