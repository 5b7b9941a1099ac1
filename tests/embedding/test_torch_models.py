"""Loaders, against each library's own forward pass on weights made here."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from napari_splice.embedding import ENCODERS, load_encoder, make_recipe, uses_encoder
from napari_splice.embedding.encoders import loading
from napari_splice.embedding.encoders.weights import locate
from napari_splice.errors import ModelError
from napari_splice.slide import Box
from tests.embedding.images import cosines
from tests.embedding.tiny import vit_weights

timm, torch, torchvision = map(pytest.importorskip, ("timm", "torch", "torchvision"))
torch_models = pytest.importorskip("napari_splice.embedding.encoders.torch_models")
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
HALF = (0.5,) * 3, (0.5,) * 3


@pytest.fixture(autouse=True)
def _seeded_and_without_gradients(unloaded):
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def batch(tile, normalisation=IMAGENET):
    image = torchvision.transforms.functional.to_tensor(tile.copy())
    return torchvision.transforms.functional.normalize(image, *normalisation)[None]


def encode(name, tile):
    return load_encoder(make_recipe(str(name))).encode_tiles([tile])


def one_block(monkeypatch, name):
    spec = ENCODERS[name]
    arguments = json.dumps(json.loads(spec.network.arguments) | {"depth": 1})
    network = replace(spec.network, arguments=arguments)
    monkeypatch.setitem(ENCODERS, name, replace(spec, network=network))
    return network


@pytest.fixture(scope="module")
def densenet():
    return torchvision.models.densenet121().eval()


def test_kimianet_is_pooled_before_the_last_relu(densenet, tiles, tmp_path):
    stored = {f"module.model.0.{key}": t for key, t in densenet.features.state_dict().items()}
    file = tmp_path / "KimiaNetPyTorchWeights.pth"
    torch.save(stored | {"module.fc_4.weight": torch.zeros(30, 1024)}, file)
    expected = densenet.features(batch(tiles[0])).mean((2, 3))
    assert expected.min() < 0
    np.testing.assert_allclose(encode(file, tiles[0]), expected, atol=1e-4)
    assert uses_encoder(make_recipe(str(file)), f"kimianet={file}")


def test_densenet_takes_the_field_whole_and_pools_its_tissue(densenet, tiles, tmp_path):
    torch.save(densenet.state_dict(), tmp_path / "weights.pth")
    encoder = load_encoder(make_recipe(f"densenet121={tmp_path / 'weights.pth'}"))
    field = tiles[0][:128, :192]
    features = densenet.features(batch(field)).relu()[0]
    boxes = [Box(0, 0, 64, 128), Box(32, 0, 64, 128)]
    vector, rows = encoder.encode_patch(field, boxes, lambda: None)
    np.testing.assert_allclose(vector, features[:, :, :3].mean((1, 2)), atol=1e-4)
    np.testing.assert_allclose(rows[1], features[:, :, 1:3].mean((1, 2)), atol=1e-4)
    assert encoder.encode_tiles([field[:5, :9]]).shape == (1, 1024)


def test_kaiko_has_its_own_normalisation(tiles, tmp_path, monkeypatch):
    one_block(monkeypatch, "kaiko-s16")
    save_file(vit_weights(384, 16, 1), file := tmp_path / "kaiko.safetensors")
    model = timm.create_model("vit_small_patch16_224", depth=1, num_classes=0, checkpoint_path=file)
    (found,) = encode(f"kaiko-s16={file}", tiles[0])
    right, wrong = (model.eval()(batch(tiles[0], scale))[0] for scale in (HALF, IMAGENET))
    assert cosines(found, right) > 0.999 > cosines(found, wrong)


@pytest.mark.parametrize(("name", "millions", "prefix"), [("uni2-h", 681, 9), ("virchow2", 631, 5)])
def test_gated_models_have_their_published_shape(
    tiles, tmp_path, monkeypatch, name, millions, prefix
):
    with torch.device("meta"):
        whole = torch_models.build_timm(ENCODERS[name].network)
    assert round(sum(p.numel() for p in whole.parameters()) / 1e6) == millions

    model = torch_models.build_timm(one_block(monkeypatch, name)).eval()
    model.blocks[0].ls1.gamma.fill_(1)
    torch.save(model.state_dict(), file := tmp_path / "pytorch_model.bin")
    tokens = model.forward_features(batch(tiles[0]))
    assert tokens.shape[1] == prefix + 256
    expected = torch.cat([tokens[:, 0], tokens[:, prefix:].mean(1)], 1)
    found = encode(f"{name}={file}", tiles[0])
    np.testing.assert_allclose(found, expected[:, : ENCODERS[name].features], atol=1e-3)
    file.unlink()


def test_phikon_gives_the_class_token_not_the_pooler(tiles, tmp_path):
    transformers = pytest.importorskip("transformers")
    model = transformers.ViTModel(transformers.ViTConfig(num_hidden_layers=1)).eval()
    model.save_pretrained(tmp_path)
    expected = model(batch(tiles[0])).last_hidden_state[:, 0]
    np.testing.assert_allclose(encode(f"phikon={tmp_path}", tiles[0]), expected, atol=1e-4)

    config = json.loads((tmp_path / "config.json").read_text()) | {"num_hidden_layers": 2}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match="does not hold the weights"):
        make_recipe(f"phikon={tmp_path}")


def test_midnight_gives_the_class_token_and_the_patch_mean(tiles, tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.Dinov2Config(
        hidden_size=1536,
        num_attention_heads=24,
        num_hidden_layers=1,
        mlp_ratio=1,
        use_swiglu_ffn=True,
        image_size=518,
    )
    model = transformers.Dinov2Model(config).eval()
    model.save_pretrained(tmp_path)
    tokens = model(batch(tiles[0], HALF)).last_hidden_state
    expected = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)
    np.testing.assert_allclose(encode(f"midnight={tmp_path}", tiles[0]), expected, atol=1e-3)


@pytest.fixture(scope="module")
def resnet():
    return timm.create_model("resnet10t").eval()


def test_any_timm_model_loads_from_a_training_checkpoint(resnet, tiles, tmp_path):
    torch.save({"state_dict": resnet.state_dict(), "epoch": 3}, tmp_path / "last.ckpt")
    recipe = make_recipe(f"resnet10t={tmp_path / 'last.ckpt'}")
    tile = tiles[0][: recipe.network.side, : recipe.network.side]
    expected = resnet.forward_features(batch(tile)).mean((2, 3))
    np.testing.assert_allclose(load_encoder(recipe).encode_tiles([tile]), expected, atol=1e-4)


@pytest.mark.parametrize("fault", ["missing", "spare", "not a number"])
def test_weights_that_do_not_fit_are_never_left_random(resnet, tmp_path, fault):
    tensors = resnet.state_dict()
    weight = tensors.pop("bn1.weight")
    if fault == "spare":
        tensors |= {"bn1.weight": weight, "layer5.weight": weight}
    elif fault == "not a number":
        tensors["bn1.weight"] = weight * torch.nan
    torch.save(tensors, tmp_path / "odd.pth")
    with pytest.raises(ModelError, match=r"odd\.pth"):
        make_recipe(f"resnet10t={tmp_path / 'odd.pth'}")


def test_a_pickle_is_not_allowed_to_run_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"weight": Touch()}, tmp_path / "model.pth")
    with pytest.raises(ModelError, match="could run code"):
        make_recipe(f"resnet10t={tmp_path / 'model.pth'}")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("device", ["cuda", "mps", "cpu"])
def test_a_gpu_is_used_when_present(tiny, monkeypatch, device):
    monkeypatch.setattr(loading, "best_device", lambda: device)
    monkeypatch.setattr(torch_models, "torch_encoder", lambda network, file, device: device)
    monkeypatch.setattr(loading, "onnx_vit_encoder", lambda recipe, progress: "cpu")
    assert load_encoder(tiny) == device


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="this GPU works")
def test_a_gpu_that_fails_gives_way_to_the_cpu(tiny):
    assert torch_models.torch_encoder(tiny.network, locate(tiny), "mps").runs_as.endswith("CPU")
