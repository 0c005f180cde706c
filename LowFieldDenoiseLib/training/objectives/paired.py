"""What the trainer needs from each kind of model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ...models.networks import build_restorer
from ..examples.batches import stack_images, stack_inputs, stack_lesions
from ..examples.pairs import Pair, Truth
from ..settings import Settings
from .losses import error_likelihood, lesion_fading, log_squared_error


class Objective(nn.Module):
    """Holds every network of a run. Calling it on a batch gives the loss to minimise and the one
    to show. Being one module lets DistributedDataParallel wrap either kind alike."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.restorer = build_restorer(settings.kind, settings.architecture)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters()), "relative_rate": 1.0}]

    def restoration_loss(
        self, inputs: tuple[Tensor, Tensor, Tensor], truths: Sequence[Truth]
    ) -> tuple[Tensor, Tensor]:
        """Restores `inputs` and scores them against the targets of `truths`."""
        target = stack_images([truth.target for truth in truths], self.device)
        weight = stack_images([truth.weight for truth in truths], self.device)
        lesions = stack_lesions([truth.lesions for truth in truths], self.device)
        output, expected_error = self.restorer(*inputs)
        given, conditions, _ = inputs
        fading = lesion_fading(output, given, target, lesions, conditions)
        loss = (
            log_squared_error(output, target, weight, conditions)
            + self.settings.lesion_weight * fading
            + 0.05 * error_likelihood(output, expected_error, target, weight)
        )
        return loss, (output.detach() - target).square().mean((1, 2, 3, 4)).log().mean().div(
            2
        ).exp()


class PairedObjective(Objective):
    def forward(self, batch: Sequence[Pair]) -> tuple[Tensor, Tensor]:
        inputs = stack_inputs([pair.given for pair in batch], self.device)
        return self.restoration_loss(inputs, [pair.truth for pair in batch])
