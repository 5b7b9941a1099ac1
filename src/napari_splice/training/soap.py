"""SOAP (Vyas et al. 2024): Adam, run in the eigenbasis of each weight's gradients.

A codec's channels differ in strength a hundredfold, and Adam alone hardly trains the faint ones.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.93
_SQUARES = 0.99
_COVARIANCE = 0.97
_STEPS_A_COVARIANCE = 4
_STEPS_A_BASIS = 80


class Soap(torch.optim.Optimizer):
    """Rotates the kernels that mix channels; all other parameters get plain Adam."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for parameter in group["params"]:
                    if parameter.grad is not None:
                        self._update(parameter, parameter.grad, group["lr"])
        return loss

    def _update(self, parameter: Tensor, gradient: Tensor, rate: float) -> None:
        state = self.state[parameter]
        rotated = parameter.ndim == 4 and parameter.shape[1] > 1
        if rotated:
            parameter = parameter.permute(0, 2, 3, 1)  # The order in memory.
            gradient = gradient.permute(0, 2, 3, 1).flatten(1)
        if not state:
            state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        state["step"] += 1
        step = state["step"]
        if rotated:
            _follow_basis(state, gradient)
            gradient = _product(state["left"].T, gradient, state["right"])
        state["mean"].lerp_(gradient, 1 - _MOMENTUM)
        state["square"].mul_(_SQUARES).addcmul_(gradient, gradient, value=1 - _SQUARES)
        change = state["mean"] / state["square"].sqrt().add_(1e-10)
        if rotated:
            change = _product(state["left"], change, state["right"].T).view(parameter.shape)
        parameter.sub_(change, alpha=rate * (1 - _SQUARES**step) ** 0.5 / (1 - _MOMENTUM**step))


def _follow_basis(state: dict[str, Any], gradient: Tensor) -> None:
    step = state["step"]
    young = step < 4 * _STEPS_A_BASIS
    for side, matrix in (("left", gradient), ("right", gradient.T)):
        if step == 1:
            state[side] = torch.eye(len(matrix), device=matrix.device)
            state[f"{side}_covariance"] = torch.zeros_like(state[side])
        covariance = state[f"{side}_covariance"]
        if young or step % _STEPS_A_COVARIANCE == 0:
            covariance.lerp_(_product(matrix, matrix.T), 1 - _COVARIANCE)
        if step % (_STEPS_A_BASIS // 4 if young else _STEPS_A_BASIS) == 0:
            axes = torch.linalg.eigh(covariance.cpu().double()).eigenvectors
            basis = axes.float().contiguous().to(covariance.device)
            turn = _product(basis.T, state[side])
            state[side] = basis
            for name, mixing in (("mean", turn), ("square", turn**2)):
                factors = (mixing, state[name]) if side == "left" else (state[name], mixing.T)
                state[name] = _product(*factors)


def _product(first: Tensor, *others: Tensor) -> Tensor:
    for other in others:
        # On AMD processors NumPy's BLAS is twice as fast as torch's.
        first = torch.from_numpy(first.numpy() @ other.numpy()) if first.is_cpu else first @ other
    return first
