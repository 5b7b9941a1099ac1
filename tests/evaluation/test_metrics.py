import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from napari_splice.evaluation.metrics import NO_VOTE, score

ROWS = st.tuples(st.integers(0, 3), st.integers(NO_VOTE, 3), st.integers(0, 9))


@given(st.lists(ROWS, min_size=1, max_size=40))
def test_metrics_agree_with_scikit_learn(rows):
    truth, predicted, patients = np.array(rows).T
    scores = score(truth, predicted, patients, 4)
    options = {"labels": np.unique(truth), "zero_division": 0}
    macro = precision_recall_fscore_support(truth, predicted, average="macro", **options)
    assert scores.metrics == pytest.approx((accuracy_score(truth, predicted), *macro[:3]))
    each = precision_recall_fscore_support(truth, predicted, average=None, **options)
    assert pytest.approx(np.array(each[:3])) == np.array(scores.by_label)[options["labels"]].T
    assert scores.no_vote == pytest.approx(np.mean(predicted == NO_VOTE))


def test_intervals_follow_patients_and_not_slides():
    truth = np.arange(400) // 200
    predicted = np.where(np.arange(400) // 50 % 2, truth, NO_VOTE)
    independent = score(truth, predicted, np.arange(400), 2)
    assert independent.high.accuracy - 0.5 == pytest.approx(1.96 * 0.025, abs=0.008)
    eight_patients = score(truth, predicted, np.arange(400) // 50, 2)
    assert (eight_patients.low.accuracy, eight_patients.high.accuracy) == (0.125, 0.875)


@pytest.mark.parametrize("right", [0, 9])
def test_an_interval_does_not_collapse_when_all_are_right_or_all_wrong(right):
    truth = np.arange(18) % 2
    scores = score(truth, truth if right else 1 - truth, np.arange(18) // 2, 2)
    expected = tuple(binomtest(right, 9).proportion_ci())
    assert (scores.low.accuracy, scores.high.accuracy) == pytest.approx(expected)
