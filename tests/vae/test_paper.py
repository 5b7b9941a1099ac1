import numpy as np
import pytest

from napari_splice.vae import load_codec
from napari_splice.vae.codec.stream import HEADER_BYTES
from tests.vae.images import tissue

torch = pytest.importorskip("torch")

from napari_splice.neural.torch_layers import to_pixels, to_tensor  # noqa: E402
from napari_splice.vae.networks import TrainablePaperVAE  # noqa: E402


@pytest.mark.parametrize(("depth", "published"), [(18, 11_176_512), (50, 23_508_032)])
def test_the_encoder_is_a_resnet_with_a_small_stem(depth, published):
    with torch.no_grad():
        network = TrainablePaperVAE(13, depth)
        mean, log_variance = network.vae.encode(torch.zeros(1, 3, 64, 64)).chunk(2, 1)
        assert mean.shape == log_variance.shape == (1, 13)
        assert network.vae.decode(mean).shape == (1, 3, 64, 64)
    trunk = sum(p.numel() for name, p in network.encoder.named_parameters() if name[0] != "5")
    assert trunk == published - 64 * 3 * (7 * 7 - 3 * 3)


@pytest.mark.parametrize(("stride", "weight"), [(1, 0.1), (4, 0.01)])
def test_the_loss_is_z_scored_error_and_the_weighted_mean_divergence(monkeypatch, stride, weight):
    network = TrainablePaperVAE(8, channels=4, stride=stride)
    network.deviation = torch.full((3, 1, 1), 10.0)
    patches = torch.zeros(2, 3, 64, 64)
    monkeypatch.setattr(network.vae, "encode", lambda _: torch.tensor([[2.0] * 8 + [0.0] * 8] * 2))
    monkeypatch.setattr(network.vae, "decode", lambda _: patches + 30)
    assert network(patches).item() == pytest.approx(3**2 + weight * 2**2 / 2)


def test_a_region_is_tiled_and_stitched(tmp_path):
    torch.manual_seed(0)
    network = TrainablePaperVAE(8)
    network.mean += 128
    network.deviation *= 50
    network.get_submodule("decoder.3").weight.data *= 30
    network.get_submodule("decoder.0").weight.data *= 100
    network.eval().save(tmp_path / "paper")
    codec, rgb = load_codec(tmp_path / "paper"), tissue(128, 150)
    data = codec.encode(rgb)
    assert len(data) == HEADER_BYTES + 2 * 3 * 8 * 4
    decoded = codec.decode(data).astype(int)
    assert decoded.shape == rgb.shape
    with torch.no_grad():
        alone = to_pixels(network.reconstruct(to_tensor(rgb[None, 64:, :64])))[0]
    assert np.abs(decoded[64:, :64] - alone).max() <= 1
    assert np.abs(decoded[:64, 64:128] - alone).max() > 1
