import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from napari_splice.vae import SHIPPED_WEIGHTS, exact, load_codec
from napari_splice.vae.entropy import LARGEST_SYMBOL, SHARPNESS, SymbolReader, SymbolWriter
from napari_splice.vae.exact_prior import ExactPrior
from napari_splice.vae.limits import QUALITY_STEPS
from napari_splice.vae.prior import LATENTS
from napari_splice.vae.tensors import to_array, to_tensor
from napari_splice.vae.threads import product
from napari_splice.vae.weights import load_network
from tests.vae.images import tissue


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


@pytest.fixture(scope="module")
def network():
    return load_network(SHIPPED_WEIGHTS.read_bytes(), "")[0]


@pytest.mark.parametrize("quality", [100, 900])
def test_the_coder_follows_the_prior_that_was_trained(network, quality):
    dial = torch.tensor([quality / QUALITY_STEPS])
    with torch.no_grad():
        latents = network.adapt(network.analyse(to_tensor(tissue(336, 368)[None])), dial)
        gain = network.log_gain(dial).exp()
        rounded, bits = network.prior(latents, gain, dial, as_coded=True)
    prior = ExactPrior(network)
    payload = prior.pack(to_array(latents)[0], quality).coded
    assert len(payload) == pytest.approx(bits.item() / 8, rel=0.02, abs=8)
    steps = (
        np.abs(prior.unpack(payload, 21, 23, quality) - to_array(rounded)[0]) * gain.ravel().numpy()
    )
    assert np.mean(steps < 0.1) > 0.97


def test_bytes_and_latents_are_those_of_every_other_machine(network):
    """If this fails, streams written before no longer decode: raise the stream's version."""
    pattern = (np.arange(7 * 9 * LATENTS) ** 2 % 1009 - 504).reshape(7, 9, LATENTS)
    latents = (pattern / 128 / (1 + np.arange(LATENTS) // 4)).astype(np.float32)
    prior = ExactPrior(network)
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
        "MKL_CBWR": "COMPATIBLE",
        "NUMBA_CPU_NAME": "generic",
        "ATEN_CPU_CAPABILITY": "default",
        "OMP_NUM_THREADS": "3",
    }
    environment = {**os.environ, **old_processor}
    output = subprocess.check_output([sys.executable, "-c", script], input=payload, env=environment)
    assert output.decode().strip() == digest(codec.unpack(payload, 32, 32, 700).tobytes())


def test_the_widest_sum_is_never_rounded():
    random = np.random.default_rng(0)
    activations = exact.settle(random.uniform(900, 2000, (3, 2000)), np.zeros(2000), -np.inf)
    weights = exact.fixed_weights(torch.from_numpy(random.uniform(14, 30, (2000, 3))))
    whole = (activations * 2**12).astype(np.int64) @ (weights * 2**16).astype(np.int64)
    assert np.array_equal((product(activations, weights) * 2**28).astype(np.int64), whole)


@given(
    arrays(np.int32, (5, 7), elements=st.integers(-LARGEST_SYMBOL, LARGEST_SYMBOL)),
    arrays(np.uint8, (5, 7), elements=st.integers(0, len(SHARPNESS) - 1)),
)
def test_any_symbol_survives_any_distribution(symbols, rungs):
    writer = SymbolWriter()
    writer.write(symbols, rungs)
    assert np.array_equal(SymbolReader(writer.finish()).read(rungs), symbols)
