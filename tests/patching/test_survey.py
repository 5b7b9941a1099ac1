import cv2
import numpy as np
import pytest
from PIL import Image

from napari_splice.errors import NoTissueError, SettingError, SlideError, UncalibratedError
from napari_splice.patching import PAPER_SETTINGS, CollageSettings, select, survey
from napari_splice.progress import Cancelled
from napari_splice.slide import Box, open_slide
from tests.patching.scenes import PENS
from tests.patching.slides import FIELD, MPP, PURPLE, drawn, opened, two_pieces
from tests.slide.samples import damage_tile, write_pyramid


def cells(folder, image):
    with opened(folder, image) as slide:
        return [tuple(cell) for cell in survey(slide).lattice.cells.tolist()]


@pytest.fixture(scope="module")
def lattice(tmp_path_factory):
    with opened(tmp_path_factory.mktemp("two"), two_pieces()) as slide:
        return survey(slide).lattice


def test_fields_tile_the_tissue_in_row_order(lattice):
    pink = [[row, column] for row in (1, 2, 3) for column in (1, 2, 3, 4)]
    assert lattice.cells.tolist() == sorted([*pink, [2, 6], [2, 7], [3, 6], [3, 7]])
    assert (lattice.size, lattice.shape, lattice.boxes[0]) == (FIELD, (5, 9), (128, 128, 128, 128))


def test_descriptors_are_those_of_the_field_at_32_pixels(lattice):
    field = np.asarray(Image.fromarray(two_pieces()[256:384, 768:896]).reduce(4)).reshape(-1, 3)
    index = lattice.cells.tolist().index([2, 6])
    fractions = [np.bincount(channel // 16, minlength=16) / 1024 for channel in field.T]
    assert lattice.descriptors["histogram"][index] == pytest.approx(
        np.concatenate([*fractions, field.std(axis=0) / 255])
    )
    assert lattice.descriptors["moments"][index] == pytest.approx([*field.mean(0), *field.std(0)])


def test_coverage_tells_tiles_of_tissue_from_glass(lattice):
    tiles = [Box(200, 200, 32, 32), Box(0, 0, 32, 32), Box(64, 200, 128, 32)]
    assert lattice.tissue.coverage(tiles) == pytest.approx([1, 0, 0.5], abs=0.07)


@pytest.mark.parametrize("method", ["splice", "mosaic", "lattice"])
@pytest.mark.parametrize("descriptor", ["tissue", "histogram", "moments"])
def test_shares_say_how_much_of_each_tissue_there_is(lattice, method, descriptor):
    collage = select(lattice, CollageSettings(method, descriptor=descriptor))
    purple = np.array([box.x >= 768 for box in collage.boxes])
    assert collage.shares[purple].sum() == pytest.approx(0.25)
    assert collage.passes[collage.fields].tolist() == list(range(len(collage.fields)))


def test_glass_changes_neither_the_descriptor_nor_the_patches(tmp_path):
    """Half-empty fields lie above a slab of the same pink, and a purple focus in its last row."""
    image = drawn((768, 768), (128, 72, 512, 568), (512, 512, 128, 128, PURPLE))
    with opened(tmp_path, image) as slide:
        lattice = survey(slide).lattice
    assert lattice.filled == pytest.approx([56 / 128] * 4 + [1] * 16, abs=0.02)
    edge, middle, *_, focus = lattice.descriptors["tissue"][[0, 5, -1]]
    assert np.linalg.norm(edge - middle) < np.linalg.norm(focus - middle) / 10
    assert select(lattice, PAPER_SETTINGS).fields[0] == 0
    fields = select(lattice).fields
    assert fields[:-1].min() >= 4  # Only a last, added patch may be partly filled.
    assert 19 in fields


def test_any_descriptors_can_choose_the_patches(lattice):
    vectors = np.eye(300, dtype=np.float16)[[0] * 15 + [1]]
    collage = select(lattice, descriptors=vectors)
    assert (collage.fields[1], collage.shares.tolist()) == (15, [15 / 16, 1 / 16])
    with pytest.raises(SettingError, match="16 fields"):
        select(lattice, descriptors=vectors[1:])


def test_a_field_needs_a_quarter_of_tissue(tmp_path):
    assert cells(tmp_path, drawn((640, 384), (112, 128, 192, 128))) == [(1, 1), (1, 2)]


def test_each_small_fragment_keeps_its_best_field(tmp_path):
    image = drawn((1024, 640), (0, 0, 256, 256), (488, 96, 72, 56), (832, 488, 56, 64))
    assert cells(tmp_path, image) == [(0, 0), (0, 1), (0, 4), (1, 0), (1, 1), (4, 6)]


def test_a_tiny_biopsy_is_a_patch(tmp_path):
    assert cells(tmp_path, drawn((1024, 1024), (304, 560, 40, 40))) == [(4, 2)]


@pytest.mark.parametrize(
    ("size", "boxes"),
    [
        ((90, 60), [(0, 0, 90, 60)]),
        ((1, 1), [(0, 0, 1, 1)]),
        ((129, 150), [(0, 0, 128, 128)]),
        ((200, 140), [(0, 0, 128, 128), (128, 0, 72, 128)]),
        ((260, 20), [(0, 0, 128, 20), (128, 0, 128, 20)]),
    ],
)
def test_edge_fields_are_clipped_and_never_slivers(tmp_path, size, boxes):
    with opened(tmp_path, drawn(size, (0, 0, *size))) as slide:
        assert survey(slide).lattice.boxes == boxes


def test_a_field_that_is_part_pen_is_left_out(tmp_path):
    image = drawn((768, 1024), (0, 0, 768, 1024))
    cv2.line(image, (370, 0), (370, 1024), PENS["green"], 90)
    assert {column for _, column in cells(tmp_path, image)} == {0, 1, 4, 5}


def test_black_unscanned_areas_cost_no_field(tmp_path):
    image = drawn((1280, 896), (128, 256, 1024, 192), (128, 576, 1024, 192))
    expected = cells(tmp_path, image)
    image[:240], image[468:556], image[784:] = 0, 0, 0
    with opened(tmp_path, image) as slide:
        found = survey(slide)
    assert [tuple(cell) for cell in found.lattice.cells.tolist()] == expected
    assert not found.tissue.spoiled.any()


def test_damaged_tiles_are_dropped(tmp_path):
    path = write_pyramid(tmp_path / "a.tif", drawn((512, 512), (0, 0, 512, 512)), factors=(1,))
    damage_tile(path, 5)
    with open_slide(path, MPP) as slide:
        found = survey(slide)
    assert len(found.lattice.boxes) == 15
    assert Box(128, 128, 128, 128) not in found.lattice.boxes
    assert found.tissue.dropped[24, 24]


def test_a_slide_without_tissue_is_refused_by_name(tmp_path):
    with pytest.raises(NoTissueError, match=r"No tissue was found on slide\.png"):
        cells(tmp_path, drawn((640, 640)))


@pytest.mark.parametrize(("mpp", "error"), [(None, UncalibratedError), (100, SlideError)])
def test_a_missing_or_absurd_scale_is_refused(tmp_path, mpp, error):
    with opened(tmp_path, drawn((2400, 2400)), mpp) as slide, pytest.raises(error, match="µm/px"):
        survey(slide)


def test_a_survey_is_kept_until_its_conditions_change(tmp_path, fresh_home):
    with opened(tmp_path, two_pieces()) as slide:
        first = survey(slide)
        assert survey(slide, CollageSettings(percentile=10)) is first
        slide.calibrate(2 * MPP)
        assert survey(slide).lattice.size == FIELD / 2


def test_reading_reports_progress_and_can_be_cancelled(tmp_path):
    def stop_halfway(stage, done, total):
        if 0 < done < total - 1:
            raise Cancelled

    with opened(tmp_path, drawn((128, 9000))) as slide, pytest.raises(Cancelled):
        survey(slide, progress=stop_halfway)


@pytest.mark.parametrize(
    "setting",
    [
        {"method": "best"},
        {"order": "best"},
        {"percentile": 0},
        {"percentile": np.nan},
        {"field_um": 5},
    ],
)
def test_settings_are_checked(setting):
    with pytest.raises(SettingError):
        CollageSettings(**setting)


@pytest.mark.parametrize("pattern", ["breakhis/*.jpg", "lung/*.jpeg"])
def test_every_field_of_the_labelled_sets_is_one_patch(data, pattern):
    paths = list(data.glob(pattern))
    assert len(paths) > 200
    for path in paths:
        with open_slide(path, 0.5) as slide:
            found = survey(slide)
        assert found.lattice.boxes == [slide.bounds], path
        assert found.tissue.mask.mean() > 0.5, path


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("cmu-1-small-region.svs", 0.25, 0.45),
        ("tcga-cr-7395-01a-01-ts1.svs", 0.6, 0.8),
        ("CropBreastSlide.tiff", 0.95, 1),
        ("OS-1-detail.ome.tif", 0.95, 1),
        ("OS-2-ndpi.ome.tif", 0.85, 1),
        ("prostate-region.jpeg", 0.75, 1),
    ],
)
def test_real_slides_have_their_tissue_and_no_pen(data, name, least, most):
    with open_slide(data / "slides" / name, fallback_mpp=0.5) as slide:
        tissue = survey(slide).tissue
    assert least <= tissue.mask.mean() <= most
    assert not tissue.spoiled.any()
