"""The ten real overviews, against rectangles (left, top, right, bottom) that are model-labelled."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from napari_splice.patching import select, survey, tissue_mask
from napari_splice.slide import Box, open_slide

LABELS = {
    "blue-pen-and-fat.png": {
        "tissue": [(20, 92, 59, 160), (277, 255, 325, 264), (126, 243, 210, 277)],
        "glass": [(403, 268, 487, 310)],
        "pen": [(513, 218, 521, 250), (508, 154, 528, 162)],
    },
    "faint-stain.png": {"tissue": [(102, 241, 380, 361)], "glass": [(18, 482, 200, 554)]},
    "green-pen-over-tissue.png": {
        "tissue": [(256, 72, 443, 157), (68, 157, 145, 204)],
        "glass": [(324, 288, 511, 301)],
        "pen": [(221, 72, 225, 98), (385, 30, 410, 35), (400, 205, 420, 209)],
    },
    "green-pen-ring-and-fat.png": {
        "tissue": [(226, 225, 311, 276), (132, 55, 192, 97)],
        "glass": [(353, 319, 507, 387)],
        "pen": [(294, 101, 328, 105), (61, 290, 65, 330)],
    },
    "needle-biopsy-with-ink.jpeg": {
        "mpp": 4,
        "tissue": [(3190, 530, 3635, 750), (200, 150, 450, 300)],
        "glass": [(4400, 135, 5320, 310)],
        "pen": [(3770, 815, 3920, 905)],
    },
    "pale-ihc-and-coverslip-edge.png": {
        "tissue": [(718, 306, 836, 353), (1013, 228, 1130, 254), (600, 405, 630, 425)],
        "glass": [(0, 0, 1488, 120), (0, 120, 520, 452)],
    },
    "red-pen-ring.png": {
        "tissue": [(257, 228, 414, 340), (440, 130, 480, 220)],
        "glass": [(22, 16, 224, 105), (330, 485, 520, 529)],
        "pen": [(436, 44, 470, 60), (320, 385, 370, 400)],
    },
    "small-piece-and-slide-edge.png": {
        "tissue": [(70, 487, 125, 532)],
        "glass": [(200, 0, 469, 600)],
    },
    "three-pens-over-tissue.png": {
        "tissue": [(150, 125, 190, 185), (82, 463, 108, 473)],
        "glass": [(0, 512, 468, 525)],
        "pen": [(220, 314, 250, 320), (290, 39, 320, 45), (455, 280, 460, 320)],
    },
    "tissue-microarray.jpeg": {
        "mpp": 16,
        "tissue": [(85, 1440, 125, 1475)],
        "glass": [(0, 0, 1331, 1150)],
    },
}


def read(data, name):
    with Image.open(data / "overviews" / name) as image:
        return np.asarray(image), LABELS[name].get("mpp", 40)


def fractions(mask, name, *kinds):
    boxes = [box for kind in kinds for box in LABELS[name].get(kind, [])]
    return [mask[top:bottom, left:right].mean() for left, top, right, bottom in boxes]


@pytest.mark.parametrize("name", LABELS)
@pytest.mark.parametrize(
    ("scale", "tint"), [(1, (1, 1, 1)), (0.75, (0.95, 0.9, 0.8)), (1.25, (0.8, 0.75, 0.78))]
)
def test_tissue_is_kept_and_the_rest_dropped(data, name, scale, tint):
    rgb, mpp = read(data, name)
    mask = tissue_mask((rgb * np.float32(tint)).astype(np.uint8), mpp * scale)
    assert mask.shape == rgb.shape[:2]
    assert min(fractions(mask, name, "tissue")) > 0.93
    assert max(fractions(mask, name, "glass", "pen")) < 0.01


@pytest.mark.parametrize("name", [name for name in LABELS if "pen" in LABELS[name]])
def test_no_field_holds_pen(data, name):
    with open_slide(data / "overviews" / name, LABELS[name].get("mpp", 40)) as slide:
        found = survey(slide)
    assert len(found.lattice.boxes) > 80
    for left, top, right, bottom in LABELS[name]["pen"]:
        pen = Box(left, top, right - left, bottom - top)
        assert not any(box.intersection(pen) for box in found.lattice.boxes)
        row, column = (int(edge / found.tissue.downsample) + 1 for edge in (top, left))
        assert found.tissue.dropped[row, column]


def test_every_core_of_the_microarray_is_kept(data):
    rgb, mpp = read(data, "tissue-microarray.jpeg")
    cores, count = ndimage.label(ndimage.uniform_filter(rgb[..., 1], 21) < 215)
    assert count > 90
    assert ndimage.mean(tissue_mask(rgb, mpp), cores, range(1, count + 1)).min() > 0.8


def test_fat_is_kept_where_it_fills_the_image(data):
    rgb, mpp = read(data, "blue-pen-and-fat.png")
    assert tissue_mask(rgb[60:150, 20:75], mpp).mean() > 0.9


def test_glass_with_dust_holds_no_tissue(data):
    rgb, mpp = read(data, "pale-ihc-and-coverslip-edge.png")
    assert not tissue_mask(rgb[:, :520], mpp).any()


def test_a_sparse_cytospin_has_its_fields_on_the_spot(data):
    with open_slide(data / "odd-files" / "sparse-cytospin.png", 16.2) as slide:
        lattice = survey(slide).lattice
        middle = np.divide(slide.size, 2)
    centres = np.array(lattice.boxes)[:, :2] + lattice.size / 2
    from_middle = np.linalg.norm(centres - middle, axis=1) * 16.2
    assert np.count_nonzero(from_middle < 2000) > 40
    assert from_middle.max() < 4600  # The residue lies 5.5 mm out.


def test_no_field_lies_on_the_stained_glass_between_two_cores(data):
    with open_slide(data / "odd-files" / "pas-on-stained-glass.png", 8) as slide:
        lattice = survey(slide).lattice
        core = np.array([(slide.read(*box)[..., 1] < 150).mean() for box in lattice.boxes])
    assert len(core) > 18
    assert core[lattice.cells[:, 0] > 0].min() > 0.1  # The first row lies above the cores.
    assert core[select(lattice).fields].min() > 0.35
