from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from napari_splice.embedding import embed_collage, embed_region, load_encoder, minmax_barcodes
from napari_splice.embedding.regions import REGION_TILES
from napari_splice.embedding.tiles import cover
from napari_splice.errors import NoTissueError, SlideError, UncalibratedError
from napari_splice.patching import save_mask, select, survey
from napari_splice.progress import Cancelled
from napari_splice.slide import Box
from tests.embedding.images import cosines, on_glass, slide_of


def embed(slide, recipe, *progress):
    return list(embed_collage(slide, select(survey(slide).lattice), recipe, *progress))


@given(st.integers(1, 3000), st.integers(1, 3000), st.floats(100, 600))
def test_tiles_cover_a_box_and_never_leave_it(width, height, side):
    box = Box(7, 9, width, height)
    tiles = cover(box, side)
    assert all(tile.intersection(box) == tile for tile in tiles)
    assert {tile[2:] for tile in tiles} == {(min(round(side), width), min(round(side), height))}
    assert sum(tile.width * tile.height for tile in tiles) >= 0.9 * width * height


def test_glass_does_not_dilute_a_field(tiny, textures, tmp_path):
    tissue = np.tile(textures["lymphoid"], (2, 1, 1))
    with slide_of(on_glass(tissue, 1024, 1024), tmp_path / "a.tif") as slide:
        (patch,) = embed(slide, tiny)
    assert patch.tile_boxes == [Box(x, y, 256, 256) for y in range(0, 1024, 256) for x in (0, 256)]
    expected = load_encoder(tiny).encode_tiles(
        [tissue[y : y + h, x : x + w] for x, y, w, h in patch.tile_boxes]
    )
    assert np.array_equal(patch.tile_vectors, expected.astype(np.float16))
    assert np.array_equal(patch.barcode, minmax_barcodes(expected.mean(axis=0)[None])[0])
    assert patch.thumbnail.shape == (160, 160, 3)


@pytest.mark.parametrize(("height", "width", "count"), [(460, 500, 4), (224, 224, 1), (90, 500, 2)])
def test_a_small_image_is_one_patch_and_is_not_padded(
    tiny, textures, tmp_path, height, width, count
):
    pixels = textures["stroma"][:height, :width]
    with slide_of(pixels, tmp_path / "a.tif") as slide:
        (patch,) = embed(slide, tiny)
    assert (patch.box, patch.share, len(patch.tile_boxes)) == (Box(0, 0, width, height), 1, count)
    last = load_encoder(tiny).encode_tiles([pixels[-256:, -256:]])
    assert np.array_equal(patch.tile_vectors[-1:], last.astype(np.float16))


def test_a_finer_scan_gives_the_same_tiles(tiny, textures, tmp_path):
    finer = np.asarray(Image.fromarray(textures["stroma"]).resize((1024, 1024), Image.LANCZOS))
    with (
        slide_of(textures["stroma"], tmp_path / "20x.tif") as first,
        slide_of(finer, tmp_path / "40x.tif", mpp=0.25) as second,
    ):
        (at_20x,), (at_40x,) = embed(first, tiny), embed(second, tiny)
    assert at_40x.tile_boxes == [Box(*np.multiply(box, 2)) for box in at_20x.tile_boxes]
    assert cosines(at_20x.tile_vectors, at_40x.tile_vectors).min() > 0.99


def test_patches_come_largest_share_first_and_can_be_cancelled(tiny, textures, tmp_path):
    fields = [textures[name] for name in ("stroma", "lymphoid", "lymphoid", "lymphoid")]
    pixels = np.hstack([np.tile(field, (2, 2, 1)) for field in fields])

    def cancel(stage, done, total):
        if done == 1:
            raise Cancelled

    with slide_of(pixels, tmp_path / "a.tif") as slide:
        assert [patch.share for patch in embed(slide, tiny)] == [0.75, 0.25]
        with pytest.raises(Cancelled):
            embed(slide, tiny, cancel)


def test_a_damaged_tile_is_never_embedded(tiny, textures, tmp_path):
    pixels = np.tile(textures["lymphoid"], (2, 2, 1))
    with slide_of(pixels, tmp_path / "whole.tif") as slide:
        collage = select(survey(slide).lattice)
    with slide_of(pixels, tmp_path / "a.tif", damaged=[5]) as slide:
        (patch,) = embed_collage(slide, collage, tiny)
        assert len(patch.tile_boxes) == 15
        assert Box(256, 256, 256, 256) not in patch.tile_boxes
        with pytest.raises(SlideError, match="damaged"):
            embed_region(slide, Box(384, 384, 1, 1), tiny)
    with (
        slide_of(pixels, tmp_path / "b.tif", damaged=range(16)) as slide,
        pytest.raises(SlideError, match=r"b\.tif is damaged"),
    ):
        list(embed_collage(slide, collage, tiny))


@pytest.fixture(scope="module")
def half_tissue(textures, tmp_path_factory):
    pixels = on_glass(np.tile(textures["lymphoid"], (4, 3, 1)), 2048, 3072)
    with slide_of(pixels, tmp_path_factory.mktemp("slide") / "half.tif") as slide:
        yield slide


@pytest.mark.parametrize(
    ("asked", "used"),
    [
        (Box(600, 700, 0, 0), Box(473, 573, 256, 256)),
        (Box(3, 2047, 1, 1), Box(0, 1792, 256, 256)),
        (Box(100, 100, 120, 90), Box(100, 100, 120, 90)),
        (Box(-50, -50, 500, 400), Box(0, 0, 450, 350)),
    ],
)
def test_a_click_grows_to_a_tile_and_a_box_is_clipped(tiny, half_tissue, asked, used):
    assert embed_region(half_tissue, asked, tiny).box == used


def test_a_lobe_is_a_bounded_sample_of_its_tissue(tiny, half_tissue):
    patch = embed_region(half_tissue, Box(0, 0, *half_tissue.size), tiny)
    assert len(patch.tile_boxes) == len(patch.tile_vectors) == REGION_TILES
    assert {box.x for box in patch.tile_boxes} == set(range(0, 1536, 128))
    assert {box.y for box in patch.tile_boxes} == set(range(0, 1793, 128))


@pytest.mark.parametrize(
    ("box", "error", "words"),
    [
        (Box(2500, 900, 1, 1), NoTissueError, "holds no tissue"),
        (Box(4000, 0, 99, 99), SlideError, "outside half.tif"),
        (Box(0, 0, -5, 99), SlideError, "negative"),
    ],
)
def test_a_region_without_tissue_is_refused(tiny, half_tissue, box, error, words):
    with pytest.raises(error, match=words):
        embed_region(half_tissue, box, tiny)


def test_a_region_that_the_user_painted_is_tissue(tiny, half_tissue, fresh_home):
    save_mask(half_tissue, np.ones((32, 48), bool), 64)
    assert len(embed_region(half_tissue, Box(2500, 900, 1, 1), tiny).tile_boxes) == 1


def test_a_region_needs_a_calibration(tiny, textures, tmp_path):
    with (
        slide_of(textures["stroma"], tmp_path / "a.tif", mpp=None) as slide,
        pytest.raises(UncalibratedError),
    ):
        embed_region(slide, Box(0, 0, 300, 300), tiny)


def test_a_tile_is_averaged_with_the_wider_tiles_that_it_lies_in(tiny, textures, tmp_path):
    pixels = np.tile(np.hstack([textures["stroma"], textures["lymphoid"]]), (2, 1, 1))
    encode = load_encoder(tiny).encode_tiles
    recipe = replace(tiny, lower_powers=(2, 4))
    with slide_of(pixels, tmp_path / "a.tif") as slide:
        collage = select(survey(slide).lattice)
        (field,) = embed_collage(slide, collage, recipe)
        small = embed_region(slide, Box(0, 0, 512, 512), recipe)
    own, wider, whole = encode([pixels[:256, :256], pixels[:512, :512], pixels])
    (halved,) = encode([cv2.resize(pixels[:512, :512], (256, 256), interpolation=cv2.INTER_AREA)])
    np.testing.assert_allclose(field.tile_vectors[0], (own + wider + whole) / 3, atol=5e-3)
    np.testing.assert_allclose(field.vector, field.tile_vectors.mean(axis=0), atol=5e-3)
    # Nothing outside a region is looked at.
    np.testing.assert_allclose(
        small.vector, (small.tile_vectors.mean(axis=0) + halved) / 2, atol=5e-3
    )

    with slide_of(pixels, tmp_path / "b.tif", damaged=[15]) as slide:
        (patch,) = embed_collage(slide, collage, recipe)
    np.testing.assert_allclose(patch.tile_vectors[0], (own + wider) / 2, atol=5e-3)


@pytest.mark.parametrize("radius", [40, 150, 400])
def test_nothing_outside_a_loop_changes_its_vector(tiny, textures, tmp_path, radius):
    turn = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    loop = [512 + radius * np.stack([np.cos(turn), np.sin(turn)], axis=1)]
    inside = np.hypot(*np.indices((1024, 1024)) - 511.5)[..., None] < radius + 3
    lesion, vectors = np.tile(textures["lymphoid"], (2, 2, 1)), []
    for name, around in textures.items():
        pixels = np.where(inside, lesion, np.tile(around, (2, 2, 1)))
        with slide_of(pixels, tmp_path / f"{name}.tif") as slide:
            vectors.append(embed_region(slide, loop, tiny).vector)
    assert np.array_equal(*vectors)
