from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_splice.search import BarcodeIndex, index, shortlist


def plain_distances(query, barcodes, offsets):
    bits = np.unpackbits(query[:, None] ^ barcodes, axis=2).sum(axis=2)
    return [
        np.median(bits[:, start:stop].min(axis=1)) if stop > start else np.inf
        for start, stop in pairwise(offsets)
    ]


def random_archive(sizes, width, seed=0):
    offsets = np.cumsum([0, *sizes])
    return np.random.default_rng(seed).integers(0, 256, (offsets[-1], width), np.uint8), offsets


@given(
    sizes=st.lists(st.integers(0, 20), max_size=12),
    patches=st.integers(1, 35),
    width=st.sampled_from([1, 47, 48, 128]),
    seed=st.integers(0, 99),
)
def test_distances_are_those_of_plain_numpy(sizes, patches, width, seed):
    barcodes, offsets = random_archive(sizes, width, seed)
    query, _ = random_archive([patches], width, seed + 1)
    found = BarcodeIndex(barcodes, offsets).distances(query)
    assert found.tolist() == plain_distances(query, barcodes, offsets)


def test_opposite_barcodes_differ_in_every_bit():
    ones = np.full((1, 128), 255, np.uint8)
    assert BarcodeIndex(np.vstack([ones, ~ones]), [0, 1, 2]).distances(ones).tolist() == [0, 1024]


def test_a_search_split_over_threads_and_run_from_several_is_exact(monkeypatch):
    monkeypatch.setattr(index, "_WORDS_A_THREAD", 100)
    monkeypatch.setattr(index, "thread_count", lambda: 3)
    barcodes, offsets = random_archive([3, 0, 1, 4] * 250, 48)
    queries = [barcodes[start : start + 4] for start in range(0, 16, 4)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(BarcodeIndex(barcodes, offsets).distances, queries))
    assert np.array_equal(found, [plain_distances(query, barcodes, offsets) for query in queries])


def test_all_against_all_comes_in_bounded_blocks(monkeypatch):
    monkeypatch.setattr(index, "_DISTANCES_A_BLOCK", 20)
    barcodes, offsets = random_archive([2, 9, 0, 1, 16, 3, 4], 48)
    firsts, blocks = zip(*BarcodeIndex(barcodes, offsets).all_distances(), strict=True)
    assert firsts == (0, 2, 4, 6)
    for slide, row in enumerate(np.vstack(blocks)):
        query = barcodes[offsets[slide] : offsets[slide + 1]]
        expected = plain_distances(query, barcodes, offsets) if len(query) else [np.inf] * 7
        assert row.tolist() == expected


def test_views_are_read_rightly_and_left_writable():
    barcodes, offsets = random_archive([2, 3], 96)
    view = barcodes[::-1, ::2]
    expected = plain_distances(view[:2], view, offsets)
    assert BarcodeIndex(view, offsets).distances(view[:2]).tolist() == expected
    BarcodeIndex(barcodes, offsets)
    assert barcodes.flags.writeable


@pytest.mark.parametrize("offsets", [[], [1, 4], [0, 5], [0, 3], [0, 3, 2, 4], [[0, 4]]])
def test_offsets_that_do_not_fit_are_refused(offsets):
    with pytest.raises(ValueError, match="Offsets"):
        BarcodeIndex(np.zeros((4, 48), np.uint8), offsets)


@pytest.mark.parametrize(
    "query", [np.zeros((1, 47), np.uint8), np.zeros((0, 48), np.uint8), np.zeros((1, 48))]
)
def test_queries_that_do_not_fit_are_refused(query):
    with pytest.raises(ValueError, match=r"[Bb]arcode"):
        BarcodeIndex(np.zeros((4, 48), np.uint8), [0, 4]).distances(query)


@given(st.lists(st.tuples(st.sampled_from([0, 1, 1.5, np.inf]), st.booleans())), st.integers(0, 9))
def test_a_shortlist_is_the_start_of_a_stable_sort(slides, size):
    distances = np.array([distance for distance, _ in slides], float)
    eligible = np.array([allowed for _, allowed in slides], bool)
    usable = [i for i, (distance, allowed) in enumerate(slides) if allowed and distance < np.inf]
    expected = sorted(usable, key=distances.__getitem__)[:size]
    assert shortlist(distances, eligible, size).tolist() == expected
