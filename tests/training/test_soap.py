import torch

from napari_splice.training.soap import Soap


def test_it_solves_an_ill_conditioned_problem_far_better_than_adam():
    def remaining_error(kind):
        torch.manual_seed(0)
        mixing = torch.linalg.qr(torch.randn(12, 12)).Q * torch.logspace(0, -2, 12)
        target = torch.randn(6, 12) / 4
        weight = torch.zeros(6, 12, 1, 1, requires_grad=True)
        optimiser = kind([weight], 0.01)
        for _ in range(300):
            optimiser.zero_grad()
            ((weight.flatten(1) - target) @ mixing @ torch.randn(12, 32)).square().mean().backward()
            optimiser.step()
        return (weight.flatten(1) - target).norm().item()

    assert remaining_error(Soap) < remaining_error(torch.optim.Adam) / 3
