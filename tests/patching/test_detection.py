import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from napari_splice.errors import SettingError
from napari_splice.patching import tissue_mask
from tests.patching import scenes
from tests.patching.scenes import MPP, PENS, PIGMENTS, SHAPE, texture

STAINS = {
    "H&E": (205, 130, 180),
    "negative IHC": (165, 188, 215),
    "trichrome": (110, 150, 215),
    "DAB": (175, 140, 105),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def glass(colour=242):
    return np.full((*SHAPE, 3), colour, np.uint8)


@pytest.mark.parametrize("strength", [1, 0.6])
@pytest.mark.parametrize("colour", PENS)
def test_pen_of_any_colour_is_dropped_on_glass_and_on_tissue(rng, colour, strength):
    rgb, tissue = scenes.section([texture()], rng)
    marked, pen = scenes.with_pen(rgb, rng, PENS[colour], strength)
    mask = tissue_mask(marked, MPP)
    assert mask[pen].mean() < 0.01
    assert mask[tissue & (cv2.dilate(pen.view(np.uint8), np.ones((13, 13))) == 0)].mean() > 0.98


@pytest.mark.parametrize("colour", PENS)
def test_pen_alone_is_no_tissue(rng, colour):
    assert not tissue_mask(scenes.with_pen(glass(), rng, PENS[colour])[0], MPP).any()


@pytest.mark.parametrize("pigment", PIGMENTS)
def test_pigment_stays_beside_pen(rng, pigment):
    rgb, tissue = scenes.section([texture()], rng)
    rgb, place = scenes.with_pigment(rgb, tissue, rng, PIGMENTS[pigment])
    cv2.line(rgb, (470, 30), (490, 250), PENS["black"], 14)
    cv2.line(rgb, (20, 30), (30, 250), PENS["red"], 14)
    assert tissue_mask(rgb, MPP)[place].mean() > 0.98


@pytest.mark.parametrize("stain", STAINS)
@pytest.mark.parametrize("ink", ["black", "blue", "green"])
def test_tissue_at_an_inked_margin_stays(rng, stain, ink):
    rgb, tissue = scenes.section([texture(colour=STAINS[stain])], rng)
    inked, margin = scenes.with_inked_margin(rgb, tissue, PENS[ink])
    assert tissue_mask(inked, MPP)[margin].mean() > 0.98


@pytest.mark.parametrize("stain", STAINS)
def test_a_needle_core_is_no_stroke_even_where_pen_touches_it(rng, stain):
    rgb, tissue = scenes.section([texture(colour=STAINS[stain])], rng)
    cv2.line(rgb, (100, 325), (110, 395), PENS["green"], 12)
    mask = tissue_mask(rgb[320:], MPP)
    assert mask[:, 130:][tissue[320:, 130:]].mean() > 0.98
    assert not mask[10:70, 103:107].any()


def test_edges_dust_bubbles_and_unscanned_areas_are_dropped(rng):
    rgb, tissue = scenes.section([texture()], rng, glass=(232, 226, 205))
    rgb[:, :25], rgb[:15] = 0, 255
    cv2.line(rgb, (25, 310), (519, 325), (70, 70, 62), 3, cv2.LINE_AA)
    cv2.circle(rgb, (470, 70), 30, (60, 60, 55), 2, cv2.LINE_AA)
    for x in range(40, 500, 20):
        cv2.circle(rgb, (x, 25), 1 + x % 3, (70, 62, 50), -1, cv2.LINE_AA)
    mask = tissue_mask(rgb, MPP)
    assert mask[tissue].mean() > 0.99
    assert not mask[cv2.dilate(tissue.view(np.uint8), np.ones((11, 11))) == 0].any()


@pytest.mark.parametrize("stain", [(150, 148, 150), (226, 224, 222)], ids=["silver", "pale IHC"])
def test_a_core_without_colour_is_tissue(rng, stain):
    rgb, tissue = scenes.section([texture(colour=stain)], rng)
    mask = tissue_mask(rgb[310:], MPP)
    assert mask[tissue[310:]].mean() > 0.97
    assert mask[~tissue[310:]].mean() < 0.03


def test_glass_that_took_some_stain_is_dropped(rng):
    rgb, tissue = scenes.section([texture(colour=(130, 70, 160))], rng)
    film = cv2.GaussianBlur(tissue.astype(float), (0, 0), 25) * ~tissue
    stained = rgb * np.exp(-film[..., None] * (0.15, 0.3, 0.05))
    mask = tissue_mask(stained.round().astype(np.uint8), MPP)
    assert mask[tissue].mean() > 0.99
    assert mask[cv2.dilate(tissue.view(np.uint8), np.ones((7, 7))) == 0].mean() < 0.01


@pytest.mark.parametrize(("blur", "kept"), [(0.01, 1), (1.3, 0)], ids=["fat", "dirt"])
def test_faint_grain_is_tissue_only_if_it_is_in_focus(rng, blur, kept):
    rgb = glass()
    rgb[:400, :150] = texture(side=400)[:, :150]
    specks = cv2.GaussianBlur(rng.exponential(size=(200, 200)), (0, 0), blur)
    faint = (specks - specks.min()) * (2 if blur > 1 else 5) / specks.std()
    rgb[100:300, 150:350] -= faint.round().astype(np.uint8)[..., None]
    assert tissue_mask(rgb, MPP / 2)[120:280, 170:330].mean() == pytest.approx(kept, abs=0.05)


@pytest.mark.parametrize("degrees", [0, 20, 45])
def test_a_dry_streaky_pen_is_dropped(rng, degrees):
    rgb, tissue = scenes.section([texture()], rng)
    marked, pen = scenes.with_dry_pen(rgb, rng, PENS["red"], degrees)
    mask = tissue_mask(marked, MPP)
    assert mask[pen].mean() < 0.01
    assert mask[tissue].mean() > 0.99


def test_scattered_cells_count_only_on_a_slide_without_a_section(rng):
    y, x = np.indices(SHAPE)
    spot = np.hypot(x - 450, y - 60) < 55
    cells = spot & (rng.random(SHAPE) < 0.04)
    alone, (beside, _) = glass(), scenes.section([texture()], rng)
    alone[cells] = beside[cells] = (228, 226, 232)
    mask = tissue_mask(alone, MPP)
    assert mask[spot].mean() > 0.75
    assert mask[~spot].mean() < 0.01
    assert tissue_mask(beside, MPP)[spot].mean() < 0.05


@pytest.mark.parametrize("colour", [242, 255, (232, 226, 205), (244, 235, 240), 190, 0])
@pytest.mark.parametrize("noise", [0, 1, 2])
def test_blank_glass_holds_no_tissue(rng, colour, noise):
    noisy = (glass(colour) + rng.normal(0, noise, (*SHAPE, 3))).round().clip(0, 255)
    assert not tissue_mask(noisy.astype(np.uint8), MPP).any()


@pytest.mark.parametrize("colour", [STAINS["H&E"], (238, 220, 232)])
def test_a_blurred_scan_is_still_tissue(rng, colour):
    rgb, tissue = scenes.section([texture(colour=colour)], rng)
    rgb, tissue = rgb[40:300, 60:420], tissue[40:300, 60:420]
    assert tissue_mask(cv2.GaussianBlur(rgb, (0, 0), 2), MPP)[tissue].mean() > 0.98


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 40), st.just(3))),
    st.sampled_from([0.1, 0.5, 16, 40, 300, 5000]),
)
def test_any_image_gets_a_mask_of_its_size(rgb, mpp):
    mask = tissue_mask(rgb[::-1], mpp)
    assert (mask.shape, mask.dtype) == (rgb.shape[:2], bool)


@pytest.mark.parametrize(("rgb", "mpp"), [(glass() / 255, 32), (glass()[..., 0], 32), (glass(), 0)])
def test_refuses_what_it_would_misread(rgb, mpp):
    with pytest.raises(SettingError):
        tissue_mask(rgb, mpp)
