"""No correction is lost, and every change can be seen and undone."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_splice.archive import Edit
from napari_splice.archive.spelling import patient_key, similar_spellings
from napari_splice.errors import ArchiveError
from napari_splice.slide import open_slide
from tests.archive.slides import write_image, write_table


@pytest.fixture
def table(tmp_path):
    return lambda *rows: write_table(tmp_path / "t.csv", "slide,diagnosis,patient", *rows)


def first(archive):
    case = archive.cases()[0]
    return case.diagnosis, case.patient


@pytest.mark.parametrize("corrected", ["melanoma", None])
def test_a_correction_outlasts_its_table_and_the_conflict_is_shown(archive, collection, corrected):
    archive.set_value(1, "diagnosis", corrected or "")
    conflict = Edit(1, "pink0.png", "diagnosis", corrected, "pink tumour")
    for report in (
        archive.add(collection, labels=collection / "cases.csv"),
        archive.label(collection / "cases.csv"),
    ):
        assert (report.conflicts, report.replaced, report.change) == ([conflict], [], None)
        assert first(archive)[0] == corrected
    archive.accept(report.conflicts)
    assert first(archive)[0] == "pink tumour"


def test_a_correction_outlasts_the_embedding_of_its_slide_again(empty, table, tmp_path):
    path, labels = write_image(tmp_path / "a.png", "pink", 81), table("a,naevus,1")
    empty.add(path, labels=labels, mpp=0.5)
    empty.set_value(1, "diagnosis", "melanoma")
    with open_slide(path) as slide:
        slide.calibrate(1)
    report = empty.add(path, labels=labels)
    assert (len(report.added), len(report.conflicts), first(empty)[0]) == (1, 1, "melanoma")


def test_indexing_takes_a_tables_new_value_but_not_an_old_one_again(archive, collection, table):
    slide = collection / "pink0.png"
    assert len(archive.add(slide, labels=table("pink0,melanoma,")).replaced) == 1
    assert len(archive.add(slide, labels=collection / "cases.csv").conflicts) == 1
    assert first(archive)[0] == "melanoma"
    assert archive.add(slide, labels=collection / "cases.csv", replace_edits=True).replaced
    assert first(archive)[0] == "pink tumour"


def test_another_labs_table_is_reported_value_by_value_and_undone(archive, table):
    before = archive.cases()
    report = archive.label(table("pink0,lymphoma,X9"))
    assert list(map(str, report.replaced)) == [
        "pink0.png (case 1), diagnosis: “pink tumour” → “lymphoma”",
        "pink0.png (case 1), patient: “skin-0” → “X9”",
    ]
    assert archive.edits(report.change) == report.replaced
    undoing = archive.undo()
    assert archive.cases() == before
    assert [change.undone for change in archive.history()] == [False, True, False]
    archive.undo(undoing.change)
    assert first(archive) == ("lymphoma", "X9")
    assert [change.undone for change in archive.history()] == [False, True, False, False]


def test_the_history_has_times_and_sources_and_undoing_goes_ever_further_back(archive):
    start = datetime.now(UTC).replace(microsecond=0)
    archive.set_value(1, "diagnosis", "a")
    archive.set_value(1, "diagnosis", "b")
    latest, _, imported = archive.history(1)
    assert (latest.source, imported.source, imported.cells) == (
        "typed by hand",
        "table cases.csv",
        5,
    )
    assert start <= latest.time <= datetime.now(UTC)
    for expected in ("a", "pink tumour", None):
        archive.undo()
        assert first(archive)[0] == expected
    with pytest.raises(ArchiveError, match="no change to undo"):
        archive.undo()


def test_undoing_leaves_a_later_correction_and_restores_an_earlier_ones_standing(archive, table):
    archive.set_value(1, "diagnosis", "mine")
    forced = archive.label(table("pink0,theirs,X9"), replace_edits=True)
    archive.set_value(1, "patient", "later")
    assert [edit.column for edit in archive.undo(forced.change).conflicts] == ["patient"]
    assert first(archive) == ("mine", "later")
    assert archive.label(table("pink0,theirs,")).conflicts


@pytest.mark.parametrize("missing", ["NA", "N/A", "nan", "NULL", "<NA>", "None", "unknown", "-"])
def test_a_word_for_missing_replaces_nothing_and_is_no_value(archive, table, missing):
    archive.label(table(f"pink0,{missing},{missing}", "pink1,x,"))
    assert first(archive) == ("pink tumour", "skin-0")
    archive.set_value(1, "diagnosis", missing)
    assert first(archive)[0] is None


def test_a_negative_finding_is_a_value(archive, tmp_path):
    archive.label(write_table(tmp_path / "t.csv", "slide,ER,invasion,size", "pink0,-,none,NA"))
    assert archive.cases()[0].extra == {"grade": "G0", "ER": "-", "invasion": "none"}


@given(st.integers(0, 10**18))
def test_a_patient_number_is_the_same_however_it_was_written(n):
    forms = [f"{n}", f"{n:022}", f"{n}.0", f"{n},00", f"'0{n}", f'="0{n}"', f" {n} "]
    assert {patient_key(form) for form in forms} == {str(n)}
    assert str(n) not in map(patient_key, (f"{n}1", f"{n}.1", f"P{n}", f"{n}.000"))


def test_one_patient_in_filters_and_tables(archive, table):
    archive.label(table("pink0,,0042", "pink1,,42", "pink2,,42.0", "pink3,,420", "pink4,,1e+05"))
    assert [case.patient for case in archive.cases({"patient": "042"})] == ["0042", "42", "42.0"]
    assert len(archive.cases({"patient": "100000"})) == 1
    assert archive.label(table("pink0,,42")).change is None


def test_merged_spellings_stay_merged_until_that_is_undone(archive, table):
    archive.label(table("pink0,pink tumor,", 'pink1,"Tumour, pink",'))
    (group,) = archive.similar_spellings("diagnosis")
    assert group == ["pink tumour", "pink tumor", "Tumour, pink"]
    merged = archive.merge("diagnosis", group, group[0])
    assert archive.label(table("pink0,Pink tumor,", "pink5,pink tumor,")).change is None
    assert archive.values("diagnosis") == ["pink tumour", "purple tumour"]
    archive.undo(merged.change)
    assert len(archive.label(table("pink5,pink tumor,")).replaced) == 1
    with pytest.raises(ArchiveError, match="No case has the diagnosis “typo”"):
        archive.merge("diagnosis", ["typo"], "x")


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("naevus", "nevus", True),
        ("Adénome", "Adenome", True),
        ("adenocarcinoma", "adenocarcnoma", True),
        ("B-cell lymphoma", "B cell lymphoma.", True),
        ("B-cell lymphoma", "T-cell lymphoma", False),
        ("CIN II", "CIN III", False),
        ("Gleason 3+4", "Gleason 4+3", False),
        ("ER+ PR-", "ER- PR+", False),
        ("typical carcinoid", "atypical carcinoid", False),
        ("microadenoma", "macroadenoma", False),
        ("hyperplasia", "hypoplasia", False),
    ],
)
def test_which_spellings_look_alike(one, other, alike):
    assert similar_spellings({one: 1, other: 2}) == ([[other, one]] if alike else [])


def test_the_open_slide_is_added_with_its_diagnosis(archive, tmp_path):
    with open_slide(write_image(tmp_path / "new.png", "brown", 5), mpp=0.5) as slide:
        with pytest.raises(ArchiveError, match="no column"):
            archive.add_slide(slide, {"typo": "x"})
        assert len(archive.add_slide(slide, {"Dx": "PINK tumour", "patient": ""}).added) == 1
        case = archive.case_of(slide)
        assert (case.values(), case.mpp) == ({"diagnosis": "pink tumour"}, 0.5)
        again = archive.add_slide(slide, {"diagnosis": "naevus"})
    assert (again.added, len(again.replaced), len(archive)) == ([], 1, 25)


def test_a_removed_case_leaves_nothing_in_the_history(archive):
    archive.set_value(1, "patient", "Jane Doe")
    archive.set_value(1, "patient", "17")
    archive.remove([1])
    assert b"Jane Doe" not in archive.path.read_bytes()
    assert len(archive.history()) == 1


def test_normal_adjacent_tissue_is_a_diagnosis_and_no_missing_time(archive):
    case = archive.cases()[0]
    for typed, stored in (("NAT", "NAT"), ("NaT", None)):
        archive.set_value(case.id, "diagnosis", typed)
        assert archive.cases()[0].diagnosis == stored
