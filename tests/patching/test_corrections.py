import shutil
from contextlib import suppress

import cv2
import numpy as np
import pytest

from napari_splice.errors import AnnotationError, NoTissueError
from napari_splice.patching import (
    CollageSettings,
    Corrections,
    clear_corrections,
    corrections_digest,
    save_mask,
    save_region,
    survey,
)
from napari_splice.slide import open_slide
from tests.patching.scenes import PENS
from tests.patching.slides import MPP, drawn, opened, rectangle, two_pieces
from tests.slide.samples import write_pyramid

PURPLE_PIECE = [rectangle(700, 200, 400, 400)]


@pytest.fixture
def slide(tmp_path, fresh_home):
    with opened(tmp_path, two_pieces()) as slide:
        yield slide


def cells(slide, **options):
    return survey(slide, **options).lattice.cells.tolist()


def test_a_painted_mask_replaces_detection_and_follows_a_renamed_file(slide, tmp_path):
    mask = np.zeros((10, 18), bool)
    mask[:2, 2:4] = True
    save_mask(slide, mask, 64)
    with open_slide(shutil.copy(slide.path, tmp_path / "renamed.png"), MPP) as copy:
        assert cells(copy) == [[0, 1]]
        assert cells(copy, settings=CollageSettings(field_um=256)) == np.argwhere(mask).tolist()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "renamed.png", "slide.png"]


def test_a_region_restricts_the_lattice_and_can_be_lifted(slide):
    save_region(slide, PURPLE_PIECE)
    found = survey(slide)
    assert found.lattice.cells.tolist() == [[2, 6], [2, 7], [3, 6], [3, 7]]
    assert found.tissue.region[0].tolist() == [list(corner) for corner in PURPLE_PIECE[0]]
    # Saving the mask as it is shown must not lose the tissue outside the region.
    save_mask(slide, found.tissue.mask, found.tissue.downsample)
    assert len(cells(slide)) == 4
    save_region(slide, [])
    assert len(cells(slide)) == 16


def test_within_restricts_once(slide):
    assert len(cells(slide, within=PURPLE_PIECE)) == 4
    assert len(cells(slide)) == 16


def test_a_region_far_smaller_than_a_field_keeps_its_field(slide):
    assert cells(slide, within=[rectangle(297, 297, 12, 12)]) == [[2, 2]]


def test_the_digest_follows_the_content(slide):
    digests = [corrections_digest(slide)]
    for change in (
        lambda: save_region(slide, PURPLE_PIECE),
        lambda: save_mask(slide, np.ones((10, 18)), 64),
        lambda: save_region(slide, [rectangle(0, 0, 300, 300)]),
        lambda: save_region(slide, PURPLE_PIECE),
        lambda: clear_corrections(slide),
    ):
        change()
        tissue = survey(slide).tissue
        assert (tissue.digest, tissue.corrected) == (corrections_digest(slide), bool(tissue.digest))
        digests.append(tissue.digest)
    assert [digests.index(digest) for digest in digests] == [0, 1, 2, 3, 2, 0]


def test_painting_over_pen_makes_it_tissue(tmp_path, fresh_home):
    image = drawn((640, 1024), (256, 256, 128, 128))
    cv2.line(image, (390, 0), (390, 1024), PENS["green"], 90)
    with opened(tmp_path, image) as slide:
        with pytest.raises(NoTissueError, match="beside pen"):
            survey(slide)
        mask = np.zeros((8, 5), bool)
        mask[2, 2] = True
        save_mask(slide, mask, 128)
        assert cells(slide) == [[2, 2]]


def test_corrections_that_leave_nothing_are_named_as_the_cause(slide):
    with pytest.raises(NoTissueError, match="region"):
        survey(slide, within=[rectangle(0, 0, 60, 60)])
    save_mask(slide, np.zeros((10, 18)), 64)
    with pytest.raises(NoTissueError, match="painted"):
        survey(slide)


def test_malformed_corrections_are_not_stored(slide):
    with pytest.raises(AnnotationError, match="extent"):
        save_mask(slide, np.ones((18, 10)), 64)
    with pytest.raises(AnnotationError, match="corners"):
        save_region(slide, [[(0, 0), (5, 5)]])
    assert corrections_digest(slide) == ""


@pytest.mark.parametrize("cause", ["newer", "cannot be read"])
def test_a_newer_or_damaged_file_is_refused_and_left_alone(slide, fresh_home, cause):
    save_region(slide, PURPLE_PIECE)
    (path,) = fresh_home.rglob("*.npz")
    if cause == "newer":
        np.savez(path, version=2)
    else:
        path.write_bytes(path.read_bytes()[:100])
    before = path.read_bytes()
    for action in (survey, lambda slide: save_region(slide, [])):
        with pytest.raises(AnnotationError, match=cause):
            action(slide)
    assert path.read_bytes() == before


def test_corrections_travel_as_bytes_and_apply_without_being_stored(tmp_path, fresh_home):
    region = (np.array(rectangle(700, 200, 400, 400), float),)
    original = Corrections(np.ones((80, 144), bool), 8.0, region)
    copy = Corrections.from_bytes(original.to_bytes())
    with opened(tmp_path, two_pieces()) as slide:
        found = survey(slide, corrections=copy)
        assert found.tissue.digest == original.digest
        assert min(box.x for box in found.lattice.boxes) == 640
        assert not survey(slide).tissue.corrected


def test_damaged_bytes_are_refused_or_harmless():
    original = Corrections(np.eye(9, dtype=bool), 8.0, (np.eye(3, 2),))
    data = original.to_bytes()
    for place in range(0, len(data), 3):
        flipped = data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :]
        for damaged in (data[:place], flipped):
            with suppress(AnnotationError):
                assert Corrections.from_bytes(damaged).digest == original.digest


def store_as_the_first_release_did(home, slide, corrections):
    path = home / "data" / "tissue" / f"{slide.former_identity}.npz"
    path.parent.mkdir(parents=True)
    path.write_bytes(corrections.to_bytes())


def test_corrections_from_before_a_slide_was_turned_upright_turn_with_it(tmp_path, fresh_home):
    path = write_pyramid(tmp_path / "a.tif", two_pieces(), extratags=[(274, "H", 1, 6, False)])
    painted = np.zeros((5, 9), bool)
    painted[2, 6:8] = painted[1, 1] = True
    with open_slide(path, MPP) as slide:
        former = Corrections(painted, 128, (np.array(PURPLE_PIECE[0], float),))
        store_as_the_first_release_did(fresh_home, slide, former)
        assert cells(slide) == [[6, 2], [7, 2]]
        save_region(slide, [])
        assert cells(slide) == [[1, 3], [6, 2], [7, 2]]
        clear_corrections(slide)
        assert len(cells(slide)) == 16


def test_a_mask_painted_on_the_largest_region_hides_no_other(data, fresh_home):
    with open_slide(data / "odd-files" / "two-regions.ome.tif") as slide:
        largest, other = slide.regions
        erased = np.zeros((largest.height // 16, largest.width // 16), bool)
        store_as_the_first_release_did(fresh_home, slide, Corrections(erased, 16))
        on_largest, on_other = survey(slide).tissue.coverage([largest, other])
    assert on_largest < 0.05
    assert on_other > 0.5
