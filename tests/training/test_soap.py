import pytest

torch = pytest.importorskip("torch")

from napari_splice.training.soap import Soap  # noqa: E402


def remaining_error(kind):
    """Of a noisy regression whose inputs differ thirtyfold in strength."""
    torch.manual_seed(0)
    mixing = torch.linalg.qr(torch.randn(12, 12)).Q * torch.logspace(0, -1.5, 12)
    target = torch.randn(12, 12) / 10
    weight = torch.zeros(12, 12, 1, 1, requires_grad=True)
    optimiser = kind([weight], 0.01)
    for step in range(500):
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / 500)
        optimiser.zero_grad()
        miss = (weight.flatten(1) - target) @ mixing @ torch.randn(12, 16)
        (miss + 0.01 * torch.randn(12, 16)).square().mean().backward()
        optimiser.step()
    return (weight.flatten(1) - target).norm().item()


def test_it_learns_faint_directions_better_than_adam():
    assert remaining_error(Soap) < 0.7 * remaining_error(torch.optim.Adam)
