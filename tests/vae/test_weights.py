import pickle

import numpy as np
import pytest
from safetensors.numpy import save

from napari_splice.errors import ModelError
from napari_splice.neural import weights, write_weights
from napari_splice.vae import SHIPPED_WEIGHTS, find_model, load_codec, trained_models
from napari_splice.vae.catalogue import trained_path
from tests.vae.models import shipped_weights, write_other_model


def test_a_model_is_offered_by_name_and_reloaded_when_it_changes(fresh_home):
    write_other_model(trained_path("ours"))
    assert list(trained_models()) == ["ours"]
    assert load_codec("ours").digest != load_codec().digest
    trained_path("ours").write_bytes(SHIPPED_WEIGHTS.read_bytes())
    assert load_codec("ours").digest == load_codec().digest
    with pytest.raises(ModelError, match="one of: shipped, ours"):
        find_model("narrow")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "damaged"),
        (lambda data: data[:-100], "damaged"),
        (lambda data: data[:-100] + bytes([data[-100] ^ 1]) + data[-99:], "damaged"),
        (lambda data: data.replace(b'width\\": 1', b'width\\": 7'), "damaged"),
        (lambda data: save({"weight": np.ones(3)}), "another program"),
    ],
)
def test_spoilt_weights_are_refused(tmp_path, spoil, message):
    path = tmp_path / "model.safetensors"
    path.write_bytes(spoil(SHIPPED_WEIGHTS.read_bytes()))
    with pytest.raises(ModelError, match=rf"model\.safetensors.*{message}"):
        load_codec(path)


def test_a_pickle_is_not_loaded(tmp_path):
    (tmp_path / "model.pt").write_bytes(pickle.dumps(shipped_weights().tensors))
    with pytest.raises(ModelError, match="not a model"):
        load_codec(tmp_path / "model.pt")


def test_newer_and_diverged_weights_are_refused(tmp_path, monkeypatch):
    write_weights(tmp_path / "nan", "compact", {}, {"weight": np.array([np.nan])})
    with pytest.raises(ModelError, match="not numbers"):
        load_codec(tmp_path / "nan")
    monkeypatch.setattr(weights, "VERSION", 0)
    with pytest.raises(ModelError, match="newer"):
        shipped_weights()


def test_another_kind_of_network_is_refused(tmp_path):
    write_weights(tmp_path / "encoder", "encoder", {}, {})
    with pytest.raises(ModelError, match="encoder is no VAE"):
        load_codec(tmp_path / "encoder")
