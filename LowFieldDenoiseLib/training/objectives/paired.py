"""What the trainer needs from each kind of model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ...models.networks import build_restorer
from ..examples.batches import stack_images, stack_inputs
from ..examples.pairs import Pair, Truth
from ..settings import Settings
from .losses import error_likelihood, lesion_fading, log_squared_error

# A faded lesion is weighed against the error of this many voxels, whatever the size of a patch.
_LESION_WEIGHT_VOXELS = 40**3


class Objective(nn.Module):
    """Holds every network of a run. Calling it on a batch gives the loss to minimise and the one
    to show. Being one module lets DistributedDataParallel wrap either kind alike."""

    # Whether some weights get no gradient in some steps.
    has_idle_weights = False

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.restorer = build_restorer(settings.architecture)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters()), "relative_rate": 1.0}]

    def restoration_loss(
        self, inputs: dict[str, Tensor], truths: Sequence[Truth]
    ) -> tuple[Tensor, Tensor]:
        """Restores `inputs` and scores them against the targets of `truths`."""
        target = stack_images([truth.target for truth in truths], self.device)
        weight = stack_images([truth.weight for truth in truths], self.device)
        output, expected_error = self.restorer(**inputs)
        given = inputs["image"]
        fadings = [
            lesion_fading(
                output[index],
                given[index],
                target[index],
                given.new_tensor(truth.lesion_probes),
                given.new_tensor(truth.lesion_visibility),
            )
            for index, truth in enumerate(truths)
        ]
        fading = torch.stack(fadings).sum()
        loss = (
            log_squared_error(output, given, target, weight)
            + self.settings.lesion_weight * fading * _LESION_WEIGHT_VOXELS / target.numel()
            + 0.05 * error_likelihood(output, expected_error, target, weight)
        )
        squared_errors = (output.detach() - target).square().mean((1, 2, 3, 4))
        return loss, squared_errors.log().mean().div(2).exp()


class PairedObjective(Objective):
    def forward(self, batch: Sequence[Pair]) -> tuple[Tensor, Tensor]:
        inputs = stack_inputs([pair.given for pair in batch], self.device)
        return self.restoration_loss(inputs, [pair.truth for pair in batch])
