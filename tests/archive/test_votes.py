import re

import pytest
from PIL import Image

from napari_splice.archive.queries import snapshot
from napari_splice.evaluation import evaluate, write_search_report
from napari_splice.slide import Box, open_slide
from tests.archive.slides import sql, write_image
from tests.archive.voting import voting_archive, voting_collection  # noqa: F401


@pytest.fixture
def lab(request):
    return request.getfixturevalue("voting_archive")


@pytest.fixture
def new_slide(tmp_path):
    with open_slide(write_image(tmp_path / "new.png", "pink", 99), mpp=0.5) as slide:
        yield slide


@pytest.mark.parametrize("region", [None, Box(0, 0, 256, 256)])
def test_a_vote_says_how_often_such_evidence_was_right(lab, new_slide, region):
    result = lab.search(new_slide, region=region)
    right, searches = result.record
    assert (result.vote, right) == ("pink tumour", searches)
    assert result.differential == [("pink tumour", 1, len(result.voters), 30)]
    assert re.match(rf"Vote for pink tumour, .* right in {right} of {searches} ", result.verdict)
    assert not any(match.far for match in result.voters)


def test_any_column_is_voted_on_by_its_own_record(lab, new_slide):
    by_site = lab.search(new_slide, column="Organ")
    assert (by_site.column, by_site.vote) == ("site", "skin")
    by_grade = lab.search(new_slide, column="grade")
    assert by_grade.vote is None
    assert by_grade.verdict.startswith("No vote")
    assert sum(candidate.share for candidate in by_grade.differential) == pytest.approx(1)
    assert "none of these cases has a value" in lab.search(new_slide, column="lab").verdict


def test_corrections_change_the_record_at_once(lab, new_slide):
    assert lab.search(new_slide).vote
    for case in lab.cases({"site": "skin"})[::2]:
        lab.set_value(case.id, "diagnosis", "naevus")
    assert lab.search(new_slide).vote is None


def test_a_chosen_diagnosis_is_not_voted_for(lab, new_slide):
    result = lab.search(new_slide, where={"dx": "pink tumour"})
    assert result.verdict == "No vote: all the cases searched have the same diagnosis."


@pytest.mark.parametrize("ranking", ["refined", "barcode"])
def test_tissue_unlike_anything_gets_no_vote(lab, tmp_path, ranking):
    with open_slide(write_image(tmp_path / "ihc.png", "brown", 1), mpp=0.5) as slide:
        result = lab.search(slide, ranking=ranking)
    assert (result.vote, result.voters, len(result.matches)) == (None, [], 10)
    assert result.verdict.startswith("No vote: nothing in this archive is close.")
    assert {(m.closeness, m.far, m.votes) for m in result.matches} == {("far", True, False)}
    assert {candidate.patients for candidate in result.differential} == {0}


@pytest.mark.parametrize("ranking", ["refined", "barcode"])
def test_far_cases_do_not_outvote_the_one_that_is_close(lab, new_slide, ranking):
    nearest = lab.search(new_slide).matches[0].case
    for case in lab.cases({"site": "skin"}):
        if case != nearest:
            lab.set_value(case.id, "diagnosis", "")
    result = lab.search(new_slide, ranking=ranking)
    assert (result.vote, [match.case for match in result.voters]) == (None, [nearest])
    assert result.differential == [("pink tumour", 1, 1, 1)]


def test_the_papers_count_says_that_it_is_unchecked(archive, new_slide):
    result = archive.search(new_slide, ranking="barcode")
    assert (result.vote, result.record) == ("pink tumour", None)
    assert "not checked against this archive's record" in result.verdict


def test_a_large_archive_is_not_tested_again_for_each_change(lab, new_slide, monkeypatch):
    monkeypatch.setattr(snapshot, "_ALWAYS_REFIT_BELOW", 10)
    monkeypatch.setattr(snapshot, "fit_statistics", None)
    lab.remove([1, 2, 31])
    lab.add(new_slide.path, mpp=0.5)
    result = lab.search(new_slide, region=Box(0, 0, 256, 256))
    assert (result.vote, result.differential[0].in_archive) == ("pink tumour", 28)


def test_lost_statistics_give_the_same_answer_and_are_fitted_once(lab, new_slide, monkeypatch):
    before = lab.search(new_slide)
    (table,) = sql(lab.path, "SELECT name FROM sqlite_master WHERE sql LIKE '%data BLOB%'")[0]
    sql(lab.path, f"UPDATE {table} SET data = x'00'")
    lab.close()
    after = lab.search(new_slide)
    assert (after.verdict, after.differential) == (before.verdict, before.differential)
    lab.close()
    monkeypatch.setattr(snapshot, "fit_statistics", None)
    assert lab.search(new_slide).verdict == before.verdict


def test_a_patient_written_two_ways_votes_once_and_is_left_out_whole(lab, new_slide):
    first, second, third = (match.case for match in lab.search(new_slide).voters[:3])
    for case, patient in ((first, "0042"), (second, "42"), (third, "42.0")):
        lab.set_value(case.id, "patient", patient)
    result = lab.search(new_slide)
    assert {second.id, third.id}.isdisjoint(match.case.id for match in result.voters)
    assert result.differential[0].in_archive == 28
    assert len(lab.search(first, top=60).matches) == 57
    assert evaluate(lab).labels[0] == ("pink tumour", 30, 28)


@pytest.mark.parametrize("part", ["barcodes", "vectors", "thumbnails", "label"])
def test_a_damaged_case_is_named_and_left_out(lab, new_slide, part, tmp_path):
    nearest, *others = (match.case for match in lab.search(new_slide).matches)
    collage = f"(SELECT id FROM collages WHERE case_id = {nearest.id})"
    change = {
        "barcodes": f"collages SET barcodes = zeroblob(length(barcodes)) WHERE id = {collage}",
        "vectors": f"vectors SET shares = zeroblob(8) WHERE collage_id = {collage}",
        "thumbnails": f"thumbnails SET images = x'00' WHERE collage_id = {collage}",
        "label": f"labels SET value = 'pinj' WHERE column_id = 1 AND case_id = {nearest.id}",
    }
    sql(lab.path, f"UPDATE {change[part]}")
    lab.close()
    result = lab.search(new_slide)
    assert [match.case for match in result.matches[:9]] == others
    assert result.vote == "pink tumour"
    assert result.notes[-1].startswith(f"{nearest.name} (case {nearest.id}) is damaged")
    write_search_report(tmp_path / "s.html", lab, "new", result)
    assert f"<li>Case {nearest.id} is damaged" in (tmp_path / "s.html").read_text("utf-8")
    own = lab.search(nearest.path, top=60)
    assert (len(own.matches), own.patient) == (59, nearest.patient)
    lab.close()
    assert len(evaluate(lab).outcomes) == 59 + (part == "thumbnails")


def test_a_converted_slide_never_votes_for_itself(lab, tmp_path):
    case = lab.cases()[0]
    with Image.open(case.path) as image:
        image.save(tmp_path / "converted.jpg", quality=95)
    with open_slide(tmp_path / "converted.jpg", mpp=0.5) as slide:
        result = lab.search(slide, top=60)
    assert (len(result.matches), result.patient) == (59, case.patient)
    assert f"this same slide: case {case.id}." in result.notes[1]
    (added,) = lab.add(tmp_path / "converted.jpg", mpp=0.5).added
    lab.set_value(lab.cases_named([added.name])[0].id, "diagnosis", case.diagnosis)
    assert len(lab.search(case, top=61).matches) == 59
    assert evaluate(lab).labels[0] == ("pink tumour", 31, 30)
