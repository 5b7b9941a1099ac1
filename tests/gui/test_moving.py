import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from qtpy.QtCore import Qt

from napari_splice.gui.canvas.tools import Tool
from napari_splice.gui.canvas.view import View, corners_of, inverse
from napari_splice.slide import Box

QUARTERS = {
    (500, 400): (200, 40, 40),
    (1500, 400): (40, 40, 200),
    (500, 1100): (40, 160, 40),
    (1500, 1100): (220, 200, 40),
}
points = st.tuples(st.floats(0, 1e5), st.floats(0, 1e5))
views = st.builds(
    View, points, st.floats(0.005, 8), st.floats(0, 359), st.booleans(), st.just((900, 600))
)


def write_quarters(path, mpp=0.5):
    rgb = np.empty((1536, 2048, 3), np.uint8)
    for (x, y), colour in QUARTERS.items():
        rgb[y // 768 * 768 :, x // 1024 * 1024 :][:768, :1024] = colour
    scale = {"resolution": (1e4 / mpp,) * 2, "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(path, rgb, tile=(256, 256), compression="zlib", **scale)
    return path


def assert_quarters(window, pane=None):
    for point, colour in QUARTERS.items():
        assert window.colour_at(*point, pane) == pytest.approx(colour, abs=3)


@given(views, views, points)
def test_views_convert_fit_and_carry_consistently(view, other, point):
    assert np.allclose(view.to_slide(view.to_screen(point)), point, atol=1e-4)
    assert np.allclose(view.matrix @ (*point, 1), view.to_screen(point), atol=1e-4)
    x, y = view.to_screen(point)
    assert np.allclose(view.flipped().to_screen(point), (900 - x, y), atol=1e-4)
    box = Box(5000, 7000, 3000, 1000)
    reach = np.abs(view.fitted(box).to_screen(corners_of(box)) / (450, 300) - 1).max()
    assert 0.9 < reach < 1
    matrix = view.matrix_to(other)
    assert np.allclose(view.carried(matrix).corners, other.corners, atol=0.05)
    assert np.allclose(other.carried(inverse(matrix)).corners, view.corners, atol=0.05)


def test_a_turned_and_mirrored_slide_follows_mouse_keys_and_tools(window, tmp_path):
    window.drop(write_quarters(tmp_path / "quarters.tiff"))
    canvas, pane = window.canvas, window.canvas.main
    canvas.moving.slider.setValue(90)
    window.settle()
    height, width = window.pixels().shape[:2]  # The top left has gone to the top right.
    assert tuple(window.pixels()[height // 4, width // 2 + 60]) == QUARTERS[500, 400]
    for key in (Qt.Key.Key_BracketLeft, Qt.Key.Key_BracketLeft, Qt.Key.Key_F):
        window.press(key)
    assert canvas.moving.turn.text() == "-60°" and "mirrored" in pane.power.text()
    assert_quarters(window)

    target = window.on_screen(900, 700)
    window.drag((700, 600), (800, 600), (900, 700))
    assert window.on_screen(700, 600) == pytest.approx(target, abs=2)
    window.hover(1500, 400)
    assert pane.frame.to_slide(window.viewer.cursor.position) == pytest.approx((1500, 400), abs=5)
    window.press(Qt.Key.Key_Right)
    assert window.on_screen(700, 600) == pytest.approx(target - (0.15 * width, 0), abs=2)

    pane.look_at((1024, 768))
    window.press(Qt.Key.Key_6)
    assert canvas.moving.magnification.text() == "40×"
    screen = window.pixels()  # Every corner of a slanted view is read.
    assert {tuple(screen[y, x]) for y in (2, -90) for x in (2, -3)} <= set(QUARTERS.values())

    seen, tool, before = [], Tool("Probe", key="P"), pane.view
    tool.press = tool.release = lambda pointer: seen.append(pointer.xy)
    canvas.tools.add(tool, 5)
    window.press(Qt.Key.Key_P)
    window.drag((1000, 700), (1050, 760))
    assert np.allclose(seen, [(1000, 700), (1050, 760)]) and pane.view == before
    window.drag((1000, 700), (1050, 760), button=Qt.MouseButton.RightButton)
    assert len(seen) == 2 and pane.view.centre == pytest.approx((974, 708), abs=1)
    window.press(Qt.Key.Key_Escape)
    assert canvas.tools.buttons[canvas.tools.move].isChecked()

    window.viewer.dims.transpose()  # napari's own button.
    window.press(Qt.Key.Key_0)
    assert_quarters(window)
    window.press(Qt.Key.Key_Backslash)
    assert canvas.moving.turn.text() == "Turn"
    assert_quarters(window)
