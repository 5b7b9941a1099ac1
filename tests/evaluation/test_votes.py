import pytest

from napari_splice.errors import ArchiveError
from napari_splice.evaluation import evaluate
from napari_splice.search import vote


def test_an_evaluation_scores_the_vote_that_a_search_shows(voting_archive):
    archive = voting_archive
    for case_id, column, value in [
        (1, "diagnosis", "odd"),
        (2, "diagnosis", ""),
        (5, "patient", ""),
    ]:
        archive.set_value(case_id, column, value)
    for case_id in (7, 8, 40):
        archive.set_value(case_id, "patient", "one")
    evaluation = evaluate(archive)
    assert {o.said["vote"] for o in evaluation.outcomes} >= {"pink tumour", None}
    for outcome in evaluation.outcomes:
        result = archive.search(outcome.case, top=2)
        nearest = next(match for match in result.matches if match.case.diagnosis)
        assert (result.vote, nearest.case) == (outcome.said["vote"], outcome.nearest)
        assert nearest.distance == pytest.approx(outcome.distance)
    assert evaluation.confusion()[:, -1].sum() == sum(
        not o.said["vote"] for o in evaluation.outcomes
    )
    assert f"and {evaluation.right_when_given:.0%} of those votes were right" in evaluation.summary


def test_the_barcode_ranking_is_scored_by_the_papers_count(archive):
    for case in archive.cases():  # Labels that the pixels do not explain, and some gaps.
        archive.set_value(case.id, "diagnosis", ["a", "b", "a", "", "c"][case.id % 5])
    evaluation = evaluate(archive, ranking="barcode")
    assert {outcome.said["mv5"] for outcome in evaluation.outcomes} >= {"a", None}
    assert list(evaluation.scores) == ["top1", "mv3", "mv5"]
    for outcome in evaluation.outcomes:
        matches = archive.search(outcome.case, ranking="barcode", top=24).matches
        assert vote([match.case.diagnosis for match in matches]).winner == outcome.said["mv5"]


def test_a_wrong_label_shows_in_its_cell_and_in_the_scores(archive):
    archive.set_value(1, "diagnosis", "purple tumour")
    evaluation = evaluate(archive)
    assert [tuple(label) for label in evaluation.labels] == [
        ("purple tumour", 13, 7),
        ("pink tumour", 11, 6),
    ]
    assert evaluation.confusion("mv5").tolist() == [[12, 1, 0], [0, 11, 0]]
    (missed,) = evaluation.cases("purple tumour", "pink tumour", "mv5")
    assert missed.name == "pink0.png"
    assert evaluation.scores["mv5"].metrics.accuracy == 23 / 24
    assert evaluation.baseline.accuracy == 13 / 24
    assert evaluation.summary.startswith("No vote on diagnosis was given for any of 24 slides.")
    assert "A vote needs over 22 patients" in evaluation.notes[1]


def test_a_label_with_one_patient_is_flagged_and_never_found(archive):
    for case_id in (1, 2):
        archive.set_value(case_id, "grade", "rare")
    evaluation = evaluate(archive, "Grade", "barcode")
    assert (evaluation.labels[-1].name, evaluation.labels[-1].findable) == ("rare", False)
    assert evaluation.scores["top1"].by_label[-1].recall == 0
    assert "Cannot be found, having one patient only: rare." in evaluation.notes


def test_unknown_patients_and_shared_labs_are_pointed_out(archive):
    for case in archive.cases():
        archive.set_value(case.id, "patient", "")
        archive.set_value(case.id, "lab", case.site)
    evaluation = evaluate(archive)
    assert evaluation.notes[0].startswith("Patients are unknown, so only the slide itself")
    assert evaluation.same_lab == pytest.approx((1, 11 / 23))


def test_an_evaluation_does_not_keep_writers_waiting(archive):
    evaluation = evaluate(archive, progress=lambda *_: archive.set_value(1, "grade", "G7"))
    assert evaluation.scores["top1"].metrics.accuracy == 1


def test_what_cannot_be_evaluated_says_why(archive, empty):
    def refused(cause, column="diagnosis"):
        with pytest.raises(ArchiveError, match=cause):
            evaluate(archive, column)

    with pytest.raises(ArchiveError, match="is empty"):
        evaluate(empty)
    refused("no column “stage”", "stage")
    refused("only one patient", "patient")
    archive.remove(range(13, 25))
    refused("Every labelled slide has the diagnosis “pink tumour”")
    archive.remove(range(6, 13))
    refused("Only 5 slides have a grade", "grade")
    for case in archive.cases():
        archive.set_value(case.id, "diagnosis", "")
    refused("No slide has a diagnosis")


def test_an_evaluation_counts_the_copies(archive, tmp_path):
    (table := tmp_path / "marks.csv").write_text("slide,indexed from\npink1,Lossy copy")
    archive.label(table)
    assert "Slides that were indexed from lossy copies: 1." in evaluate(archive).notes
