import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_splice.embedding.vectors import unit
from napari_splice.search import (
    PlaceIndex,
    PlaceQuery,
    SlideLabels,
    Whitening,
    like_groups,
    place_index,
)
from napari_splice.search.refinement import refined_direction
from napari_splice.search.windows import Windows, even_pose, poses_of
from napari_splice.slide import Box

FEATURES = 80


@pytest.fixture(scope="module")
def scene():
    """Forty slides of 600 places, each a mixture of a few of 60 tissues."""
    rng = np.random.default_rng(0)
    tissues = rng.normal(0, 1, (60, FEATURES)) + 2
    slides = [
        tissues[rng.choice(rng.integers(60, size=8), 600)] + rng.normal(0, 0.5, (600, FEATURES))
        for _ in range(40)
    ]
    axes = np.linalg.qr(rng.normal(size=(FEATURES, 4)))[0].astype("f4")
    space = Whitening(np.full(FEATURES, 2, "f4"), axes, np.array([0.9, 0.5, 0.3, 0], "f4"))
    return slides, PlaceIndex.of(slides), space, SlideLabels(["a"] * 40, [None] * 40)


def ask(space, vector, eligible):
    return PlaceQuery(space.apply(vector), unit(space.apply(vector)), eligible)


def test_the_nearest_places_are_those_of_an_exact_search(scene, monkeypatch):
    slides, index, space, labels = scene
    monkeypatch.setattr(place_index, "_FEWEST_READ", 1)
    query = ask(space, slides[0][0], np.arange(40) > 0)
    (found,) = index.search(space, [query], labels)
    assert len(found.groups) < len(index.groups.sizes) / 4
    exact = np.array([1 - unit(space.apply(rows)) @ query.direction for rows in slides])
    best = found.ranked.slides[0]
    assert best == 1 + exact[1:].min(axis=1).argmin()
    assert sorted(found.ranked.slides) == list(range(1, 40))
    gaps = np.linalg.norm(space.apply(slides[best]) - query.vector, axis=1)
    assert found.ranked.gaps[0] == pytest.approx(gaps.min(), rel=1e-3)
    *_, distances = index.nearest(space, query.direction, found, 10)
    assert distances == pytest.approx(np.sort(exact[1:].ravel())[:10], abs=1e-5)


def test_searches_in_a_batch_are_answered_as_each_alone(scene):
    slides, index, space, labels = scene
    queries = [ask(space, slides[n][n], np.arange(40) % 3 > n) for n in range(3)]
    for query, together in zip(queries, index.search(space, queries, labels), strict=True):
        (alone,) = index.search(space, [query], labels)
        assert set(alone.ranked.slides) == set(np.flatnonzero(query.eligible))
        np.testing.assert_allclose(together.ranked, alone.ranked, atol=1e-3)


@given(count=st.integers(1, 400), same=st.booleans())
def test_groups_hold_every_place_once_and_stay_small(count, same):
    vectors = np.random.default_rng(count).normal(size=(count, 8)).astype("f4") * (not same)
    groups = like_groups(vectors, size=4)
    assert sorted(np.concatenate(groups)) == list(range(count))
    assert all(1 <= len(group) <= 8 for group in groups)


def test_a_window_frames_a_lesion_that_lies_across_the_grid():
    cells = np.indices((12, 12)).reshape(2, -1).T
    lesion = ((cells >= (3, 6)) & (cells < (7, 10))).all(axis=1)
    tiles = np.eye(2, dtype="f4")[lesion.astype(int)]
    windows = Windows(cells, np.array([(4, 4)]), 4)
    corners, distances = windows.best(tiles[windows.needed], tiles[lesion], even_pose(16, 4), 1)
    assert (corners.tolist(), distances.tolist()) == ([[3, 6]], [0])


@pytest.mark.parametrize("change", [np.rot90, np.fliplr, np.flipud, np.asarray])
def test_a_turned_region_is_told_from_its_own_tiles_in_another_order(change):
    rng, cells = np.random.default_rng(0), np.indices((8, 20)).reshape(2, -1).T
    slide = unit(rng.normal(size=(8, 20, FEATURES)).astype("f4"))
    region = change(slide[2:6, 13:17]).reshape(16, -1)
    slide[2:6, 2:6] = rng.permutation(region).reshape(4, 4, -1)
    boxes = [Box(900 + 100 * x, 500 + 100 * y, 100, 100) for y, x in np.ndindex(4, 4)]
    windows = Windows(cells, np.array([(0, 0), (4, 12)]), 4)
    tiles = slide.reshape(-1, FEATURES)[windows.needed]
    corners, _ = windows.best(tiles, region, poses_of(Box(900, 500, 400, 400), boxes, 4), 1)
    assert corners.tolist() == [[2, 13]]


def test_a_region_far_larger_than_a_window_is_compared_as_a_whole():
    boxes = [Box(x, 0, 100, 100) for x in (0, 3000, 9900)]
    assert np.array_equal(poses_of(Box(0, 0, 10_000, 100), boxes, 8), even_pose(3, 8))


def test_an_unliked_example_takes_away_what_it_shares_with_the_query():
    gland, stroma, _ = np.eye(3, dtype="f4")
    query = (gland + 1.2 * stroma)[None]
    plain, refined = (refined_direction(query, rows) for rows in (query[:0], stroma[None]))
    assert plain @ stroma > plain @ gland
    assert refined @ gland > refined @ stroma
