from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_splice.errors import ModelError, StreamError
from napari_splice.vae import SHIPPED_WEIGHTS, compact_codec, load_codec, psnr, stream
from napari_splice.vae.compact import CompactVAE
from napari_splice.vae.compact_codec import CompactCodec
from napari_splice.vae.layers import ToPixels
from tests.vae.images import tissue


@pytest.fixture(scope="module")
def codec():
    return load_codec()


def test_the_shipped_weights_fit_the_wheel():
    assert SHIPPED_WEIGHTS.stat().st_size <= 5_000_000


@settings(max_examples=12)
@given(st.integers(1, 150), st.integers(1, 150), st.integers(60, 3000))
def test_any_size_comes_back_within_its_budget(codec, height, width, budget):
    data = codec.encode(tissue(height, width), budget)
    assert len(data) <= budget
    assert codec.decode(data).shape == (height, width, 3)


def test_noise_and_pure_colours_are_coded_too(codec):
    noise = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
    assert len(codec.encode(noise, 400)) <= 400
    blocks = np.kron(noise[:3, :3] // 128 * 255, np.ones((32, 32, 1), np.uint8))
    assert psnr(blocks, codec.decode(codec.encode(blocks, 3000))) > 20


def test_tiles_leave_no_seam(codec, monkeypatch):
    monkeypatch.setattr(compact_codec, "WORKERS", 1)
    rgb = tissue(400, 336)
    features = codec.analyse(rgb)
    whole = codec.synthesise(features, 600)
    monkeypatch.setattr(compact_codec, "_TILE", 9)
    np.testing.assert_allclose(codec.analyse(rgb), features, atol=1e-3)
    assert np.abs(codec.synthesise(features, 600).astype(int) - whole).max() <= 1


def test_chunks_coded_apart_join_without_a_seam(codec):
    rgb = tissue(256, 384)
    features = codec.analyse(rgb)
    halves = [codec.pack(half, 600).latents for half in np.hsplit(features, 2)]
    joined = codec.synthesise(np.hstack(halves), 600)
    whole = codec.synthesise(codec.pack(features, 600).latents, 600)
    join = np.s_[:, 188:196]
    assert (
        psnr(rgb[join].copy(), joined[join].copy())
        > psnr(rgb[join].copy(), whole[join].copy()) - 0.5
    )


def test_the_correction_takes_out_a_cast(codec):
    rgb = tissue(208, 208)
    latents = codec.pack(codec.analyse(rgb), 700).latents
    tinted = (rgb * [0.95, 1, 0.9] + [4, 0, 12]).astype(np.uint8)
    correction = codec.fit_correction(tinted, latents, 700)
    before, after = codec.synthesise(latents, 700), codec.synthesise(latents, 700, correction)
    assert np.abs(before.mean((0, 1)) - tinted.mean((0, 1))).max() > 2
    assert np.abs(after.mean((0, 1)) - tinted.mean((0, 1))).max() < 0.5
    assert psnr(tinted, after) > psnr(rgb, before)


def test_threads_share_one_codec(codec):
    def both_ways(budget):
        data = codec.encode(tissue(128, 128), budget)
        return data, codec.decode(data).tobytes()

    before = torch.get_num_threads()
    budgets = [200, 400, 800, 1600]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(both_ways, budgets)) == list(map(both_ways, budgets))
    both_ways(200)
    assert torch.get_num_threads() == before


def test_damaged_newer_and_foreign_streams_are_refused(codec, monkeypatch):
    data = codec.encode(tissue(64, 64), 200)
    for damaged in (b"", data[:-1], data[:30] + bytes([data[30] ^ 1]) + data[31:]):
        with pytest.raises(StreamError, match="damaged"):
            codec.decode(damaged)
    with pytest.raises(ModelError, match="another model"):
        CompactCodec(CompactVAE(), "ab" * 32).decode(data)
    monkeypatch.setattr(stream, "_VERSION", 0)
    with pytest.raises(StreamError, match="newer"):
        codec.decode(data)


def test_pooled_latents_do_not_depend_on_the_batch(codec):
    tiles = tissue(192, 64).reshape(3, 64, 64, 3)
    pooled = codec.pooled_latents(tiles)
    assert pooled.shape == (3, 384)
    np.testing.assert_allclose(codec.pooled_latents(tiles[1:2])[0], pooled[1], atol=1e-3)
    assert np.abs(pooled[0] - pooled[1]).max() > 0.1


def test_the_last_layer_is_a_transposed_convolution():
    layer, features = ToPixels(5), torch.randn(2, 5, 4, 7)
    torch.testing.assert_close(layer(features), torch.nn.ConvTranspose2d.forward(layer, features))
