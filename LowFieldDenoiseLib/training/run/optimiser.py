"""SOAP (Vyas et al., arXiv 2409.11321): Adam in the eigenbasis of the gradients' covariance.

It learns several times more per step than Adam on these small networks, which is what makes
training on a CPU practical.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_VARIANCE_DECAY = 0.99
_STEPS_PER_BASIS = 20


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Any], *, lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                gradient = parameter.grad
                # A kernel's three spatial axes count as one.
                gradient = gradient.flatten(2) if gradient.ndim > 2 else gradient
                update = _update(self.state[parameter], gradient.contiguous())
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(update.reshape(parameter.shape), alpha=group["lr"])


def _update(state: dict[str, Any], gradient: Tensor) -> Tensor:
    if not state:
        sizes = gradient.shape if gradient.ndim > 1 else ()
        state.update(
            count=0,
            momentum=torch.zeros_like(gradient),
            variance=torch.zeros_like(gradient),
            covariances=[gradient.new_zeros(size, size) for size in sizes],
            bases=[],
        )
    for axis, covariance in enumerate(state["covariances"]):
        rows = gradient.movedim(axis, 0).flatten(1)
        covariance.addmm_(rows, rows.T, beta=_VARIANCE_DECAY, alpha=1 - _VARIANCE_DECAY)
    if state["count"] % _STEPS_PER_BASIS == 0 or state["count"] < 5:
        # Eigenvectors come sorted, so each variance stays with a direction of the same rank.
        state["bases"] = [
            torch.linalg.eigh(covariance.cpu().double()).eigenvectors.to(gradient)
            for covariance in state["covariances"]
        ]
    state["count"] += 1
    state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
    state["variance"].lerp_(_rotate(gradient, state["bases"]).square(), 1 - _VARIANCE_DECAY)
    momentum = _rotate(state["momentum"], state["bases"]) / (1 - _MOMENTUM ** state["count"])
    deviation = (state["variance"] / (1 - _VARIANCE_DECAY ** state["count"])).sqrt()
    step = (momentum / (deviation + 1e-10)).clamp(-2, 2)
    return _rotate(step, [basis.T for basis in state["bases"]])


def _rotate(tensor: Tensor, bases: list[Tensor]) -> Tensor:
    # Each product moves the first axis to the end, so a full round restores the order.
    for basis in bases:
        tensor = torch.tensordot(tensor, basis, dims=([0], [0]))
    return tensor
