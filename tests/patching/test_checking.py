"""The closer look, on slides put together from real tissue at 4 µm/px."""

import cv2
import numpy as np
import pytest

from napari_splice.patching import save_mask, survey, tissue_mask
from napari_splice.patching.tissue import checking, network
from napari_splice.slide import open_slide
from tests.patching.slides import FIELD, MPP, drawn, opened, rectangle


@pytest.fixture(scope="module")
def section(data):
    """Three fields by two of real H&E."""
    with open_slide(data / "slides" / "prostate-region.jpeg", 0.5) as slide:
        return np.tile(slide.read(0, 0, 2048, 2048, mpp=MPP), (1, 2, 1))[:, : 3 * FIELD] / 245


def glass_with(*layers, size=(10, 6)):
    """Each layer is the light that it lets through, at a row and column of fields."""
    image = np.full((size[1] * FIELD, size[0] * FIELD, 3), 242.0)
    for light, row, column in layers:
        image[row * FIELD :, column * FIELD :][: len(light), : light.shape[1]] *= light
    return image.round().clip(0, 255).astype(np.uint8)


def dirt(rows, columns):
    """Specks on the coverslip, each of which is out of focus and so shows as a disc."""
    specks = np.random.default_rng(0).random((rows * FIELD, columns * FIELD)) < 0.004
    disc = cv2.circle(np.zeros((21, 21)), (10, 10), 6, 1, -1)
    blurred = cv2.GaussianBlur(cv2.filter2D(specks.astype(float), -1, disc), (0, 0), 1.5)
    return 1 - 0.05 * blurred[..., None] * (0.9, 1, 0.9)


def cells(slide, **options):
    return {tuple(cell) for cell in survey(slide, **options).lattice.cells.tolist()}


def block(rows, columns):
    return {(row, column) for row in rows for column in columns}


def test_dirt_that_passes_for_fat_from_afar_is_dropped(tmp_path, section):
    image = glass_with((section, 2, 1), (dirt(4, 5), 1, 4))
    assert tissue_mask(image, MPP)[FIELD : 5 * FIELD, 4 * FIELD : 9 * FIELD].mean() > 0.5
    with opened(tmp_path, image) as slide:
        assert cells(slide) == block((2, 3), (1, 2, 3))


def test_painted_dirt_stays(tmp_path, section, fresh_home):
    with opened(tmp_path, glass_with((section, 2, 1), (dirt(4, 5), 1, 4))) as slide:
        painted = np.zeros((6, 10), bool)
        painted[2:4, 5:7] = True
        save_mask(slide, painted, FIELD)
        assert cells(slide) == block((2, 3), (5, 6))


def test_a_crumb_without_colour_is_found(tmp_path, section):
    crumb = section[:100, :100].mean(axis=2, keepdims=True) ** 0.4
    image = glass_with((section, 2, 1), (crumb, 1, 7))
    assert not tissue_mask(image, MPP)[:, 6 * FIELD :].any()
    with opened(tmp_path, image) as slide:
        assert cells(slide) == block((2, 3), (1, 2, 3)) | {(1, 7)}


def test_colloid_stays_although_it_has_no_cells(tmp_path, section):
    gland = np.tile(section, (2, 2, 1))
    gland[FIELD : 3 * FIELD, FIELD : 5 * FIELD] = (0.97, 0.86, 0.93)
    with opened(tmp_path, glass_with((gland, 1, 2))) as slide:
        assert cells(slide) == block(range(1, 5), range(2, 8))


def test_a_scan_that_is_all_out_of_focus_keeps_its_tissue(tmp_path, section):
    image = cv2.GaussianBlur(glass_with((np.tile(section, (2, 2, 1)) ** 0.4, 1, 2)), (0, 0), 14)
    with opened(tmp_path, image) as slide:
        assert cells(slide) >= block(range(1, 5), range(2, 8))


def test_few_squares_are_read_and_only_once(tmp_path, section, monkeypatch):
    boxes, read = [], network.read_light
    monkeypatch.setattr(network, "read_light", lambda s, b, *a: boxes.append(b) or read(s, b, *a))
    monkeypatch.setattr(checking, "MOST_SQUARES", 55)
    with opened(tmp_path, glass_with((section, 2, 1), (dirt(8, 12), 1, 4), size=(17, 10))) as slide:
        survey(slide)
        survey(slide, within=[rectangle(FIELD, 2 * FIELD, FIELD, FIELD)])
    assert len(set(boxes)) == len(boxes) == 55


def test_the_shadow_of_the_slides_edge_costs_no_field(tmp_path):
    image = drawn((1536, 768), (256, 0, 1024, 512))
    shadow = np.interp(np.arange(768), (0, 20, 45), (0.6, 0.6, 1))[:, None, None]
    image[:30] = 242
    with opened(tmp_path, (image * shadow).astype(np.uint8)) as slide:
        assert cells(slide) == block(range(4), range(2, 10))
        assert survey(slide).tissue.dropped[1].all()
