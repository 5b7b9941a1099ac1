import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_splice.embedding import minmax_barcodes
from napari_splice.search import (
    ArchiveStatistics,
    Signature,
    archive_statistics,
    fit_statistics,
    refined_distances,
    sample_slides,
)

FEATURES = 96
KINDS = np.random.default_rng(0).normal(0, 1, (4, FEATURES)) + 5


def slide(rng, kind, patches=3, tiles=4, wobble=0):
    """Tissue of a kind, which varies by patient, patch and tile; `wobble` along one feature."""
    values = KINDS[kind] + rng.normal(0, 0.3, FEATURES) + rng.normal(0, 0.2, (patches, 1, FEATURES))
    values = values + rng.normal(0, 0.3, (patches, tiles, FEATURES))
    values[..., 0] += rng.normal(0, wobble, (patches, tiles))
    vectors = values.mean(axis=1).astype(np.float16)
    shares = np.full(patches, 1 / patches)
    return Signature(minmax_barcodes(vectors), vectors, shares, list(values.astype(np.float16)))


def archive(count=45, **options):
    rng = np.random.default_rng(1)
    sample = [slide(rng, index % 3, **options) for index in range(count)]
    return sample, fit_statistics(sample, [f"p{index}" for index in range(count)]), rng


def distances(statistics, query, sample):
    return refined_distances(
        statistics.project(query), [statistics.project(other) for other in sample]
    )


@pytest.mark.parametrize("count", [6, 45])
@pytest.mark.parametrize("region", [False, True])
def test_ordinary_queries_are_recognised_and_another_organ_is_not(count, region):
    sample, statistics, rng = archive(count)
    for kind in [0, 1, 2, 3] * 5:
        query = slide(rng, kind, patches=1 if region else 3)
        matches = [sample[i] for i in distances(statistics, query, sample).argsort()[:10]]
        assert statistics.recognises(query, matches, region) == (kind != 3)
    assert not statistics.recognises(query, [])


def test_the_bulk_of_the_tissue_decides():
    sample, statistics, rng = archive()
    vectors = np.vstack([slide(rng, 0, 1).vectors, slide(rng, 3, 1).vectors])
    for shares, recognised in (([0.8, 0.2], True), ([0.2, 0.8], False)):
        query = Signature(minmax_barcodes(vectors), vectors, np.array(shares))
        assert statistics.recognises(query, sample[:10]) == recognised


@pytest.mark.parametrize("known", [True, False])
def test_a_patients_own_slides_do_not_set_what_is_usual(known):
    sample, _, rng = archive()
    near = [s._replace(vectors=s.vectors + np.float16(0.02)) for s in sample]
    statistics = fit_statistics(sample + near, [i % 45 if known else None for i in range(90)])
    assert statistics.recognises(slide(rng, 0), sample[:10])


@pytest.mark.parametrize("tiles", [1, 4])
def test_what_varies_within_one_tissue_counts_for_less(tiles):
    _, statistics, _ = archive(90, tiles=tiles, wobble=4)
    step = np.eye(FEATURES)[:2] + statistics.whitening.centre
    wobbly, steady = np.linalg.norm(statistics.whitening.apply(step), axis=1)
    assert wobbly < 0.6 * steady


def test_closeness_is_told_against_the_archives_best_matches():
    sample, statistics, rng = archive()
    best = np.median([distances(statistics, slide(rng, i % 3), sample).min() for i in range(15)])
    words = [statistics.closeness(distance, "refined") for distance in (best / 2, best, 1)]
    assert words == ["closer than most best matches", "as close as a usual best match", "far"]
    assert statistics.closeness(0, "region", recognised=False) == "far"
    assert statistics.closeness(FEATURES, "barcode") == "far"


@given(count=st.integers(1, 5), copies=st.booleans(), patches=st.sampled_from([1, 2, 120]))
def test_tiny_or_uniform_archives_still_find_a_slide_itself(count, copies, patches):
    rngs = [np.random.default_rng(0 if copies else index) for index in range(count)]
    sample = [slide(rng, 0, patches, tiles=1) for rng in rngs]
    statistics = fit_statistics(sample, [None] * count)
    assert distances(statistics, sample[0], sample)[0] == pytest.approx(0, abs=1e-4)
    assert statistics.recognises(sample[0], sample)
    assert ("too few" in statistics.closeness(0, "refined")) == (copies or count < 3)


def test_statistics_survive_as_bytes_of_their_own_version(monkeypatch):
    sample, statistics, _ = archive()
    data = statistics.to_bytes()
    again = ArchiveStatistics.from_bytes(data)
    assert np.array_equal(
        distances(again, sample[0], sample), distances(statistics, sample[0], sample)
    )
    assert again.closeness(0.1, "region") == statistics.closeness(0.1, "region")
    with pytest.raises(ValueError, match="damaged"):
        ArchiveStatistics.from_bytes(data[:100])
    monkeypatch.setattr(archive_statistics, "_FORMAT", 0)
    with pytest.raises(ValueError, match="another version"):
        ArchiveStatistics.from_bytes(data)


def test_a_sample_is_bounded_and_drawn_from_the_whole_archive():
    assert sorted(sample_slides(7)) == list(range(7))
    sample = sample_slides(100_000)
    assert len(set(sample)) == 1000
    assert sample[:100].max() > 90_000
