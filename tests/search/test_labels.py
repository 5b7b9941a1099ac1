import pytest

from napari_splice.search import vote


@pytest.mark.parametrize(
    ("labels", "n", "winner"),
    [
        ("ababa", 5, "a"),
        ("aabbc", 5, None),
        ("aabb", 4, None),
        ("abbaa", 3, "b"),
        ("ab", 1, "a"),
        ("aa", 5, None),
        ("aaa", 5, "a"),
        ("", 5, None),
    ],
)
def test_a_vote_needs_a_strict_majority_of_n(labels, n, winner):
    assert vote(list(labels), n=n).winner == winner


def test_unlabelled_slides_give_way_to_the_next():
    result = vote([None, "", "NA", None, "b", "NA", "b"], n=3)
    assert result == ("NA", (2, 4, 5), {"NA": 2, "b": 1})


def test_one_patient_has_one_vote_but_the_paper_counts_slides():
    labels, patients = list("aaabbba"), [1, 1, 1, 2, 3, 4, 5]
    assert vote(labels).winner == "a"
    assert vote(labels, patients) == ("b", (0, 3, 4, 5, 6), {"b": 3, "a": 2})


def test_a_patient_votes_through_their_nearest_labelled_slide():
    assert vote([None, "a", "b"], [0, 0, 0], n=1).voters == (1,)


def test_unknown_patients_are_not_one_patient():
    assert vote(list("aaa"), [None, None, None]).winner == "a"
