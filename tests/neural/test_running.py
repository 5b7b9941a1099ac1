import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from napari_splice.neural import LoadedNetwork, read_weights, running
from napari_splice.neural.graph import Value, write_graph
from napari_splice.vae.compact import ANCHORS, LATENTS, CompactVAE
from napari_splice.vae.paper import PaperVAE
from tests.vae.models import shipped_weights

SHARES = np.eye(ANCHORS)[[1, 4]]


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        ("Compact", {"width": 1}),
        ("Compact", {"width": 3}),
        ("Paper", {"latent_size": 5, "depth": 18, "channels": 3}),
        ("Paper", {"latent_size": 5, "depth": 18, "channels": 3, "stride": 4}),
        ("Paper", {"latent_size": 2, "depth": 50, "channels": 1, "stride": 4}),
        ("Paper", {"latent_size": 1, "depth": 50, "channels": 1}),
    ],
)
def test_onnx_runtime_computes_what_torch_trained(tmp_path, kind, shape):
    torch = pytest.importorskip("torch")
    from napari_splice.vae import networks

    torch.manual_seed(0)
    trained = getattr(networks, f"Trainable{kind}VAE")(**shape)
    for tensor in trained.state_dict().values():
        if tensor.is_floating_point():  # Untrained blocks and batch norms do nothing.
            tensor += 0.05 * torch.randn_like(tensor)
    trained.save(tmp_path / "model")
    weights = read_weights((tmp_path / "model").read_bytes(), "model")
    vae = networks.load_trainable(tmp_path / "model").eval().vae
    latents = noise(2, LATENTS, 3, 5), SHARES
    calls = {
        "Compact": {
            CompactVAE.analyse: [noise(2, 3, 48, 80) * 85],
            CompactVAE.adapt: latents,
            CompactVAE.synthesise: latents,
        },
        "Paper": {
            PaperVAE.encode: [noise(2, 3, 64, 64)],
            PaperVAE.decode: [noise(2, shape.get("latent_size", 1))],
        },
    }
    loaded = LoadedNetwork(type(vae), weights, "cpu")
    for method, inputs in calls[kind].items():
        wanted = method(vae, *(torch.tensor(array).float() for array in inputs)).detach().numpy()
        np.testing.assert_allclose(loaded.run(method, *inputs), wanted, atol=1e-3 * wanted.std())


def test_the_last_layer_is_a_transposed_convolution():
    torch = pytest.importorskip("torch")
    from napari_splice.neural.torch_layers import TorchLayers

    layer, features = TorchLayers().transposed_conv("up", 5, 3, 8, 4), torch.randn(2, 5, 4, 7)
    torch.testing.assert_close(layer(features), torch.nn.ConvTranspose2d.forward(layer, features))


def test_a_gpu_is_used_by_one_thread_at_a_time_and_computes_the_same():
    pytest.importorskip("torch")
    # Any name but "cpu" takes the way of a GPU.
    networks = [LoadedNetwork(CompactVAE, shipped_weights(), "cpu:0") for _ in range(2)]
    images, inside, crowds = noise(1, 3, 32, 32) * 85, set(), []

    def analyse(vae, tensor):
        inside.add(threading.get_ident())
        time.sleep(0.02)
        crowds.append(len(inside))
        inside.remove(threading.get_ident())
        return vae.analyse(tensor)

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda network: network.run(analyse, images), networks * 2))
    assert crowds == [1] * 4
    wanted = LoadedNetwork(CompactVAE, shipped_weights(), "cpu").run(CompactVAE.analyse, images)
    np.testing.assert_allclose(found[0], wanted, atol=1e-3)


@pytest.mark.parametrize(
    ("system", "machine", "library", "status", "asked"),
    [
        ("darwin", "arm64", None, 0, False),
        ("darwin", "arm64", "libtorch_cpu.dylib", 0, True),
        ("darwin", "x86_64", "libtorch_cpu.dylib", 0, False),
        ("win32", "AMD64", "torch_cpu.dll", 0, False),
        ("win32", "AMD64", "torch_cuda.dll", 0, True),
        ("linux", "x86_64", "libtorch_cuda.so", 100, False),
        ("linux", "x86_64", "libtorch_hip.so", 100, True),
    ],
)
def test_torch_is_asked_only_if_it_may_find_a_gpu(
    tmp_path, monkeypatch, system, machine, library, status, asked
):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / str(library)).touch()
    spec = library and SimpleNamespace(origin=tmp_path / "__init__.py")
    gpu = SimpleNamespace(current_accelerator=lambda **_: SimpleNamespace(type="gpu"))
    driver = SimpleNamespace(cuInit=lambda flags: status)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(accelerator=gpu))
    monkeypatch.setattr(running, "find_spec", lambda name: spec)
    monkeypatch.setattr(running, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(running, "platform", SimpleNamespace(machine=lambda: machine))
    monkeypatch.setattr(running, "ctypes", SimpleNamespace(CDLL=lambda name: driver))
    assert running.best_device.__wrapped__() == ("gpu" if asked else "cpu")


def test_a_graph_is_valid_to_the_onnx_library():
    onnx = pytest.importorskip("onnx")
    x = Value()
    model = onnx.load_from_string(write_graph([Value("Flatten", x * 2, axis=-1)], {x: ["N", 300]}))
    onnx.checker.check_model(onnx.shape_inference.infer_shapes(model), full_check=True)
    assert onnx.helper.get_attribute_value(model.graph.node[1].attribute[0]) == -1
    assert model.graph.input[0].type.tensor_type.shape.dim[1].dim_value == 300
