"""The Cycle-GAN's losses. docs/cyclegan.md says how and why they depart from the paper's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from monai.networks.nets import PatchDiscriminator
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from ...models.description import ALIGNMENT
from ...models.inputs import NetworkInput
from ...models.networks.cyclegan import Generator
from ...resampling import apply_matrices, sinc_matrix
from ...simulation.acquisition import Acquisition
from ...simulation.operator import slice_axis
from ...volume import Grid
from ..examples.batches import Batch, Tensors, stack_inputs
from ..examples.unpaired import LowPatch
from ..settings import Settings
from .paired import Objective

# No truth checks what is made of a low-field scan, and a stronger pull paints stripes on it.
_ADVERSARIAL_WEIGHT = 0.004
_LOW_CYCLE_WEIGHT = 0.3
_ANCHOR_WEIGHT = 0.3
_IDENTITY_WEIGHT = 0.1
# Other losses count squared differences in units of this share of the head's mean, which is a
# restorer's usual error. That puts them on the scale of its logarithmic loss.
_USUAL_ERROR = 0.15
# A step as large as the bottleneck's would shake the layers that carry the image itself.
_OUTER_RATE = 0.15
_COMPANION_RATE = 0.1


class CycleObjective(Objective):
    """`restorer` goes from low field to high. The way back is the acquisition, if that is known,
    and then `degrader`, which learns whatever else tells the two sides apart."""

    restorer: Generator
    has_idle_weights = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.degrader = Generator(replace(settings.architecture, is_quantised=False))
        self.degrader.error.requires_grad_(False)
        self.high_discriminator, self.low_discriminator = (
            PatchDiscriminator(
                spatial_dims=3,
                channels=max(4 * settings.channels // settings.bottleneck_mm // 6, 4),
                in_channels=1,
                num_layers_d=2,
                norm="INSTANCE",
            )
            for _ in range(2)
        )

    def parameter_groups(self) -> list[dict[str, Any]]:
        outer = [p for layer in self.restorer.outer_layers() for p in layer.parameters()]
        inner = [p for p in self.restorer.parameters() if all(p is not other for other in outer)]
        companions = nn.ModuleList([self.degrader, self.high_discriminator, self.low_discriminator])
        return [
            {"params": inner, "relative_rate": 1.0},
            {"params": outer, "relative_rate": _OUTER_RATE, "decays": False},
            {
                "params": [p for p in companions.parameters() if p.requires_grad],
                "relative_rate": _COMPANION_RATE,
                "decays": False,
            },
        ]

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        scanned, count = dict(batch.given), len(batch.lows)
        unpaired_loss: Tensor | int = 0
        if count:
            first = {name: tensor[:count] for name, tensor in scanned.items()}
            unpaired_loss, fake_low = self._unpaired_loss(
                batch.truth["target"][:count], first, batch.lows
            )
            scanned["image"] = torch.cat([fake_low, scanned["image"][count:]])
        high_cycle, error = self.restoration_loss(scanned, batch.truth)
        return high_cycle + unpaired_loss, error

    def _unpaired_loss(
        self, real_high: Tensor, scanned: Tensors, lows: Sequence[LowPatch]
    ) -> tuple[Tensor, Tensor]:
        """All but the high-field cycle's, and the low-field images from which that returns.

        `scanned` is what an acquisition made of `real_high`.
        """
        is_informed = self.settings.knows_acquisition
        low = stack_inputs([patch.given for patch in lows], self.device)
        clean = stack_inputs([NetworkInput.of_clean(p.given.image) for p in lows], self.device)
        clean["image"] = real_high
        real_low, shift = low["image"], lows[0].shift
        moved = low | {"image": mirrored_and_shifted(real_low, shift)}
        fake_high, from_moved, unchanged = _run(self.restorer, low, moved, clean)

        returning, leaving = fake_high, real_high
        if is_informed:
            images = zip(fake_high, lows, strict=True)
            returning = torch.stack([acquired(image, patch.acquisition) for image, patch in images])
            leaving = scanned["image"]
        low_again, fake_low = _run(
            self.degrader, low | {"image": returning}, scanned | {"image": leaving}
        )
        low_cycle = coarse_gap(low_again, low) if is_informed else _gap(low_again, real_low)
        adversarial = adversarial_loss(self.high_discriminator, real_high, fake_high)
        adversarial += adversarial_loss(self.low_discriminator, real_low, fake_low)
        loss = (
            _LOW_CYCLE_WEIGHT * low_cycle
            + _ANCHOR_WEIGHT * coarse_gap(fake_high, low)
            + _gap(fake_low, leaving)
            + _IDENTITY_WEIGHT * _gap(unchanged, real_high)
            + _ADVERSARIAL_WEIGHT * adversarial
            + equivariance_loss(fake_high, from_moved, shift)
        )
        # Otherwise the degrader learns to undo the acquisition, and to hide clues for the restorer.
        return loss, fake_low.detach() if is_informed else fake_low


def adversarial_loss(discriminator: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    """Least squares, for both players in one sum: each part reaches only its own one's weights."""
    frozen = {name: weight.detach() for name, weight in discriminator.named_parameters()}
    # In bfloat16, a CPU gets the gradient wrong wherever a feature map is smaller than its kernel.
    with _full_precision(real):
        fooled = functional_call(discriminator, frozen, fake)[-1]
        on_real, on_fake = discriminator(torch.cat([real, fake.detach()]))[-1].chunk(2)
    return torch.stack([fooled - 1, on_real - 1, on_fake]).square().sum(dim=0).mean()


def mirrored_and_shifted(image: Tensor, shift: Sequence[int]) -> Tensor:
    return image.flip(2).roll(list(shift), (2, 3))


def equivariance_loss(restored: Tensor, from_moved: Tensor, shift: Sequence[int]) -> Tensor:
    """Anatomy follows a mirrored and shifted scan. A painted pattern stays on the grid."""
    moved_back = from_moved.roll([-step for step in shift], (2, 3)).flip(2)
    inner = slice(ALIGNMENT, -ALIGNMENT)
    return _gap(restored[:, :, inner, inner], moved_back[:, :, inner, inner])


def acquired(image: Tensor, acquisition: Acquisition) -> Tensor:
    """One channel as the scanner would store it but for noise, interpolated back onto its grid."""
    grid = Grid(tuple(image.shape[1:]), np.eye(4))
    # Half precision would add noise of its own.
    with _full_precision(image):
        samples = acquisition.operator(grid).forward(image[0].float())
        stored = acquisition.reconstructed(samples, grid)
        sizes = zip(stored.shape, grid.shape, strict=True)
        return apply_matrices(stored, [sinc_matrix(old, new) for old, new in sizes])[None]


def coarse_gap(clean: Tensor, noisy: Tensors) -> Tensor:
    """Between averages over 4 mm, or over a whole slice, so that keeping noise earns little."""
    lifted = (clean.square() + noisy["noise"][:, :, None, None, None].square() + 1e-6).sqrt()
    has_slices = any(slice_axis(sizes) for sizes in noisy["voxel_size"].tolist())
    window = (4, 4, 8 if has_slices else 4)
    return _gap(*(functional.avg_pool3d(image, window) for image in (lifted, noisy["image"])))


def _gap(image: Tensor, target: Tensor) -> Tensor:
    return ((image - target) / _USUAL_ERROR).square().mean()


def _full_precision(image: Tensor) -> torch.autocast:
    return torch.autocast("cuda" if image.is_cuda else "cpu", enabled=False)


def _run(generator: nn.Module, *batches: Tensors) -> tuple[Tensor, ...]:
    """Several batches in one pass, since PyTorch's quick CPU kernels skip a batch of one."""
    joined = {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}
    return tuple(generator(**joined)[0].chunk(len(batches)))
