import shutil

import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from napari_splice.errors import SlideError
from napari_splice.slide import Box, find_slides, open_slide
from tests.slide import scanners
from tests.slide.samples import damage_tile, error, overwrite_tags, picture, shrink, whole

IMAGE = picture(640, 512)
SCANNED = [(1, 1), (3, 1), (1, 2), (2, 2), (3, 2)]


@pytest.fixture
def mirax(tmp_path):
    return scanners.write_mirax(tmp_path / "biopsy.mrxs", IMAGE, SCANNED)


def test_unscanned_areas_of_mirax_are_glass(mirax):
    with open_slide(mirax) as slide:
        assert (slide.format, slide.size) == ("MIRAX", (640, 512))
        assert slide.bounds == Box(128, 128, 384, 256)
        assert slide.mpp == 0.23  # Although the objective is "20×".
        pixels = whole(slide)
        assert (pixels[:128] == 255).all()
        assert (pixels[128:256, 256:384] == 255).all()
        assert error(pixels[256:384, 128:512], IMAGE[256:384, 128:512]) < 2
        assert (whole(slide, downsample=4)[:32] == 255).all()
    assert find_slides([mirax.parent]) == [mirax]


def test_mirax_without_its_folder_is_not_taken_for_its_cover_picture(mirax):
    shutil.rmtree(mirax.with_suffix(""))
    with pytest.raises(SlideError, match="its folder biopsy"):
        open_slide(mirax)


def test_mirax_data_that_vanishes_is_no_damaged_tile(mirax):
    data = mirax.with_suffix("") / "Data0000.dat"
    with open_slide(mirax) as slide:
        away = data.rename(mirax.parent / "away")
        with pytest.raises(SlideError, match="can no longer be read"):
            whole(slide)
        away.rename(data)
        assert error(slide.read(128, 256, 128, 128), IMAGE[256:384, 128:256]) < 2
        assert slide.damaged == []


def test_mirax_slides_with_one_cover_differ_by_their_data(mirax, tmp_path):
    other = scanners.write_mirax(tmp_path / "other.mrxs", IMAGE, SCANNED[1:])
    with open_slide(mirax) as first, open_slide(other) as second:
        assert first.identity != second.identity


def test_fluorescent_mirax_is_on_black(tmp_path):
    path = scanners.write_mirax(tmp_path / "a.mrxs", IMAGE, SCANNED, "SLIDE_TYPE_FLUORESCENCE")
    with open_slide(path) as slide:
        assert not slide.brightfield
        assert (whole(slide)[:128] == 0).all()


def test_leica_keeps_the_frame_of_the_whole_glass(tmp_path):
    path = scanners.write_leica(tmp_path / "a.scn", IMAGE, corner=(1000, 400), glass=(2400, 1200))
    with open_slide(path) as slide:
        assert (slide.format, slide.size, slide.mpp) == ("Leica SCN", (2400, 1200), 0.5)
        assert slide.bounds == Box(1000, 400, 640, 512)
        assert error(slide.read(*slide.bounds), IMAGE) < 2
        assert error(slide.read(*slide.bounds, downsample=4), shrink(IMAGE, 4)) < 3
        assert (slide.read(0, 0, 1000, 1200) == 255).all()


def test_what_openslide_refuses_is_refused_with_its_reason(tmp_path):
    path = scanners.write_leica(tmp_path / "a.scn", IMAGE, (0, 8), (999, 999), "fluorescence")
    with pytest.raises(SlideError, match=r"a\.scn is .* unsupported kind of Leica SCN"):
        open_slide(path)


def test_padding_of_philips_levels_does_not_stretch_them(tmp_path):
    with open_slide(scanners.write_philips(tmp_path / "a.tiff", IMAGE)) as slide:
        assert (slide.format, slide.mpp) == ("Philips TIFF", 0.25)
        assert error(whole(slide, downsample=2), shrink(IMAGE, 2)) < 2


def test_ventana(tmp_path):
    with open_slide(scanners.write_ventana(tmp_path / "a.bif", IMAGE)) as slide:
        assert (slide.format, slide.mpp) == ("Ventana BIF", 0.25)
        assert slide.label().shape == (64, 80, 3)
        assert error(whole(slide), IMAGE) < 2
        assert error(whole(slide, downsample=2), shrink(IMAGE, 2)) < 2


def test_level_with_an_inexact_factor_is_not_blurred(tmp_path):
    image = np.random.default_rng(0).integers(0, 256, (65, 1001, 3), np.uint8)
    image = image.repeat(4, 0).repeat(4, 1)[:256, :4002]
    options = {"compression": "zlib", "compressionargs": None, "subsampling": None}
    path = scanners.write_leica(tmp_path / "a.scn", image, (0, 0), (4002, 2000), **options)
    stored = tifffile.imread(path, key=1)
    with open_slide(path) as slide, openslide.OpenSlide(path) as reference:
        assert 4 < reference.level_downsamples[1] < 4.01
        nominal = np.asarray(reference.read_region((3584, 0), 1, (100, 60)).convert("RGB"))
        ours = slide.read(3584, 0, 400, 240, downsample=4)
    assert error(ours, stored[:60, 896:996]) < error(nominal, stored[:60, 896:996]) / 3


def test_one_damaged_tile_does_not_spoil_the_handle(tmp_path):
    path = scanners.write_philips(tmp_path / "a.tiff", IMAGE)
    damage_tile(path, 6)
    with open_slide(path) as slide:
        pixels = whole(slide)
        assert slide.damaged == [Box(128, 128, 128, 128)]
        assert error(pixels[256:], IMAGE[256:]) < 2
        assert error(pixels[:, 256:], IMAGE[:, 256:]) < 2


@pytest.mark.parametrize(
    ("facts", "mpp", "origin"),
    [
        ("AppMag = 20|MPP = 0.2300", 0.23, "file"),
        ("AppMag = 20|MPP = 0,2300", 0.23, "file"),
        ("AppMag = 40", 0.25, "objective"),
        ("AppMag = 20|MPP = 0", 0.5, "objective"),
        ("AppMag = 20|MPP = nan", 0.5, "objective"),
        ("Filename = a", None, "none"),
    ],
)
def test_objective_power_counts_only_without_a_pixel_size(tmp_path, facts, mpp, origin):
    with open_slide(scanners.write_aperio(tmp_path / "a.svs", IMAGE, facts)) as slide:
        assert (slide.mpp, slide.calibration.origin) == (mpp, origin)


def test_overview_comes_from_the_pyramid_not_the_thumbnail(tmp_path):
    with open_slide(scanners.write_aperio(tmp_path / "a.svs", IMAGE)) as slide:
        overview, downsample = slide.overview(80)
        assert downsample == 8
        assert error(overview, shrink(IMAGE, 8)) < 2
        assert not slide.has_label
        with pytest.raises(SlideError, match="no picture of its label"):
            slide.label()


def test_tile_left_out_of_an_aperio_reduction_is_redrawn(tmp_path):
    path = scanners.write_aperio(tmp_path / "a.svs", IMAGE)
    overwrite_tags(path, page=2, TileByteCounts=0)
    with open_slide(path) as slide:
        assert error(whole(slide, downsample=4), shrink(IMAGE, 4)) < 4


def test_aperio_jpeg_2000_in_ycbcr(tmp_path):
    image = IMAGE[:256, :256]
    samples = np.asarray(Image.fromarray(image).convert("YCbCr"))
    tile = bytes(imagecodecs.jpeg2k_encode(samples, codecformat="j2k", mct=False))
    tifffile.imwrite(
        tmp_path / "a.svs",
        iter([tile]),
        shape=image.shape,
        dtype=np.uint8,
        tile=(256, 256),
        compression=tifffile.COMPRESSION.APERIO_JP2000_YCBC,
        photometric="rgb",
        description="Aperio Image Library v12\n|MPP = 0.25",
        metadata=None,
    )
    with open_slide(tmp_path / "a.svs") as slide:
        assert (slide.format, slide.mpp) == ("Aperio SVS", 0.25)
        assert error(whole(slide), image) < 2
