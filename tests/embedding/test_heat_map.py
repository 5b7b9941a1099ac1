import numpy as np
import pytest

from napari_splice.embedding import embed_region, like_tissue, load_encoder
from napari_splice.patching import CollageSettings, survey
from napari_splice.slide import Box
from tests.embedding.images import on_glass, slide_of


@pytest.fixture(scope="module")
def scene(textures, tiny, tmp_path_factory):
    """48 fields of 2 × 2 tiles: two columns lymphoid, six stroma, then glass."""
    row = np.hstack([textures["lymphoid"]] * 2 + [textures["stroma"]] * 6)
    pixels = on_glass(np.tile(row, (6, 1, 1)), 3072, 4608)
    with slide_of(pixels, tmp_path_factory.mktemp("slide") / "a.tif") as slide:
        lattice = survey(slide, CollageSettings(field_um=256)).lattice
        yield slide, lattice, embed_region(slide, Box(300, 300, 1, 1), tiny), tiny


@pytest.fixture
def embedded(tiny, monkeypatch, fresh_home):
    """Every tile that reaches the encoder, on one thread and with a cold cache."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    encoder, seen = load_encoder(tiny), []
    encode = encoder.encode_tiles
    monkeypatch.setattr(encoder, "encode_tiles", lambda t: seen.extend(t) or encode(t))
    return seen


def test_maps_grow_from_scattered_fields_to_every_tile(scene, embedded):
    first, last = like_tissue(*scene)
    assert (first.complete, last.complete) == (False, True)
    assert (first.measured.sum(), last.measured.sum(), len(embedded)) == (128, 192, 192)
    for found in (first, last):
        assert (found.cell, found.similarity.shape) == (256, (12, 18))
        assert np.nanmin(found.similarity[:, :4]) > np.nanmax(found.similarity[:, 4:16])
        assert np.isnan(found.similarity[:, 16:]).all()


def test_an_abandoned_map_is_resumed_and_a_finished_one_is_free(scene, embedded):
    maps = like_tissue(*scene)
    next(maps)
    maps.close()
    embedded.clear()
    *_, last = like_tissue(*scene)
    (again,) = like_tissue(*scene)
    assert len(embedded) == 192 - 128
    np.testing.assert_allclose(again.similarity, last.similarity, atol=1e-2)


def test_the_cache_may_be_damaged(scene, embedded, fresh_home):
    list(like_tissue(*scene))
    (file,) = fresh_home.glob("cache/tile-vectors*/*")
    file.write_bytes(file.read_bytes()[:999])
    assert list(like_tissue(*scene))[-1].measured.sum() == 192
    assert len(embedded) == 2 * 192


def test_a_slide_of_one_tile_is_like_itself(tiny, textures, tmp_path):
    with slide_of(textures["stroma"][:200, :200], tmp_path / "a.tif") as slide:
        query = embed_region(slide, Box(9, 9, 1, 1), tiny)
        (only,) = like_tissue(slide, survey(slide).lattice, query, tiny)
    assert only.similarity.tolist() == [[pytest.approx(1)]]


def test_damaged_tiles_are_not_measured(scene, textures, embedded, tmp_path):
    pixels = np.tile(textures["stroma"], (2, 2, 1))
    with slide_of(pixels, tmp_path / "whole.tif") as slide:
        lattice = survey(slide).lattice
    with slide_of(pixels, tmp_path / "a.tif", damaged=[5]) as slide:
        *_, last = like_tissue(slide, lattice, *scene[2:])
    assert np.argwhere(np.isnan(last.similarity)).tolist() == [[1, 1]]
    assert len(embedded) == 15
