import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from napari_splice.patching.raster import covered_area, rasterise, resample

seeds = st.integers(0, 2**32)


@given(seeds)
def test_covered_area_counts_part_pixels(seed):
    rng = np.random.default_rng(seed)
    mask, (x, y, width, height) = rng.random((7, 9)) < 0.5, rng.integers(0, 50, 4)
    expected = mask.repeat(5, 0).repeat(5, 1)[y : y + height, x : x + width].sum()
    area = covered_area(mask, 5, np.array([[x, y, width, height]], float))
    assert area == pytest.approx([expected], abs=1e-3)


@given(seeds)
def test_rasterise_agrees_with_shapely(seed):
    polygons = list(np.random.default_rng(seed).uniform(-30, 130, (2, 3, 2)))
    y, x = (np.indices((20, 30)) + 0.5) * 3.5
    expected = shapely.contains_xy(shapely.union_all(shapely.polygons(polygons)), x, y)
    assert (rasterise(polygons, (20, 30), 3.5) == expected).all()


def test_resample_keeps_places():
    mask = np.zeros((4, 6), bool)
    mask[1, 4] = True
    assert np.argwhere(resample(mask, 20, (9, 12), 10)).tolist() == [[2, 8], [2, 9], [3, 8], [3, 9]]
