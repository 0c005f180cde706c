"""What the trainer needs from each kind of model."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from ...models.networks import build_restorer
from ..examples.batches import Batch, Tensors
from ..settings import Settings
from .losses import (
    error_likelihood,
    false_spots,
    lesion_fading,
    log_squared_error,
    mean_square,
    voxel_weights,
)

# A faded lesion is weighed against the error of this many voxels, whatever the size of a patch.
_LESION_WEIGHT_VOXELS = 40**3
# What stands out as a false spot costs this many times an ordinary error of its size.
_SPOT_COST = 100


class Objective(nn.Module):
    """Holds every network of a run. Calling it on a batch gives the loss to minimise and the one
    to show. Being one module lets DistributedDataParallel wrap either kind alike."""

    # Whether some weights get no gradient in some steps.
    has_idle_weights = False

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.restorer = build_restorer(settings.architecture)
        # Validation calls the restorer itself, whose many shapes would each be compiled anew.
        self._compiled = settings.compile and torch.compile(self.restorer.forward, dynamic=False)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters()), "relative_rate": 1.0}]

    def restoration_loss(self, inputs: Tensors, truth: Tensors) -> tuple[Tensor, Tensor]:
        given, target, weight = inputs["image"], truth["target"], voxel_weights(truth["head"])
        output, expected_error = (self._compiled or self.restorer)(**inputs)
        spots = _SPOT_COST * self.settings.spot_weight * false_spots(output, target, truth["head"])
        # Where blur outweighs noise, most spots are anatomy, and suppressing them blurs it further.
        noise_share = inputs["noise"][:, 0].square() / mean_square(given.detach() - target, weight)
        spots = spots * noise_share.nan_to_num().clamp(max=1)
        fading = lesion_fading(output, given, truth)
        loss = (
            log_squared_error(output, given, target, weight, surcharge=spots)
            + self.settings.lesion_weight * fading * _LESION_WEIGHT_VOXELS / target.numel()
            + 0.05 * error_likelihood(output, expected_error, target, weight)
        )
        squared_errors = (output.detach() - target).square().mean((1, 2, 3, 4))
        return loss, squared_errors.log().mean().div(2).exp()


class PairedObjective(Objective):
    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.restoration_loss(batch.given, batch.truth)
