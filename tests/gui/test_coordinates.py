import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from napari.components import ViewerModel
from napari.layers import Image

from napari_splice.gui.canvas.coordinates import Frame
from napari_splice.slide import Box

frames = st.builds(Frame, st.none() | st.floats(0.1, 20))
positions = st.integers(0, 200_000)


@given(frames, positions, positions)
def test_world_and_slide_coordinates_are_inverse(frame, x, y):
    assert np.allclose(frame.to_slide(frame.to_world((x, y))), (x, y))


@given(frames, st.integers(1, 4096), positions, positions)
def test_a_placed_array_has_its_corners_on_its_box(frame, cell, x, y):
    layer = Image(np.zeros((2, 3)), **frame.placement(cell, x, y))
    corners = [layer.data_to_world(corner) for corner in ((-0.5, -0.5), (1.5, 2.5))]
    assert np.allclose(corners, frame.rectangle(Box(x, y, 3 * cell, 2 * cell))[[0, 2]])


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_fitted_box_is_wholly_visible_and_fills_the_canvas(order):
    viewer, frame, box = ViewerModel(), Frame(0.25), Box(5000, 7000, 3000, 1000)
    viewer.dims.order = order
    frame.fit(viewer, box)
    assert viewer.scene.camera.center[1 + order.index(1)] == pytest.approx(6500 * 0.25, abs=1)
    visible = frame.visible_box(viewer)
    assert visible.intersection(box) == box
    assert visible.width < 1.1 * box.width
