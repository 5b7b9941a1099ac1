import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from napari_splice.neural import LoadedNetwork
from napari_splice.vae import load_codec
from napari_splice.vae.codec.entropy import LARGEST_SYMBOL, SHARPNESS, SymbolReader, SymbolWriter
from napari_splice.vae.codec.prior import ExactPrior, fixed, product, shares_of
from napari_splice.vae.compact import LATENTS, CompactVAE
from tests.vae.images import tissue
from tests.vae.models import shipped_weights


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


@pytest.fixture(scope="module")
def prior():
    return ExactPrior(LoadedNetwork(CompactVAE, shipped_weights()).definition)


@pytest.mark.parametrize("quality", [100, 900])
def test_the_coder_follows_the_prior_that_was_trained(prior, quality):
    torch = pytest.importorskip("torch")
    from napari_splice.neural.torch_layers import to_tensor
    from napari_splice.vae.networks import load_trainable
    from napari_splice.vae.networks.compact import quantise

    vae, shares = load_trainable().vae, torch.tensor(shares_of(quality)).float()
    with torch.no_grad():
        latents = vae.adapt(vae.analyse(to_tensor(tissue(336, 368)[None])), shares)
        gain = vae.log_gain(shares).exp()
        rounded, bits = quantise(vae.prior, latents, gain, shares, as_coded=True)
    latents, rounded = (tensor[0].permute(1, 2, 0).numpy() for tensor in (latents, rounded))
    payload = prior.pack(latents, quality).coded
    assert len(payload) == pytest.approx(bits.item() / 8, rel=0.02, abs=8)
    steps = np.abs(prior.unpack(payload, 21, 23, quality) - rounded) * gain.ravel().numpy()
    assert np.mean(steps < 0.1) > 0.97


def test_bytes_and_latents_are_those_of_every_other_machine(prior):
    """If this fails, streams written before no longer decode: raise the stream's version."""
    pattern = (np.arange(7 * 9 * LATENTS) ** 2 % 1009 - 504).reshape(7, 9, LATENTS)
    latents = (pattern / 128 / (1 + np.arange(LATENTS) // 4)).astype(np.float32)
    payload, rounded = prior.pack(latents, 777)
    assert np.array_equal(prior.unpack(payload, 7, 9, 777), rounded)
    assert digest(payload) == "adad238d9c938fa6"
    assert digest(rounded.tobytes()) == "297376293c649887"


def test_other_instructions_and_threads_decode_the_same_latents():
    codec = load_codec().pieces
    payload = codec.pack(codec.analyse(tissue()), 700).coded
    script = (
        "import sys, hashlib; from napari_splice.vae import load_codec;"
        "latents = load_codec().pieces.unpack(sys.stdin.buffer.read(), 32, 32, 700);"
        "print(hashlib.sha256(latents.tobytes()).hexdigest()[:16])"
    )
    old_processor = {
        "NPY_DISABLE_CPU_FEATURES": " ".join(np.show_config("dicts")["SIMD Extensions"]["found"]),
        "OMP_NUM_THREADS": "3",
    }
    environment = {**os.environ, **old_processor}
    output = subprocess.check_output([sys.executable, "-c", script], input=payload, env=environment)
    assert output.decode().strip() == digest(codec.unpack(payload, 32, 32, 700).tobytes())


def test_the_widest_sum_is_never_rounded():
    random = np.random.default_rng(0)
    activations = random.integers(900 * 2**12, 2**22, (3, 2000))
    weights = fixed(random.uniform(14, 30, (2000, 3)))
    whole = activations @ (weights * 2**16).astype(np.int64)
    assert np.array_equal((product(activations * 1.0, weights) * 2**16).astype(np.int64), whole)


@given(
    arrays(np.int32, (5, 7), elements=st.integers(-LARGEST_SYMBOL, LARGEST_SYMBOL)),
    arrays(np.uint8, (5, 7), elements=st.integers(0, len(SHARPNESS) - 1)),
)
def test_any_symbol_survives_any_distribution(symbols, rungs):
    writer = SymbolWriter()
    writer.write(symbols, rungs)
    assert np.array_equal(SymbolReader(writer.finish()).read(rungs), symbols)
