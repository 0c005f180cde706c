"""SOAP (Vyas et al., arXiv 2409.11321): Adam in the eigenbasis of the gradients' covariance.

It learns several times more per step than Adam on these small networks, which is what makes
training on a CPU practical.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_VARIANCE_DECAY = 0.99
# The bases settle as a run goes on, and a GPU waits while the CPU finds them.
_EARLY_STEPS, _EARLY_STEPS_PER_BASIS, _STEPS_PER_BASIS = 600, 20, 100


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Any], *, lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for shape, parameters in self._alike(group["params"]):
                gradients = torch.stack([each.grad.reshape(shape) for each in parameters])
                updates = _updates([self.state[each] for each in parameters], gradients)
                for parameter, update in zip(parameters, updates, strict=True):
                    parameter.mul_(1 - group["lr"] * group["weight_decay"])
                    parameter.sub_(update.reshape(parameter.shape), alpha=group["lr"])

    def _alike(self, parameters: Sequence[Tensor]) -> list[tuple[tuple[int, ...], list[Any]]]:
        """Those that can be updated together, which spares a GPU thousands of tiny operations."""
        kinds = defaultdict(list)
        for each in parameters:
            if each.grad is not None:
                # A kernel's three spatial axes count as one.
                shape = (*each.shape[:2], each.shape[2:].numel()) if each.ndim > 2 else each.shape
                kinds[tuple(shape), self.state[each].get("count")].append(each)
        return [(shape, members) for (shape, _), members in kinds.items()]


def _updates(states: list[dict[str, Any]], gradients: Tensor) -> Tensor:
    """The first axis of each tensor here runs over the parameters."""
    sizes = gradients.shape[1:] if gradients.ndim > 2 else ()
    if not states[0]:
        for state, zeros in zip(states, torch.zeros_like(gradients), strict=True):
            squares = [zeros.new_zeros(size, size) for size in sizes]
            state.update(count=0, momentum=zeros, variance=zeros, covariances=squares, bases=[])
    count = states[0]["count"]
    momentum, variance = (
        torch.stack([s[name] for s in states]) for name in ("momentum", "variance")
    )
    covariances, bases = (
        [torch.stack(each) for each in zip(*(s[name] for s in states), strict=True)]
        for name in ("covariances", "bases")
    )
    for axis, covariance in enumerate(covariances, 1):
        rows = gradients.movedim(axis, 1).flatten(2)
        covariance.baddbmm_(rows, rows.mT, beta=_VARIANCE_DECAY, alpha=1 - _VARIANCE_DECAY)
    interval = _EARLY_STEPS_PER_BASIS if count < _EARLY_STEPS else _STEPS_PER_BASIS
    if count % interval == 0 or count < 5:
        # Eigenvectors come sorted, so each variance stays with a direction of the same rank.
        bases = [
            torch.linalg.eigh(covariance.cpu().double().nan_to_num(0, 0, 0))[1].to(gradients)
            for covariance in covariances
        ]
    count += 1
    momentum.lerp_(gradients, 1 - _MOMENTUM)
    variance.lerp_(_rotate(gradients, bases).square(), 1 - _VARIANCE_DECAY)
    parts = (each.unbind() for each in (momentum, variance, *covariances, *bases))
    for state, own_momentum, own_variance, *squares in zip(states, *parts, strict=True):
        state.update(count=count, momentum=own_momentum, variance=own_variance)
        state.update(covariances=squares[: len(sizes)], bases=squares[len(sizes) :])
    direction = _rotate(momentum, bases) / (1 - _MOMENTUM**count)
    deviation = (variance / (1 - _VARIANCE_DECAY**count)).sqrt()
    return _rotate((direction / (deviation + 1e-10)).clamp(-2, 2), [basis.mT for basis in bases])


def _rotate(tensors: Tensor, bases: list[Tensor]) -> Tensor:
    # Each product moves the first axis to the end, so a full round restores the order.
    for basis in bases:
        count, size, *rest = tensors.shape
        tensors = torch.bmm(tensors.reshape(count, size, -1).mT, basis).view(count, *rest, size)
    return tensors
