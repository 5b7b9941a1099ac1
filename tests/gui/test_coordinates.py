import numpy as np
from hypothesis import given
from hypothesis import strategies as st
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
