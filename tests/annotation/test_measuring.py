import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from napari_splice.annotation import Annotation, measure
from napari_splice.annotation.annotation import ellipse_within
from napari_splice.errors import AnnotationError

HORSESHOE = [(0, 0), (300, 0), (300, 400), (200, 400), (200, 100), (100, 100), (100, 400), (0, 400)]


@pytest.mark.parametrize(
    ("pixels", "mpp", "text"),
    [
        (481, 0.499, "240 µm"),
        (481, None, "481 px"),
        (15, 0.5, "7.50 µm"),
        (1999.5, 0.5, "1.00 mm"),
        (199.99, 0.5, "100 µm"),
        (49_000, 0.25, "12.2 mm"),
        (49_000, None, "49,000 px"),
    ],
)
def test_a_ruler_reads_in_the_unit_that_suits_it(pixels, mpp, text):
    assert str(measure(Annotation.ruler([(5, 5), (5, 5 + pixels)]), mpp)) == text


@given(degrees=st.floats(0, 360), mirrored=st.booleans(), shift=st.floats(0, 2e5))
def test_a_concave_outline_measures_the_same_wherever_it_lies(degrees, mirrored, shift):
    turned = np.array(HORSESHOE) @ [-1 if mirrored else 1, 1j] * np.exp(1j * math.radians(degrees))
    size = measure(Annotation.outline(np.c_[turned.real, turned.imag] + shift), 2)
    assert (size.area, size.perimeter, size.diameter) == pytest.approx((360_000, 4000, 1000))
    assert size.in_full() == "Area 0.360 mm², perimeter 4.00 mm, greatest diameter 1.00 mm"


def test_a_hole_is_no_part_of_the_area():
    ring = Annotation(shapely.box(0, 0, 100, 100) - shapely.box(10, 10, 30, 30))
    assert str(measure(ring, 0.5)) == "2,400 µm²"
    assert str(measure(ring, None)) == "9,600 px²"


def test_a_loop_that_crosses_or_overlaps_itself_counts_its_area_once():
    assert measure(Annotation.outline([(0, 0), (10, 10), (10, 0), (0, 10)]), 1).area == 50
    overshot = [(0, 0), (10, 0), (10, 10), (1, 10), (1, -1), (5, -1), (5, 2), (0, 2)]
    assert Annotation.outline(overshot).geometry.contains(shapely.Point(3, 1))


def test_an_ellipse_is_measured_as_one():
    circle = Annotation(ellipse_within((0, 0), (200, 200)), is_ellipse=True)
    size = measure(circle, 1)
    assert (size.area, size.perimeter) == pytest.approx((math.pi * 1e4, math.pi * 200), rel=1e-9)


@pytest.mark.parametrize(
    "vertices", [[(0, 0), (1, 1)], [(0, 0), (1, 1), (2, 2)], [(0, np.nan)] * 3]
)
def test_an_outline_without_area_is_refused(vertices):
    with pytest.raises(AnnotationError):
        Annotation.outline(vertices)
