import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from napari_splice.errors import SettingError
from napari_splice.patching import mosaic, pass_colour, splice
from napari_splice.patching.selection import shares, splice_typical

# Few distinct values, so that ties and duplicates are common.
tables = arrays(float, st.tuples(st.integers(1, 60), st.just(3)), elements=st.integers(0, 4))


def splice_as_written(rows, percentile):
    pool, references, passes = list(range(len(rows))), [], {}
    while pool:
        reference = pool.pop(0)
        passes[reference] = len(references)
        distances = [np.linalg.norm(rows[row] - rows[reference]) for row in pool]
        for row, distance in zip(pool, distances, strict=True):
            if distance == 0 or distance < np.percentile(distances, percentile):
                passes[row] = len(references)
        pool = [row for row in pool if row not in passes]
        references.append(reference)
    return references, [passes[row] for row in range(len(rows))]


def test_reproduces_the_selections_of_the_authors_code(data):
    checked = 0
    for case in json.loads((data / "splice-reference.json").read_text()):
        for percentile, references in case["references_by_percentile"].items():
            assert splice(case["descriptors"], int(percentile)).references.tolist() == references
            checked += 1
    assert checked == 16


@given(tables, st.sampled_from([5, 30, 50, 95, 100]))
def test_agrees_with_the_algorithm_written_plainly(rows, percentile):
    selection = splice(rows, percentile)
    assert (selection.references.tolist(), selection.passes.tolist()) == splice_as_written(
        rows, percentile
    )


def test_720_fields_give_16_patches():
    assert len(splice(np.random.default_rng(0).random((720, 6))).references) == 16


def test_identical_fields_give_one_patch_and_no_fields_none():
    assert splice(np.full((50, 6), 0.1)).references.tolist() == [0]
    assert splice(np.empty((0, 6))).references.tolist() == []


@pytest.mark.parametrize(
    ("rows", "percentile"), [([[1], [np.nan]], 30), ([1, 2], 30), ([[1]], 101), ([[1]], np.nan)]
)
def test_refuses_what_has_no_selection(rows, percentile):
    with pytest.raises(SettingError):
        splice(rows, percentile)


@given(tables, st.sampled_from([5, 30, 100]), st.integers(0, 99))
def test_typical_passes_are_splices_over_the_well_filled_fields(rows, percentile, seed):
    filled = np.random.default_rng(seed).choice([0.1, 0.95, 1], len(rows))
    filled[: len(rows) // 2 + 1] = 1
    references, passes = splice_typical(rows, filled, percentile)
    pool = [*references, *(set(np.flatnonzero(filled > 0.5)) - set(references))]
    assert splice_as_written(rows[pool], percentile) == (
        list(range(len(references))),
        passes[pool].tolist(),
    )
    assert filled[references].min() > 0.5
    assert passes.max() == len(references) - 1


def test_the_first_reference_is_the_most_typical_wherever_it_lies():
    rows = np.linspace(0, 1, 41)[:, None]
    assert splice_typical(rows, np.ones(41)).references[0] == 20


@pytest.mark.parametrize(
    ("colour", "filled", "chosen"), [(9, 0.4, True), (9, 0.1, False), (0, 0.4, False)]
)
def test_a_partly_filled_field_is_a_patch_only_if_distinct_and_not_bare(colour, filled, chosen):
    rows = np.vstack([np.random.default_rng(0).normal(size=(99, 1)), [colour]])
    references, passes = splice_typical(rows, [1] * 99 + [filled])
    assert (99 in references) == chosen
    assert passes[references].tolist() == list(range(len(references)))


@pytest.mark.parametrize("fullest", [0, 0.05])
def test_a_sparse_smear_still_has_patches(fullest):
    rng = np.random.default_rng(0)
    assert len(splice_typical(rng.random((100, 3)), rng.uniform(0, fullest, 100)).references) > 5


def test_shares_follow_the_tissue_not_the_passes():
    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.normal(0, 1, (900, 3)), rng.normal(50, 1, (100, 3))])
    references = splice(rows).references
    assert shares(rows, references)[references >= 900].sum() == pytest.approx(0.1)


@given(tables)
def test_every_reference_has_a_share_and_they_sum_to_one(rows):
    fractions = shares(rows, splice(rows).references)
    assert fractions.min() > 0
    assert fractions.sum() == pytest.approx(1)


@pytest.mark.parametrize(("fraction", "each"), [(0, 1), (0.05, 5), (0.1, 10), (0.29, 29)])
def test_mosaic_takes_its_fraction_of_each_colour(fraction, each):
    colour = np.arange(900) % 9
    positions = np.indices((30, 30)).reshape(2, -1).T
    references, passes = mosaic(np.eye(9)[colour], positions, fraction)
    assert np.bincount(colour[references]).tolist() == [each] * 9
    assert (colour[references[passes]] == colour).all()
    assert passes[references].tolist() == list(range(9 * each))


def test_mosaic_picks_the_middle_of_each_place():
    positions = [(0, x) for x in (0, 1, 2, 100, 101, 102)]
    assert mosaic(np.ones((6, 3)), positions, 1 / 3).references.tolist() == [1, 4]


def test_mosaic_is_seeded():
    rows, positions = np.random.default_rng(0).random((2, 400, 2))
    assert (mosaic(rows, positions).references == mosaic(rows, positions).references).all()


def test_no_two_passes_share_a_colour():
    colours = [pass_colour(position) for position in range(5000)]
    assert len(set(colours)) == len(colours)
    first = np.array([tuple(bytes.fromhex(colour[1:])) for colour in colours[:60]])
    assert np.sort(np.linalg.norm(first[:, None] - first, axis=2))[:, 1].min() > 25
