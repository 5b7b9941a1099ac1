import numpy as np
import pytest

from napari_splice.embedding import make_recipe
from napari_splice.patching import save_mask, save_region
from napari_splice.slide import open_slide
from tests.archive.slides import write_two_stains
from tests.archive.test_rescans import RIGHT_FIELD, state, work_as  # noqa: F401


@pytest.mark.parametrize("painted", [False, True])
def test_a_colleagues_region_is_cleared_for_both_and_their_mask_stays(
    empty, request, tmp_path, encoder, painted
):
    become = request.getfixturevalue("work_as")
    path = write_two_stains(tmp_path / "a.png", seed=45)
    with open_slide(path, mpp=0.5) as slide:
        for user in ("ben", "anna"):
            become(user)
            make_recipe(encoder)
        save_region(slide, RIGHT_FIELD)
        if painted:
            save_mask(slide, np.ones((slide.size[1] // 16, slide.size[0] // 16)), 16)
        empty.add(path, mpp=0.5)
        assert state(empty)[1] == [2048]

        become("ben")
        assert empty.clear_region(slide).added == [path]
        for user in ("ben", "anna"):
            become(user)
            assert empty.add(path).added == [] and min(state(empty)[1]) < 2048
            left = empty.corrections_of(slide)
            assert not left.region and (left.mask is not None) == painted
