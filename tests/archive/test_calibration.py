"""A slide has one µm/px, however it reaches an archive."""

import numpy as np
import pytest
import tifffile

from napari_splice.slide import Box, open_slide
from napari_splice.slide.calibration import Archived, decide, from_file
from tests.archive.slides import tissue, write_image, write_table


@pytest.fixture
def corrected(archive, tmp_path):
    """A slide whose file says 0.5 µm/px, and whose case table says 0.25."""
    path = tmp_path / "both.tif"
    pixels = np.hstack([tissue(stain, 71, (1024, 1024)) for stain in ("pink", "purple")])
    tifffile.imwrite(path, pixels, resolution=(2e4, 2e4), resolutionunit="CENTIMETER")
    archive.add(path, labels=write_table(tmp_path / "t.csv", "slide,mpp", "both,0.25"))
    return path


@pytest.mark.parametrize("by_archive", [True, False])
def test_a_heat_map_has_tiles_of_its_querys_size(archive, corrected, by_archive):
    with (archive.open_slide if by_archive else open_slide)(corrected) as slide:
        result = archive.search(slide, region=Box(256, 256, 0, 0))
        *_, heat = archive.like_tissue(slide, result)
        assert slide.mpp == (0.25 if by_archive else 0.5)
    assert heat.cell == result.patches[0].box.width == 256 * archive.recipe.mpp / 0.25
    left, right = np.split(heat.similarity, 2, axis=1)
    assert left.min() > right.max()


def test_a_query_and_its_own_case_are_shown_to_one_scale(archive, corrected):
    with open_slide(corrected) as slide, archive.open_case(archive.case_of(slide)) as match:
        slide.calibration = archive.calibration_of(slide)
        assert (slide.mpp, match.mpp, slide.calibration.stated) == (0.25, 0.25, 0.5)
        assert slide.calibration_under(None).mpp == 0.5


def test_a_batch_value_does_not_change_an_indexed_slide(empty, tmp_path):
    empty.add(write_image(tmp_path / "in" / "a.png", "pink", 1), mpp=0.5)
    empty.add(write_image(tmp_path / "in" / "b.png", "pink", 2).parent, mpp=0.25)
    assert [case.mpp for case in empty.cases()] == [0.5, 0.25]


@pytest.mark.parametrize(
    ("stated", "given", "remembered", "archived", "mpp", "origin"),
    [
        (1, 2, 3, Archived(4, 5), 2, "given"),
        (1, None, 3, Archived(4, 5), 3, "remembered"),
        (1, None, 3, Archived(3, 3, 3), 3, "remembered"),
        (1, None, 3, Archived(3, 5, 3), 5, "corrected"),
        (1, None, None, Archived(4, 5), 5, "corrected"),
        (1, None, None, Archived(4), 1, "file"),
        (0, None, None, Archived(4), 4, "indexed"),
        (0, None, None, Archived(), 6, "fallback"),
    ],
)
def test_the_order_of_precedence(stated, given, remembered, archived, mpp, origin):
    decided = decide(from_file((stated, stated), None), given, remembered, archived, 6)
    assert (decided.mpp, decided.origin) == (mpp, origin)
