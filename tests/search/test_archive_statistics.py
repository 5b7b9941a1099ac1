import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_splice.search import ArchiveStatistics, archive_statistics
from tests.search.arrays import FEATURES, Arrays, slide, three_kinds


@pytest.mark.parametrize("tiles", [1, 4])
def test_what_varies_within_one_tissue_counts_for_less(tiles):
    whitening = three_kinds(90, tiles=tiles, wobble=4)[0].statistics.whitening
    wobbly, steady = np.linalg.norm(
        whitening.apply(np.eye(FEATURES)[:2] + whitening.centre), axis=1
    )
    assert wobbly < 0.6 * steady


def test_a_gap_is_the_euclidean_distance_in_the_archives_space():
    archive, rng = three_kinds(6, patches=1)
    query, space = slide(rng, 3, patches=1), archive.statistics.whitening.apply
    ranked = archive.rank(query)
    gaps = [np.linalg.norm(space(query.vectors) - space(one.vectors)) for one in archive.slides]
    assert ranked.gaps == pytest.approx(np.array(gaps)[ranked.slides], rel=1e-4)


@given(count=st.integers(1, 5), copies=st.booleans(), patches=st.sampled_from([1, 2, 120]))
def test_tiny_or_uniform_archives_still_find_a_slide_itself(count, copies, patches):
    rngs = [np.random.default_rng(0 if copies else index) for index in range(count)]
    archive = Arrays([slide(rng, 0, patches, tiles=1) for rng in rngs], ["a"] * count, regions=True)
    assert archive.rank(archive.slides[0]).distances[0] == pytest.approx(0, abs=1e-4)
    decision = archive.decide(archive.slides[0])
    assert decision.vote is None
    assert 0 in decision.voters


def test_statistics_follow_their_slides_when_others_come_and_go():
    statistics = three_kinds(6, regions=True)[0].statistics
    data = statistics.to_bytes(np.array([3, 4, 5, 7, 8, 9]))
    again = ArchiveStatistics.from_bytes(data, np.array([3, 5, 7, 8, 9, 20]))
    moved = np.array([0, -1, 1, 2, 3, 4, -1])
    for kind, trials in statistics.trials.items():
        assert np.array_equal(again.trials[kind].slides, moved[trials.slides])
        assert np.array_equal(again.trials[kind].neighbours, moved[trials.neighbours])
        assert np.array_equal(again.trials[kind].gaps, trials.gaps)


def test_damaged_statistics_and_those_of_another_version_are_refused(monkeypatch):
    ids = np.arange(1, 7)
    statistics = three_kinds(6, regions=True)[0].statistics
    data = statistics.to_bytes(ids)
    for place in np.random.default_rng(0).integers(len(data), size=100):
        flipped = data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]
        try:
            again = ArchiveStatistics.from_bytes(flipped, ids)
        except ValueError:
            continue
        assert again.to_bytes(ids) == ArchiveStatistics.from_bytes(data, ids).to_bytes(ids)
    monkeypatch.setattr(archive_statistics, "_FORMAT", 0)
    with pytest.raises(ValueError, match="another version"):
        ArchiveStatistics.from_bytes(data, ids)


def test_a_bounded_set_of_trials_holds_every_rare_patient_once(monkeypatch):
    monkeypatch.setattr(archive_statistics, "_TRIALS", 20)
    monkeypatch.setattr(archive_statistics, "_FEWEST_TRIALS", 10)
    rng = np.random.default_rng(0)
    values = ["common"] * 190 + ["rare"] * 10
    archive = Arrays(
        [slide(rng, 0, 1, 1) for _ in values], values, [1 + i // 2 for i in range(200)]
    )
    patients = archive.statistics.trials["slide"].slides // 2
    assert len(set(patients)) == 20
    assert set(patients) >= set(range(95, 100))


def test_a_shortlist_full_of_one_patient_is_lengthened_to_ten_patients():
    rng = np.random.default_rng(0)
    slides = [slide(rng, int(index >= 220), 1, 1) for index in range(232)]
    patients = ["crowd"] * 110 + [None] * 122
    archive = Arrays(slides, ["x"] * 110 + [None] * 110 + ["y"] * 12, patients)
    found = archive.rank(slide(rng, 0, 1, 1)).slides
    assert len(archive.labels.one_a_patient(found)) >= 10
