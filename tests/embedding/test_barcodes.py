from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_splice.embedding import minmax_barcodes, pack_tiles, unpack_tiles


def test_a_bit_says_that_the_next_feature_is_lower():
    assert minmax_barcodes([[3, 1, 1, 2, 0], [0, 1, 2, 3, 2]]).tolist() == [[0x90], [0x10]]


@given(st.lists(st.integers(0, 255), min_size=2, max_size=40))
def test_a_barcode_is_one_bit_short_of_its_vector(features):
    bits = np.unpackbits(minmax_barcodes(np.array([features], np.uint8))).tolist()
    falls = [after < before for before, after in pairwise(features)]
    assert bits == falls + [0] * (-len(falls) % 8)


@pytest.mark.parametrize("vectors", [[1.0, 2.0], [[1.0]], [[1.0, np.nan]]])
def test_what_is_no_table_of_numbers_is_refused(vectors):
    with pytest.raises(ValueError, match="Vectors"):
        minmax_barcodes(vectors)


@given(st.integers(2, 32), st.sampled_from([100, 384, 768]), st.sampled_from([0.01, 1, 100]))
def test_packed_tiles_keep_their_differences(count, features, scale):
    tiles = (np.random.default_rng(count).normal(5, 1, (count, features)) * scale).astype("f2")
    vector = tiles.mean(axis=0)
    error = unpack_tiles(pack_tiles(tiles, vector), vector) - tiles
    assert error.std() < 0.13 * (tiles.astype(float) - vector).std()


def test_a_patch_of_one_tile_is_kept_exactly_and_a_full_one_is_small():
    vector = np.linspace(-9, 9, 768).astype(np.float16)
    assert np.array_equal(unpack_tiles(pack_tiles(vector[None], vector), vector), [vector])
    assert len(pack_tiles(np.zeros((16, 768)), vector)) + vector.nbytes < 8500
