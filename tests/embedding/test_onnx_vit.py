"""Vision transformers in ONNX Runtime, and DINO with its real weights."""

import hashlib

import numpy as np
import pytest

from napari_splice.embedding import load_encoder, make_recipe
from napari_splice.embedding.encoders import early_token, loading, onnx_vit, vit_graph
from napari_splice.embedding.encoders.base import normalised
from napari_splice.embedding.encoders.weights import locate
from tests.embedding.images import cosines
from tests.embedding.tiny import tiny_encoder


@pytest.fixture(autouse=True)
def _on_the_cpu(monkeypatch, unloaded):
    monkeypatch.setattr(loading, "best_device", lambda: "cpu")


@pytest.fixture(scope="module")
def dino():
    return make_recipe("dino-s16")


def test_a_tile_does_not_depend_on_its_batch(tiny, tiles):
    encoder = load_encoder(tiny)
    assert encoder.runs_as == "int8 on the CPU"
    alone = np.vstack([encoder.encode_tiles([tile]) for tile in tiles])
    assert np.array_equal(encoder.encode_tiles(tiles), alone)


def test_the_conversion_is_kept_and_a_damaged_one_is_redone(
    tiles, tmp_path, fresh_home, unloaded, monkeypatch
):
    conversions, convert = [], onnx_vit._peaks
    monkeypatch.setattr(onnx_vit, "_peaks", lambda *a: conversions.append(1) or convert(*a))
    recipe = make_recipe(tiny_encoder(tmp_path))
    expected = load_encoder(recipe).encode_tiles(tiles)
    unloaded.clear()
    load_encoder(recipe)
    assert len(conversions) == 1

    (file,) = fresh_home.glob("cache/int8-1/*")
    file.write_bytes(file.read_bytes().replace(b"\x01\x02", b"\x02\x01"))
    unloaded.clear()
    assert np.array_equal(load_encoder(recipe).encode_tiles(tiles), expected)
    assert len(conversions) == 2


def test_int8_that_strays_gives_way_to_float32(tmp_path, fresh_home, monkeypatch):
    monkeypatch.setattr(vit_graph, "_LARGEST_WEIGHT", 1)
    assert load_encoder(make_recipe(tiny_encoder(tmp_path))).runs_as == "float32 on the CPU"


def test_dino_is_timms_at_either_precision(dino, tiles):
    timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")
    from napari_splice.embedding.encoders.torch_models import torch_encoder

    model = timm.create_model("vit_small_patch16_224", num_classes=0, checkpoint_path=locate(dino))
    with torch.inference_mode():
        images = np.stack([normalised(tile, dino.network) for tile in tiles[:2]])
        expected = model.eval()(torch.from_numpy(images)).numpy()
    exact = torch_encoder(dino.network, locate(dino), "cpu").encode_tiles(tiles[:2])
    np.testing.assert_allclose(exact[:, :384], expected, atol=1e-3)

    encoder = load_encoder(dino)
    quick = encoder.encode_tiles(tiles[:2])
    assert encoder.runs_as == "int8 on the CPU"
    assert cosines(quick[:, :384], expected).min() > 0.995
    assert np.mean((np.diff(quick[:, :384]) < 0) == (np.diff(expected) < 0)) > 0.96
    assert cosines(quick[0, 384:] - quick[1, 384:], exact[0, 384:] - exact[1, 384:]) > 0.995


def test_turning_a_tile_moves_its_vector_less_than_its_features(dino, textures):
    tile = textures["stroma"][:256, :256]
    features = load_encoder(dino).encode_tiles([tile, np.rot90(tile)])
    vectors = early_token.without_orientation(features, dino.network)
    assert np.linalg.norm(np.subtract(*vectors)) < 0.9 * np.linalg.norm(np.subtract(*features))


def test_the_directions_that_archives_depend_on_are_unchanged():
    assert (
        hashlib.sha256(early_token.ORIENTATIONS.read_bytes()).hexdigest()[:16] == "29320b8cfa015473"
    )
