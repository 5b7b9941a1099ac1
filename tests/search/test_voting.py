import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_splice.search import FEWEST_SEARCHES, SlideLabels, TrackRecord, Voting
from napari_splice.search.differential import differential, lead
from napari_splice.search.voting import _surely_right
from tests.search.arrays import Arrays, slide, three_kinds


@pytest.mark.parametrize(("region", "tiles"), [(False, 4), (True, 4), (True, 1)])
def test_known_tissue_gets_its_vote_and_another_organ_none(region, tiles):
    archive, rng = three_kinds(regions=region)
    for kind, value in enumerate("abc"):
        queries = [slide(rng, kind, 1 if region else 3, tiles) for _ in range(10)]
        decisions = [archive.decide(query, region=region) for query in queries]
        votes = [decision.vote for decision in decisions if decision.vote]
        assert len(votes) >= 7
        assert set(votes) == {value}
    for _ in range(10):
        stranger = archive.decide(slide(rng, 3, 1 if region else 3, tiles), region=region)
        assert (stranger.withheld, stranger.voters) == ("far", [])
        assert {candidate.patients for candidate in stranger.differential} == {0}


def test_the_fewest_searches_are_those_that_the_bound_needs():
    assert 0.9**FEWEST_SEARCHES <= 0.1 < 0.9 ** (FEWEST_SEARCHES - 1)
    records = [(21, 21), (22, 22), (36, 37), (37, 38), (910, 1000), (913, 1000)]
    assert [_surely_right(TrackRecord(*record)) for record in records] == [False, True] * 3


def test_many_slides_of_few_patients_earn_no_vote():
    archive, rng = three_kinds(90)
    few = Arrays(archive.slides, archive.labels.values, [1 + index % 18 for index in range(90)])
    decision = few.decide(slide(rng, 0))
    assert (decision.withheld, decision.record) == ("untested", None)
    assert [(c.value, c.in_archive) for c in decision.differential] == [("a", 6)]


def test_values_that_the_tissue_does_not_show_earn_no_vote():
    archive, rng = three_kinds(120)
    labels = SlideLabels(rng.choice(["x", "y"], 120, p=[0.7, 0.3]).tolist(), [None] * 120)
    decisions = [archive.decide(slide(rng, index % 3), labels=labels) for index in range(40)]
    assert {decision.vote for decision in decisions} == {None}
    assert sum(decision.withheld in ("unreliable", "weak") for decision in decisions) > 30


def test_a_reliable_value_does_not_vouch_for_an_unreliable_one():
    archive, rng = three_kinds(240, patches=1, tiles=1)
    values = [
        rng.choice(["x", "y"]) if i % 3 == 0 and i < 30 else "z" if i % 3 else None
        for i in range(240)
    ]
    labels = SlideLabels(values, [None] * 240)
    votes = [
        {archive.decide(slide(rng, k, 1, 1), labels=labels).vote for _ in range(10)} for k in (0, 1)
    ]
    assert votes[0] == {None}
    assert "z" in votes[1]


def test_a_rare_look_alike_stops_the_vote_for_a_common_value():
    archive, rng = three_kinds(450, patches=1, tiles=1)
    values = [
        "rare" if index in range(0, 15, 3) else v for index, v in enumerate(archive.labels.values)
    ]
    labels = SlideLabels(values, [None] * 450)
    alike = [archive.decide(slide(rng, 0, 1, 1), labels=labels) for _ in range(40)]
    assert sum(decision.vote == "a" for decision in alike) < 10
    assert {d.look_alike.value for d in alike if d.look_alike} == {"rare"}
    assert "b" in [archive.decide(slide(rng, 1, 1, 1), labels=labels).vote for _ in range(5)]


def test_evidence_weaker_than_any_in_the_record_earns_no_vote():
    archive, rng = three_kinds()
    ranked = archive.rank(slide(rng, 0))
    voting, nobody = Voting(archive.labels, archive.statistics.trials["slide"]), np.zeros(45, bool)
    assert voting.decide(ranked, nobody).vote == "a"
    ranked.gaps[np.arange(45) != 9] = np.inf
    ranked.gaps[9] = 0
    assert voting.decide(ranked, nobody).withheld == "weak"


def test_a_unanimous_value_earns_no_vote_from_an_unusual_distance():
    archive, rng = three_kinds()
    ranked = archive.rank(slide(rng, 0))
    voting, nobody = Voting(archive.labels, archive.statistics.trials["slide"]), np.zeros(45, bool)
    assert voting.decide(ranked, nobody).vote == "a"
    decision = voting.decide(ranked._replace(distances=2 * ranked.distances), nobody)
    assert (decision.withheld, decision.differential[0].share) == ("remote", 1)


def test_a_filter_is_judged_by_its_own_cases():
    archive, rng = three_kinds()
    query = slide(rng, 0)
    assert archive.decide(query).vote == "a"
    assert archive.decide(query, allowed=np.arange(45) < 15).withheld == "untested"
    assert archive.decide(query, allowed=np.arange(45) % 3 == 0).withheld == "one value"


@pytest.fixture(scope="module")
def noisy():
    rng = np.random.default_rng(2)
    values = ["abc"[(index + (index % 29 == 0)) % 3] for index in range(90)]
    patients = [1 + index % 45 for index in range(90)]
    return Arrays([slide(rng, index % 3) for index in range(90)], values, patients)


@settings(max_examples=20)
@given(patient=st.integers(0, 44), value=st.sampled_from(["a", "b", "c", "d", None]))
def test_nothing_of_a_patient_reaches_the_record_that_judges_them(noisy, patient, value):
    own = noisy.labels.groups == patient
    before = noisy.decide(noisy.slides[patient], left_out=own)
    values = [value if mine else old for mine, old in zip(own, noisy.labels.values, strict=True)]
    labels = SlideLabels(values, noisy.labels.patients)
    trials = noisy.statistics.trials["slide"]
    gaps = trials.gaps.copy()
    trials.gaps[own[trials.neighbours] | own[trials.slides, None]] *= 0.5
    try:
        assert noisy.decide(noisy.slides[patient], left_out=own, labels=labels) == before
    finally:
        trials.gaps[:] = gaps


def test_a_differential_allows_for_how_common_each_value_is():
    codes, close = np.array([0, 0, 1, 0]), np.ones(4, bool)
    first, _ = differential(codes, close, np.array([95, 95]), ["common", "rare"])
    assert (first.value, first.share) == ("common", pytest.approx(21 / 25))
    first, _ = differential(codes, close, np.array([95, 5]), ["common", "rare"])
    assert (first.value, first.patients, first.in_archive) == ("rare", 1, 5)
    assert first.share == pytest.approx(40 / 61, abs=1e-6)


def test_far_cases_back_nothing_but_cast_doubt():
    codes = np.array([[0, 1, 1, 1], [0, 0, 0, 0], [0, -1, -1, -1], [0, 0, 0, 0]])
    close = np.array([[1, 0, 0, 0]] * 3 + [[0] * 4], bool)
    value, strength = lead(codes, close, np.array([9, 9]))
    assert value.tolist() == [0, 0, 0, -1]
    assert strength[0] < strength[1] == strength[2]
