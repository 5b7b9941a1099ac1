import numpy as np
import pytest
import torch

from napari_splice.vae.paper import PaperVAE
from napari_splice.vae.paper_codec import PaperCodec
from napari_splice.vae.stream import HEADER_BYTES
from napari_splice.vae.tensors import to_pixels, to_tensor
from tests.vae.images import tissue


@pytest.mark.parametrize(("depth", "published"), [(18, 11_176_512), (50, 23_508_032)])
def test_the_encoder_is_a_resnet_with_a_small_stem(depth, published):
    with torch.no_grad():
        network = PaperVAE(13, depth)
        mean, log_variance = network.encode(torch.zeros(1, 3, 64, 64))
        assert mean.shape == log_variance.shape == (1, 13)
        assert network.decode(mean).shape == (1, 3, 64, 64)
    trunk = sum(parameter.numel() for parameter in network.encoder[:-1].parameters())
    assert trunk == published - 64 * 3 * (7 * 7 - 3 * 3)


def test_the_loss_is_z_scored_error_and_a_tenth_of_the_mean_divergence(monkeypatch):
    network = PaperVAE(8)
    network.deviation = torch.full((3, 1, 1), 10.0)
    patches = torch.zeros(2, 3, 64, 64)
    monkeypatch.setattr(network, "encode", lambda _: (torch.full((2, 8), 2.0), torch.zeros(2, 8)))
    monkeypatch.setattr(network, "decode", lambda _: patches + 30)
    assert network(patches).item() == pytest.approx(3**2 + 0.1 * 2**2 / 2)


def test_a_region_is_tiled_and_stitched():
    torch.manual_seed(0)
    network = PaperVAE(8)
    network.mean += 128
    network.deviation *= 50
    network.decoder[-1].weight.data *= 30
    network.decoder[0].weight.data *= 100
    codec, rgb = PaperCodec(network, "00" * 32), tissue(128, 150)
    data = codec.encode(rgb)
    assert len(data) == HEADER_BYTES + 2 * 3 * 8 * 4
    decoded = codec.decode(data).astype(int)
    assert decoded.shape == rgb.shape
    with torch.no_grad():
        alone = to_pixels(network.decode(network.encode(to_tensor(rgb[None, 64:, :64]))[0]))[0]
    assert np.abs(decoded[64:, :64] - alone).max() <= 1
    assert np.abs(decoded[:64, 64:128] - alone).max() > 1
