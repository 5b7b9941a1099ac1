import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from skimage.data import immunohistochemistry

from napari_splice.embedding import embed_region, make_recipe
from napari_splice.embedding.colour import fit_colour, glass_colour, slide_colour
from napari_splice.errors import SettingError
from napari_splice.slide import Box, open_slide
from tests.embedding.images import on_glass, slide_of
from tests.embedding.tiny import tiny_encoder


def paler_and_bluer(image):
    density = -np.log((image + 1.0) / 256) @ [[0.75, 0.05, 0], [0.05, 0.55, 0], [0, 0, 0.5]]
    return (256 * np.exp(-density) * [0.97, 0.99, 1] - 1).round().clip(0, 255).astype(np.uint8)


def normalised(image):
    return fit_colour(image, glass_colour(image)).apply(image)


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


def test_two_stainings_of_real_tissue_come_to_look_alike(data):
    field = np.asarray(Image.open(data / "slides" / "prostate-region.jpeg").reduce(4))
    other = paler_and_bluer(field)
    assert difference(normalised(field), normalised(other)) < 0.2 * difference(field, other)


def test_an_immunostain_keeps_its_brown_and_blue():
    image = immunohistochemistry()
    assert np.allclose(fit_colour(image, glass_colour(image)).matrix, np.eye(3))
    assert difference(normalised(image), image) < 6


def test_a_real_immunostain_is_not_made_pink(data):
    with open_slide(data / "slides" / "OS-2-ndpi.ome.tif") as ki67:
        assert np.allclose(slide_colour(ki67).matrix, np.eye(3))
    with open_slide(data / "slides" / "OS-1-detail.ome.tif") as stained:
        assert not np.allclose(slide_colour(stained).matrix, np.eye(3), atol=0.05)


@given(arrays(np.uint8, st.tuples(st.integers(1, 6), st.integers(1, 6), st.just(3))))
def test_any_pixels_give_a_bounded_map(image):
    colour = fit_colour(image, glass_colour(image))
    assert np.all(np.abs(np.log(np.linalg.eigvalsh(colour.matrix))) <= np.log(3.001))
    assert colour.apply(image).shape == image.shape


def test_a_slide_has_one_map_however_much_glass_it_has(textures, tmp_path):
    tissue = np.tile(textures["stroma"], (2, 2, 1))
    with (
        slide_of(on_glass(tissue, 1200, 1200), tmp_path / "close.tif") as close,
        slide_of(on_glass(tissue, 4096, 4096), tmp_path / "wide.tif") as wide,
    ):
        assert difference(*(slide_colour(slide).apply(tissue) for slide in (close, wide))) < 4


def test_the_recipe_decides_whether_the_stain_moves_a_vector(textures, tmp_path):
    pixels, moved = on_glass(textures["lymphoid"], 600, 600), {}
    with (
        slide_of(pixels, tmp_path / "a.tif") as first,
        slide_of(paler_and_bluer(pixels), tmp_path / "b.tif") as second,
    ):
        for colour in ("normalised", "as scanned"):
            recipe = make_recipe(tiny_encoder(tmp_path), colour=colour)
            ours, theirs = (embed_region(s, Box(0, 0, 256, 256), recipe) for s in (first, second))
            moved[colour] = np.linalg.norm(ours.vector.astype(float) - theirs.vector)
            assert difference(ours.thumbnail, theirs.thumbnail) > 15
    assert moved["normalised"] < 0.3 * moved["as scanned"]
    with pytest.raises(SettingError, match="sepia"):
        make_recipe(tiny_encoder(tmp_path), colour="sepia")
