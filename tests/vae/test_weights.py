import pytest
import torch
from safetensors.torch import save

from napari_splice.errors import ModelError
from napari_splice.vae import SHIPPED_WEIGHTS, find_model, header, load_codec, trained_models
from napari_splice.vae.catalogue import trained_path
from napari_splice.vae.compact import CompactVAE
from napari_splice.vae.weights import load_network, save_network


def test_a_wider_model_is_offered_by_name_and_reloaded_when_it_changes(fresh_home):
    network = CompactVAE(width=2)
    save_network(network, trained_path("wide"))
    assert list(trained_models()) == ["wide"]
    loaded, digest = load_network(find_model("wide").read_bytes(), "wide")
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), atol=1e-3, rtol=1e-3)
    assert load_codec("wide").digest == digest
    save_network(CompactVAE(), trained_path("wide"))
    assert load_codec("wide").digest != digest
    with pytest.raises(ModelError, match="one of: shipped, wide"):
        find_model("narrow")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "damaged"),
        (lambda data: data[:-100], "damaged"),
        (lambda data: data[:-100] + bytes([data[-100] ^ 1]) + data[-99:], "damaged"),
        (lambda data: data.replace(b'width\\": 1', b'width\\": 7'), "damaged"),
        (lambda data: save({"weight": torch.ones(3)}), "another program"),
    ],
)
def test_spoilt_weights_are_refused(tmp_path, spoil, message):
    path = tmp_path / "model.safetensors"
    path.write_bytes(spoil(SHIPPED_WEIGHTS.read_bytes()))
    with pytest.raises(ModelError, match=rf"model\.safetensors.*{message}"):
        load_codec(path)


def test_a_pickle_is_not_loaded(tmp_path):
    torch.save(CompactVAE().state_dict(), tmp_path / "model.pt")
    with pytest.raises(ModelError, match="not a model"):
        load_codec(tmp_path / "model.pt")


def test_newer_and_diverged_weights_are_refused(tmp_path, monkeypatch):
    network = CompactVAE()
    network.log_gain.anchors.data[0, 0] = torch.nan
    save_network(network, tmp_path / "nan")
    with pytest.raises(ModelError, match="not numbers"):
        load_codec(tmp_path / "nan")
    monkeypatch.setattr(header, "VERSION", 0)
    with pytest.raises(ModelError, match="newer"):
        load_network(SHIPPED_WEIGHTS.read_bytes(), "shipped")
