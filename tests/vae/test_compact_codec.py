from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_splice.errors import ModelError, StreamError
from napari_splice.vae import SHIPPED_WEIGHTS, load_codec, psnr
from napari_splice.vae.codec import compact, stream
from napari_splice.vae.codec.correction import (
    NO_CORRECTION,
    corrected,
    normal_equations,
    solve_correction,
)
from napari_splice.vae.compact import HALO
from tests.vae.images import tissue
from tests.vae.models import write_other_model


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


@pytest.mark.parametrize("quality", [100, 900])
def test_a_halo_leaves_no_seam(codec, quality):
    pieces = codec.pieces
    latents = pieces.pack(pieces.analyse(tissue(320, 320)), quality).latents
    rim, window = HALO * 16, np.s_[7 - HALO : 13 + HALO]
    alone = pieces.synthesise(latents[window, window], quality)[rim:-rim, rim:-rim]
    assert np.abs(alone - pieces.synthesise(latents, quality)[112:208, 112:208]).max() < 1


def test_pieces_coded_apart_are_as_good_at_their_join(codec, monkeypatch):
    rgb, join = tissue(256, 384), np.s_[:, 188:196]
    whole = codec.decode(codec.encode(rgb, 4000))
    monkeypatch.setattr(compact, "_PIECE", (8, 12))
    joined = codec.decode(codec.encode(rgb, 4000))
    assert not np.array_equal(joined, whole)
    at_join = [psnr(rgb[join].copy(), image[join].copy()) for image in (joined, whole)]
    assert at_join[0] > at_join[1] - 0.5


def test_the_correction_takes_out_a_cast_and_a_colour_fringe():
    rgb = tissue(208, 208)
    wanted = (rgb * [0.95, 1, 0.9] + [4, 0, 12]).astype(np.uint8)
    wanted[:, 1:, 2] = wanted[:, 1:, 2] // 2 + wanted[:, :-1, 2] // 2
    decoded = rgb.astype(np.float32)
    assert np.array_equal(corrected(decoded, NO_CORRECTION), rgb)
    after = corrected(decoded, solve_correction(normal_equations(decoded, wanted)))
    assert np.abs(after.mean((0, 1)) - wanted.mean((0, 1))).max() < 0.5
    assert psnr(wanted, after) > psnr(wanted, rgb) + 10


def test_threads_share_one_codec(codec):
    def both_ways(budget):
        data = codec.encode(tissue(128, 128), budget)
        return data, codec.decode(data).tobytes()

    budgets = [200, 400, 800, 1600]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(both_ways, budgets)) == list(map(both_ways, budgets))


def test_damaged_newer_and_foreign_streams_are_refused(codec, monkeypatch, tmp_path):
    data = codec.encode(tissue(64, 64), 200)
    for damaged in (b"", data[:-1], data[:30] + bytes([data[30] ^ 1]) + data[31:]):
        with pytest.raises(StreamError, match="damaged"):
            codec.decode(damaged)
    with pytest.raises(ModelError, match="another model"):
        load_codec(write_other_model(tmp_path / "other")).decode(data)
    monkeypatch.setattr(stream, "_VERSION", 0)
    with pytest.raises(StreamError, match="newer"):
        codec.decode(data)


def test_pooled_latents_do_not_depend_on_the_batch(codec):
    tiles = tissue(192, 64).reshape(3, 64, 64, 3)
    pooled = codec.latent_vectors(tiles)
    assert pooled.shape == (3, 384)
    np.testing.assert_allclose(codec.latent_vectors(tiles[1:2])[0], pooled[1], atol=1e-3)
    assert np.abs(pooled[0] - pooled[1]).max() > 0.1


@given(st.integers(1, 700), st.integers(1, 40), st.integers(-3000, 3000), st.binary(max_size=120))
def test_any_payload_with_a_true_checksum_decodes_or_is_refused(
    codec, height, width, quality, payload
):
    for start in (b"", b"\0"):
        data = stream.write_stream(
            stream.Stream(height, width, quality, start + payload), codec.digest
        )
        with suppress(StreamError):
            assert codec.decode(data).shape == (height, width, 3)
