"""A case that release 0.1.0 indexed as it is stored, and that is now read upright."""

import pytest
import tifffile

from napari_splice.archive.store.inputs import succeed
from napari_splice.patching import save_region
from napari_splice.slide import open_slide
from tests.archive.slides import sql, tissue

REGION = [[(0, 0), (256, 0), (256, 900), (0, 900)]]


@pytest.fixture
def turned(archive, tmp_path, fresh_home):
    path, upright = tmp_path / "turned.tif", (274, "H", 1, 6)
    tifffile.imwrite(path, tissue("pink", 40, (2048, 256)), extratags=[upright])
    with open_slide(path, mpp=0.5) as slide:
        save_region(slide, REGION)
        archive.add_slide(slide, {"patient": "skin-0"})
        with archive._database.writing() as connection:
            succeed(connection, 25, slide.former_identity)
    for table in ("outlines", "overviews"):
        sql(archive.path, f"DELETE FROM {table} WHERE case_id = 25")
    return path.rename(tmp_path / "moved.tif")


def test_it_is_left_out_of_its_own_search_with_its_patient(archive, turned):
    with open_slide(turned, mpp=0.5) as slide:
        result = archive.search(slide, top=30)
    assert (result.patient, len(result.matches)) == ("skin-0", 22)


def test_it_is_found_after_a_move(archive, turned):
    assert [case.path for case in archive.relink(turned).relinked] == [turned]


def test_added_again_it_keeps_its_case_and_its_authors_region(archive, turned):
    report = archive.add(turned)
    assert not any("Correct its tissue again" in problem for problem in report.problems)
    (case,) = archive.cases_named(["moved"])
    assert (report.added, case.id, case.patient, case.mpp) == ([turned], 25, "skin-0", 0.5)
    assert all(patch.box.y < 900 for patch in archive.patches(case))
