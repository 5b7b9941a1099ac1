"""The shipped encoder, with its real weights."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFilter
from skimage.data import immunohistochemistry

import napari_splice as ns
from napari_splice.embedding import (
    DEFAULT_ENCODER,
    ENCODERS,
    embed_region,
    load_encoder,
    make_recipe,
)
from napari_splice.errors import ModelError
from tests.embedding.images import cosines, slide_of
from tests.embedding.test_colour import paler_and_bluer

CHANGES = {
    "stain": paler_and_bluer,
    "turn": np.rot90,
    "focus": lambda image: np.asarray(Image.fromarray(image).filter(ImageFilter.GaussianBlur(1))),
    "codec": lambda image: ns.reconstruct(image, ratio=128).pixels,
}


def vector(pixels, path):
    with slide_of(np.ascontiguousarray(pixels), path) as slide:
        return embed_region(slide, ns.Box(0, 0, *slide.size), make_recipe()).vector


@pytest.fixture(scope="module")
def fields(data):
    """Skin and prostate, from two labs, neither of which it was trained on."""
    with ns.open_slide(data / "slides" / "cmu-1-small-region.svs") as skin:
        first = skin.read(900, 1900, 512, 512)
    with ns.open_slide(data / "slides" / "prostate-region.jpeg") as prostate:
        return first, prostate.read(700, 700, 1024, 1024, downsample=2)


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_copy_is_far_nearer_than_other_tissue(fields, tmp_path, change):
    skin, prostate, copy = (
        vector(pixels, tmp_path / f"{number}.tif")
        for number, pixels in enumerate([*fields, CHANGES[change](fields[0])])
    )
    assert 1 - cosines(skin, copy) < 0.15 * (1 - cosines(skin, prostate))


def test_an_immunostain_is_not_taken_for_the_same_tissue_in_h_and_e(tmp_path):
    brown = immunohistochemistry()
    stained, pink = (
        vector(brown, tmp_path / "a.tif"),
        vector(brown[..., [0, 2, 1]], tmp_path / "b.tif"),
    )
    turned = vector(np.rot90(brown), tmp_path / "c.tif")
    assert 1 - cosines(stained, pink) > 10 * (1 - cosines(stained, turned))


def test_a_tile_does_not_depend_on_its_batch(tiles):
    encoder = load_encoder(make_recipe())
    alone = np.vstack([encoder.encode_tiles([tile]) for tile in tiles])
    assert alone.shape == (3, ENCODERS[DEFAULT_ENCODER].features)
    np.testing.assert_allclose(encoder.encode_tiles(tiles), alone, atol=1e-3)


def test_an_archive_outlives_the_weights_that_shipped(
    textures, tmp_path, fresh_home, unloaded, monkeypatch
):
    spec = ENCODERS[DEFAULT_ENCODER]
    shipped = shutil.copy(spec.file, tmp_path / "shipped.safetensors")
    monkeypatch.setitem(ENCODERS, DEFAULT_ENCODER, replace(spec, file=shipped))
    images = {"a": textures["stroma"], "b": textures["lymphoid"]}
    for name, image in (images | {"query": images["b"][100:356, 50:306]}).items():
        slide_of(image, tmp_path / f"{name}.tif").close()
    with ns.Archive.create(tmp_path / "lab.splice") as archive:
        archive.add([tmp_path / "a.tif", tmp_path / "b.tif"], mpp=0.5)

    shipped.write_bytes(shipped.read_bytes()[:-1] + b"!")
    shutil.rmtree(fresh_home)
    unloaded.clear()
    with pytest.raises(ModelError, match="damaged"):
        make_recipe()
    with (
        ns.Archive.open(tmp_path / "lab.splice") as archive,
        ns.open_slide(tmp_path / "query.tif", mpp=0.5) as query,
    ):
        assert archive.search(query, region=ns.Box(0, 0, 256, 256)).matches[0].case.name == "b.tif"
