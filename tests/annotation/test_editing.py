import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from napari_splice.annotation import Annotation
from napari_splice.annotation.annotation import ellipse_within, enclosed
from napari_splice.annotation.editing import (
    handles,
    with_handle_moved,
    with_strands,
    without_overshoot,
)
from napari_splice.annotation.lookup import Lookup
from napari_splice.annotation.measuring import summary
from napari_splice.export.figure import read_view, scale_bar


def test_a_rectangle_and_an_ellipse_stay_so_and_a_locked_one_has_no_handles():
    box = with_handle_moved(Annotation(shapely.box(0, 0, 9, 9)), np.array((9, 9)), (20, 10))
    assert box.geometry.equals(shapely.box(0, 0, 20, 10))
    oval = Annotation(ellipse_within((0, 0), (9, 9)), is_ellipse=True)
    oval = with_handle_moved(oval, np.array((0, 0)), (-1, 5))
    assert oval.is_ellipse and oval.geometry.bounds == pytest.approx((-1, 5, 9, 9))
    assert not len(handles(Annotation(box.geometry, extra={"isLocked": True})))


def test_a_hole_goes_with_its_outline():
    ring, island = shapely.box(0, 0, 9, 9) - shapely.box(1, 1, 2, 2), shapely.box(20, 0, 22, 2)
    both = Annotation(shapely.MultiPolygon([ring, island]))
    assert with_strands(both, {0: None}).geometry.equals(island)


@given(st.floats(0, 0.8))
def test_going_past_the_start_adds_nothing_to_the_perimeter(overshoot):
    turn = np.linspace(0, 2 * np.pi + overshoot, 300)
    loop = np.c_[np.cos(turn), np.sin(turn)] * (100 + turn / 3)[:, None]
    assert enclosed(without_overshoot(loop)).length == pytest.approx(2 * np.pi * 101, rel=0.015)


def test_a_click_finds_the_nearest_line_or_else_the_smallest_area():
    large, small = Annotation(shapely.box(0, 0, 99, 99)), Annotation(shapely.box(1, 10, 40, 40))
    lookup = Lookup({each.id: each for each in (small, large)})
    places = (20, 20), (70, 70), (-1, 20), (200, 0)
    assert [lookup.at(xy, 3) for xy in places] == [small, large, large, None]
    assert summary([large, small, Annotation.point((0, 0))], 1) == (
        "2 outlines of 9,801 µm² in all, 1 point"
    )


def test_a_figure_shows_each_pixel_where_the_view_puts_it(slide):
    turned = read_view(slide, np.array([[0.0, -1, 300], [1, 0, -100]]), (200, 150))
    assert np.array_equal(turned, np.rot90(slide.read(100, 100, 150, 200), -1))
    assert scale_bar(4, "µm", 300) == (250, "1 mm")
    assert scale_bar(2, "px", 300) == (250, "500 px (uncalibrated)")
