import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from napari_splice.archive import Query
from napari_splice.errors import ArchiveError, SettingError, SlideError, UncalibratedError
from napari_splice.patching import clear_corrections, save_region
from napari_splice.progress import Cancelled
from napari_splice.slide import Box, open_slide
from tests.archive.slides import sql, write_image, write_table, write_two_stains


def names(matches):
    return [match.case.name for match in matches]


def refuse_work(stage, done, total):
    raise Cancelled(stage)


@pytest.fixture
def new_slide(tmp_path):
    with open_slide(write_image(tmp_path / "new.png", "pink", 99), mpp=0.5) as slide:
        yield slide


def test_an_indexed_slide_is_answered_from_the_archive_without_its_patient(archive, collection):
    result = archive.search(collection / "pink0.png", top=30, progress=refuse_work)
    assert len(result.matches) == 22
    assert not {"pink0.png", "pink1.png"} & set(names(result.matches))
    assert [m.distance for m in result.matches] == sorted(m.distance for m in result.matches)
    assert (result.patient, result.complete) == ("skin-0", True)
    assert result.differential == [("pink tumour", 1, 5, 5)]
    assert result.notes == ["This slide itself is left out, with 1 other slide of patient skin-0."]


def test_a_renamed_copy_and_a_case_give_the_same_matches(archive, collection, tmp_path):
    copy = shutil.copy(collection / "purple3.png", tmp_path / "unknown.png")
    (case,) = archive.cases_named(["purple3"])
    assert names(archive.search(copy).matches) == names(archive.search(case).matches)
    assert "purple3.png" not in names(archive.search(copy, top=30).matches)


def test_a_new_slide_warns_of_its_patient_until_named(archive, new_slide):
    result = archive.search(new_slide, top=30)
    assert len(result.matches) == 24
    assert result.notes == ["The patient is not named, so their own slides may appear."]
    named = archive.search(new_slide, patient=" SKIN- 2", top=30, progress=refuse_work)
    assert set(names(result.matches)) - set(names(named.matches)) == {"pink4.png", "pink5.png"}
    assert "no slide of patient typo" in archive.search(new_slide, patient="typo").notes[0]


def test_a_filter_finds_the_other_slides_of_the_slides_own_patient(archive, collection):
    result = archive.search(collection / "pink0.png", where={"Patient": "skin-0"})
    assert [match.case.patient for match in result.matches] == ["skin-0"]
    assert result.matches[0].case.name != "pink0.png"
    assert (result.vote, result.notes[0]) == (None, "This slide itself is left out.")


def test_naming_another_patient_still_leaves_out_the_slides_own(archive, collection):
    result = archive.search(collection / "pink0.png", patient="skin-1", top=30)
    assert {match.case.patient for match in result.matches}.isdisjoint({"skin-0", "skin-1"})


def test_barcode_ranking_is_the_papers(archive, new_slide):
    result = archive.search(new_slide, ranking="barcode", top=24)
    stored = dict(sql(archive.path, "SELECT case_id, barcodes FROM collages"))
    for match in result.matches:
        bits = result.patches[0].barcode ^ np.frombuffer(stored[match.case.id], np.uint8)
        assert match.distance == np.unpackbits(bits).sum()
    assert [match.votes for match in result.matches] == [True] * 5 + [False] * 19


def test_a_patient_has_one_vote_and_voters_beyond_the_top_are_given(archive, new_slide):
    result = archive.search(new_slide, top=2)
    assert len(result.matches) == 2
    assert len({match.case.patient for match in result.voters}) == len(result.voters) > 2
    assert set(names(result.matches + result.further_voters)) >= set(names(result.voters))


def test_unlabelled_slides_show_but_do_not_vote(archive, new_slide):
    nearest = archive.search(new_slide).matches[0].case
    archive.set_value(nearest.id, "diagnosis", "")
    first = archive.search(new_slide).matches[0]
    assert (first.case.id, first.case.diagnosis, first.votes) == (nearest.id, None, False)


def test_filters_take_any_column_however_spelt(archive, new_slide):
    result = archive.search(new_slide, where={"Organ": "SKIN", "grade": "g 1"}, top=30)
    assert set(names(result.matches)) == {"pink1.png", "pink4.png", "pink7.png", "pink10.png"}
    assert "site “SKIN” and grade “g 1” were searched (4 slides)" in result.notes[1]
    nothing = archive.search(new_slide, where={"site": "liver"})
    assert (nothing.matches, nothing.vote) == ([], None)
    with pytest.raises(ArchiveError, match=r"no column “stage”.*grade"):
        archive.search(new_slide, where={"stage": "2"}, progress=refuse_work)


def test_matches_grow_patch_by_patch_and_only_the_last_votes(archive, tmp_path):
    with open_slide(write_two_stains(tmp_path / "two.png"), mpp=0.5) as slide:
        *early, last = archive.search_progressively(slide)
    assert [len(result.patches) for result in early] == list(range(1, len(last.patches)))
    assert early
    for result in early:
        assert (result.complete, result.vote, len(result.matches)) == (False, None, 10)
        assert result.verdict.startswith("No vote yet")
    assert last.complete
    assert len(last.matches[0].pairs) == len(last.patches)


def test_a_region_finds_its_place_in_a_larger_slide(archive, tmp_path):
    archive.add(write_two_stains(tmp_path / "two.png"), mpp=0.5)
    with open_slide(tmp_path / "two.png", mpp=0.5) as slide:
        cut = tmp_path / "cut.png"
        Image.fromarray(slide.read(512, 0, 256, 256)).save(cut)
    with open_slide(cut, mpp=0.5) as slide:
        result = archive.search(slide, region=Box(0, 0, 256, 256), top=30)
    assert len(set(names(result.matches))) == len(result.matches) == 25
    best = result.matches[0]
    assert (best.case.name, best.pairs[0].match_box) == ("two.png", Box(512, 0, 256, 256))
    assert best.pairs[0].patch_box == Box(0, 0, 1024, 256)
    assert "Only the collage patches" in result.notes[-1]


def test_polygons_search_with_only_their_tissue(archive, tmp_path):
    def outline(left, right):
        return [np.array([(left, 0), (right, 0), (right, 256), (left, 256)])]

    with open_slide(write_two_stains(tmp_path / "two.png"), mpp=0.5) as slide:
        area = archive.search(slide, region=outline(1100, 3072))
        spot = archive.search(slide, region=outline(100, 400))
    assert [patch.box for patch in area.patches] == [Box(1100, 0, 1972, 256)]
    assert area.matches[0].case.diagnosis == "purple tumour"
    assert [patch.box for patch in spot.patches] == [Box(100, 0, 300, 256)]
    assert spot.matches[0].case.diagnosis == "pink tumour"


def test_a_corrected_slide_is_not_searched_by_its_stale_patches(archive, tmp_path):
    path = write_two_stains(tmp_path / "two.png", seed=5)
    archive.add(path, mpp=0.5)
    with open_slide(path, mpp=0.5) as slide:
        assert max(patch.box.x for patch in archive.search(slide).patches) >= 1024
        save_region(slide, [[(0, 0), (1000, 0), (1000, 256), (0, 256)]])
        result = archive.search(slide)
        clear_corrections(slide)
    assert [patch.box.x for patch in result.patches] == [0]
    assert result.matches[0].case.diagnosis == "pink tumour"
    assert "index the slide again" in result.notes[-1]
    assert "Only the region drawn" in result.notes[-2]
    assert result.collage_region[0].max(axis=0).tolist() == [1000, 256]
    with open_slide(path, mpp=1.0) as slide:
        assert {patch.box.width for patch in archive.search(slide).patches} == {512}


def test_a_moved_slide_keeps_its_thumbnails_and_is_relinked(archive, new_slide, tmp_path):
    path = write_image(tmp_path / "old" / "gone.png", "brown", 1)
    archive.add(path, labels=write_table(tmp_path / "t.csv", "slide,site", "gone,gut"), mpp=0.5)
    with open_slide(path) as slide:
        colour = slide.read(0, 0, 256, 256).mean(axis=(0, 1))
    moved = path.parent.rename(tmp_path / "new").joinpath("gone.png").rename(tmp_path / "new/b.png")
    (match,) = archive.search(new_slide, where={"site": "gut"}).matches
    assert match.pairs[0].match_thumbnail.mean(axis=(0, 1)) == pytest.approx(colour, abs=3)
    with pytest.raises(SlideError, match="Find moved slides"):
        archive.open_case(match.case)

    write_image(path, "pink", 50)  # Another slide takes its place.
    with pytest.raises(SlideError, match="no longer the slide"):
        archive.open_case(match.case)
    report = archive.relink([tmp_path / "old", tmp_path / "new"])
    assert ([case.path for case in report.relinked], report.missing) == ([moved], [])
    with archive.open_case(match.case) as slide:
        assert (slide.name, slide.mpp) == ("b.png", 0.5)


def test_threads_search_while_labels_change(archive, collection):
    def work(number):
        archive.set_value(1, "grade", f"G{number}")
        return names(archive.search(collection / "purple0.png").matches)

    with ThreadPoolExecutor(4) as pool:
        assert len(set(map(tuple, pool.map(work, range(8))))) == 1


def test_bad_queries_are_refused_in_words(archive, empty, new_slide):
    with pytest.raises(ArchiveError, match="is empty"):
        empty.search(new_slide)
    with pytest.raises(UncalibratedError):
        archive.search(new_slide.path)
    with pytest.raises(SettingError, match="refined or barcode"):
        archive.search(new_slide, ranking="best")
    with pytest.raises(SettingError, match="1 to 1000"):
        archive.search(new_slide, top=0)


def test_a_slide_indexed_during_its_search_is_left_out_with_its_patient(archive, tmp_path):
    path = write_two_stains(tmp_path / "two.png")
    table = write_table(tmp_path / "t.csv", "slide,diagnosis,patient", "two,own,skin-0")
    with open_slide(path, mpp=0.5) as slide:
        results = archive.search_progressively(slide, top=30)
        next(results)
        archive.add(path, labels=table, mpp=0.5)
        *_, last = results
    assert (last.patient, len(last.matches)) == ("skin-0", 22)


def test_a_patient_number_that_lost_its_zeros_is_left_out_too(archive, new_slide):
    for case, patient in zip(archive.cases(), ("417", "00417", "4170"), strict=False):
        archive.set_value(case.id, "patient", patient)
    result = archive.search(new_slide, patient="0417", top=30)
    assert result.notes == ["The search leaves out 2 slides of patient 0417."]


def test_a_query_is_one_value_which_keywords_amend(archive, new_slide):
    query = Query(patient=" ", where={"site": "skin"}, top=3)
    assert query == Query(where={"site": "skin"}, top=3)
    assert len(archive.search(new_slide, query).matches) == 3
    assert len(archive.search(new_slide, query, top=30).matches) == 12
