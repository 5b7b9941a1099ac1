import itertools
import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from typer.testing import CliRunner

from napari_splice.alignment import Alignment, align, align_by_points
from napari_splice.cli import app
from napari_splice.errors import SettingError
from napari_splice.slide import open_slide

EOSIN, HAEMATOXYLIN = (0.1, 0.7, 0.3), (0.25, 0.22, 0.1)
INSIDE = np.array([(120, 110), (280, 120), (200, 200), (130, 190)], float)


def block(seed):
    """An oval of tissue, so that only its detail tells which way round it lies."""
    noise = np.random.default_rng(seed).normal(size=(300, 400))
    texture = sum(cv2.GaussianBlur(noise, (0, 0), width) * width for width in (2, 7))
    oval = cv2.ellipse(np.zeros((300, 400)), (200, 150), (160, 110), 0, 0, 360, 1, -1)
    return oval * np.clip(0.6 + 0.5 * texture, 0.05, 1.5)


@pytest.fixture
def mount(tmp_path):
    """Opens an image of a block in a stain, laid on glass by an alignment."""
    slides = []

    def mounted(amount, stain=EOSIN, laid=None, size=None, mpp=None):
        if laid is not None:
            amount = cv2.warpAffine(amount, laid.matrix, size)
        path = tmp_path / f"{len(slides)}.png"
        Image.fromarray((243 * np.exp(-amount[..., None] * stain)).astype(np.uint8)).save(path)
        slides.append(open_slide(path, mpp))
        return slides[-1]

    yield mounted
    for slide in slides:
        slide.close()


def about_the_middle(scale, degrees, mirrored, to):
    turn = Alignment.of(scale, degrees, to, mirrored=mirrored)
    return Alignment.of(shift=(-200, -150)).then(turn)


def miss(found, truth):
    return np.linalg.norm(found.apply(INSIDE) - truth.apply(INSIDE), axis=1).max()


@given(st.floats(0.1, 10), st.floats(-179, 179), st.floats(-1e5, 1e5), st.booleans())
def test_a_matrix_gives_back_what_it_was_made_of(scale, degrees, shift, mirrored):
    made = Alignment.of(scale, degrees, (shift, 7), mirrored=mirrored)
    fitted = Alignment.fitted(INSIDE[:2], made.apply(INSIDE[:2]), mirrored=mirrored)
    assert (fitted.scale, fitted.degrees) == pytest.approx((scale, degrees), abs=1e-6)
    assert fitted.mirrored == mirrored
    assert miss(fitted.then(made.inverse()), Alignment.of()) < 1e-5


def test_mirror_comes_first_and_turns_are_clockwise_on_screen():
    assert Alignment.of(degrees=90).apply((1, 0)) == pytest.approx((0, 1))
    assert Alignment.of(degrees=90, mirrored=True).apply((1, 0)) == pytest.approx((0, -1))


@pytest.mark.parametrize(
    ("scale", "degrees", "mirrored", "mpps"),
    [(1, 183, False, (None, None)), (1, 71, True, (None, None)), (2, -40, True, (8, 4)),
     (0.62, 130, False, (None, None)), (1.9, 10, False, (4, 4))],
)  # fmt: skip
def test_other_stain_at_any_turn_and_scale(mount, scale, degrees, mirrored, mpps):
    side = round(460 * scale)
    truth = about_the_middle(scale, degrees, mirrored, (side * 0.55, side / 2))
    a = mount(block(0), mpp=mpps[0])
    b = mount(block(0) ** 2, HAEMATOXYLIN, truth, (side + 90, side), mpps[1])
    found = align(a, b)
    assert found.reliable
    assert miss(found, truth) < 2


def test_the_same_outline_is_not_enough_and_nor_is_bare_glass(mount):
    a, blank, dot = mount(block(0)), mount(np.zeros((300, 400))), mount(np.ones((1, 3)))
    for pair in [(a, mount(block(1))), (a, blank), (blank, blank), (dot, a)]:
        found = align(*pair)
        assert not found.reliable
        assert np.isfinite(found.matrix).all()


def test_the_piece_in_view_is_the_one_that_fits(mount):
    left, right = (about_the_middle(1, *way) for way in [(20, 0, (240, 250)), (-65, 0, (700, 250))])
    moved = [cv2.warpAffine(block(n), m.matrix, (950, 500)) for n, m in enumerate((left, right))]
    a, b = mount(np.hstack([block(0), block(1)])), mount(sum(moved), HAEMATOXYLIN)
    assert miss(align(a, b, near=(200, 150)), left) < 2
    to_right = align(a, b, near=(600, 150))
    assert miss(Alignment.of(shift=(400, 0)).then(to_right), right) < 2


@pytest.mark.parametrize("mirrored", [False, True])
def test_two_clicks_are_met_exactly_and_the_tissue_decides_the_mirror(mount, mirrored):
    truth = about_the_middle(1, 115, mirrored, (230, 230))
    a, b = mount(block(0)), mount(block(0), HAEMATOXYLIN, truth, (460, 460))
    clicked = truth.apply(INSIDE[:2]) + np.array([(3, -2), (-2, 1)])
    found = align_by_points(a, b, INSIDE[:2], clicked)
    assert (found.mirrored, found.reliable) == (mirrored, True)
    assert found.apply(INSIDE[:2]) == pytest.approx(clicked)
    opposite = about_the_middle(1, 115, not mirrored, (230, 230))
    assert miss(align_by_points(a, b, INSIDE, opposite.apply(INSIDE)), opposite) < 1e-6


@pytest.mark.parametrize("points", [[(5, 5), (5, 5)], [(5, 5)], [(1, 2), (np.nan, 4)], INSIDE])
def test_clicks_that_decide_nothing_are_refused(mount, points):
    with pytest.raises(SettingError, match=r"1\.png"):
        align_by_points(mount(block(0)), mount(block(0)), INSIDE[:2], points)


@pytest.mark.parametrize(
    ("stain", "degrees", "mirrored"),
    [("cc10", 37, True), ("cd31", 200, False), ("ki67", 90, False), ("prospc", 305, True)],
)
def test_real_serial_sections_by_command(data, tmp_path, stain, degrees, mirrored):
    folder = data / "serial-sections"
    image = np.asarray(Image.open(folder / f"{stain}.jpg"))
    turn = Alignment.of(degrees=degrees, mirrored=mirrored)
    corners = turn.apply(list(itertools.product((0, image.shape[1]), (0, image.shape[0]))))
    turn = turn.then(Alignment.of(shift=-corners.min(axis=0)))
    size = np.ptp(corners, axis=0).astype(int).tolist()
    turned = cv2.warpAffine(image, turn.matrix, size, borderValue=(255,) * 3)
    Image.fromarray(turned).save(path := tmp_path / "b.tif")
    result = CliRunner().invoke(app, ["align", str(folder / "he.jpg"), str(path), "--json"])
    answer = json.loads(result.stdout)
    on_a, on_b = (np.loadtxt(folder / f"{s}.csv", delimiter=",", skiprows=1) for s in ("he", stain))
    errors = np.c_[on_a, np.ones(len(on_a))] @ np.transpose(answer["matrix"]) - turn.apply(on_b)
    assert answer["reliable"] is True
    assert np.median(np.hypot(*errors.T)) < 0.01 * np.hypot(*image.shape[:2])


def test_the_command_says_when_it_only_guesses(mount):
    a, b = mount(block(0)), mount(np.zeros((50, 50)))
    result = CliRunner().invoke(app, ["align", str(a.path), str(b.path)])
    assert "x' = 1.000000 x" in result.stdout
    assert "only a guess" in result.stderr
