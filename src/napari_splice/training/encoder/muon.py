"""Muon (Jordan et al. 2024): momentum, with each matrix's update made nearly orthogonal."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_DECAY = 0.03
_STEP_SIZE = 0.2  # The root mean square of an update, which is about Adam's.


class Muon(torch.optim.Optimizer):
    """Unlike torch's own, it takes kernels and biases. `precision` is that of its products."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, precision: torch.dtype) -> None:
        super().__init__(parameters, {"lr": lr})
        self._precision = precision

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        (group,) = self.param_groups
        with torch.no_grad():
            for parameter in group["params"]:
                mean = self.state[parameter].setdefault("mean", torch.zeros_like(parameter))
                ahead = parameter.grad.lerp(mean.lerp_(parameter.grad, 1 - _MOMENTUM), _MOMENTUM)
                rows = ahead.reshape(len(ahead), -1).to(self._precision)
                update = _orthogonal(rows.T).T if len(rows) > rows.shape[1] else _orthogonal(rows)
                size = group["lr"] * _STEP_SIZE * max(rows.shape) ** 0.5
                parameter.mul_(1 - group["lr"] * _DECAY).sub_(update.reshape_as(mean), alpha=size)
        return loss


def _orthogonal(wide: Tensor) -> Tensor:
    """Five Newton–Schulz steps, with the authors' coefficients."""
    wide = wide / (wide.norm() + 1e-7)
    if len(wide) == 1:
        return 0.7 * wide  # What the steps make of a bias, at a fraction of their cost.
    for _ in range(5):
        gram = wide @ wide.T
        wide = 3.4445 * wide + (2.0315 * gram @ gram - 4.775 * gram) @ wide
    return wide
