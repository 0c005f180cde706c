"""The Cycle-GAN's losses. docs/cyclegan.md says how and why they depart from the paper's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from monai.losses import PatchAdversarialLoss
from monai.networks.nets import PatchDiscriminator
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from ...models.description import ALIGNMENT
from ...models.networks.cyclegan import Generator
from ...models.networks.parts import typical_error
from ...volume import Array
from ..examples.batches import stack, stack_images, stack_inputs
from ..examples.unpaired import Scanner, Unpaired
from ..settings import Settings
from .paired import Objective

_ADVERSARIAL_WEIGHT = 0.02
# No truth checks what is made of a real or filtered scan, so there the judge's pull paints stripes.
_UNCHECKED_ADVERSARIAL_SHARE = 0.1
_LOW_CYCLE_WEIGHT = 0.3
_ANCHOR_WEIGHT = 0.3
_IDENTITY_WEIGHT = 0.1
_CLEAN_CONDITIONS = (0.01, 0.01, 1.0, 1.0, 1.0)
# A step as large as the bottleneck's would shake the layers that carry the image itself.
_OUTER_RATE = 0.15
_COMPANION_RATE = 0.1


class CycleObjective(Objective):
    """`restorer` goes from low field to high, and `degrader` back."""

    restorer: Generator

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.degrader = Generator(**settings.architecture)
        self.degrader.error.requires_grad_(False)
        self.high_judge, self.low_judge = (
            PatchDiscriminator(
                spatial_dims=3,
                channels=max(settings.channels // 6, 4),
                in_channels=1,
                num_layers_d=2,
                norm="INSTANCE",
            )
            for _ in range(2)
        )
        self.adversarial_loss = PatchAdversarialLoss(criterion="least_squares")

    def parameter_groups(self) -> list[dict[str, Any]]:
        outer = [p for layer in self.restorer.outer_layers() for p in layer.parameters()]
        inner = [p for p in self.restorer.parameters() if all(p is not other for other in outer)]
        companions = nn.ModuleList([self.degrader, self.high_judge, self.low_judge]).parameters()
        return [
            {"params": inner, "relative_rate": 1.0},
            {"params": outer, "relative_rate": _OUTER_RATE, "decays": False},
            {
                "params": [p for p in companions if p.requires_grad],
                "relative_rate": _COMPANION_RATE,
                "decays": False,
            },
        ]

    def forward(self, batch: Sequence[Unpaired]) -> tuple[Tensor, Tensor]:
        # Most of the learning comes from the high-field cycle, so other terms use fewer patches.
        few = max(len(batch) // 3, 1)
        is_informed = self.settings.knows_acquisition
        high = stack_images([example.high.target for example in batch], self.device)
        low, conditions, phase = stack_inputs([example.low for example in batch[:few]], self.device)
        _, *scanned = stack_inputs([example.scanner.blank for example in batch], self.device)
        some_high = high[:few], scanned[0][:few], scanned[1][:few]
        as_clean = conditions.new_tensor(_CLEAN_CONDITIONS).expand_as(conditions), 0 * phase
        shift = batch[0].shift
        moved = [(mirrored_and_shifted(low, shift), conditions, phase)] if shift else []

        fake_high, unchanged, *from_moved = _run(
            self.restorer, (low, conditions, phase), (high[:few], *as_clean), *moved
        )
        low_again, degraded = _run(self.degrader, (fake_high, conditions, phase), some_high)
        if few < len(batch):
            with torch.set_grad_enabled(not is_informed):
                rest = self.degrader(high[few:], scanned[0][few:], scanned[1][few:])[0]
            degraded = torch.cat([degraded, rest])
        fake_low = seen_low = degraded
        if is_informed:
            images = zip(batch, degraded, strict=True)
            fake_low = torch.stack([_scan(example.scanner, image) for example, image in images])
            # Otherwise the degrader learns to sharpen and to hide hints for the restorer.
            seen_low = fake_low.detach()
        high_cycle, error = self.restoration_loss(
            (seen_low, scanned[0], scanned[1]), [example.high for example in batch]
        )
        low_cycle = (_coarse_gap if is_informed else _gap)(low_again, low, conditions)
        loss = (
            high_cycle
            + _LOW_CYCLE_WEIGHT * low_cycle
            + _ANCHOR_WEIGHT * _coarse_gap(fake_high, low, conditions)
            + _IDENTITY_WEIGHT * _gap(unchanged, high[:few], conditions)
            + _gap(degraded, high, scanned[0])
            + self._contest(self.high_judge, high[:few], fake_high)
            * (_UNCHECKED_ADVERSARIAL_SHARE if shift else 1)
            + sum(unsteadiness(fake_high, other, shift, conditions) for other in from_moved)
            + self._contest(self.low_judge, low, fake_low[:few])
        )
        return loss, error

    def _contest(self, judge: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        """Both players' losses in one sum: each reaches only its own player's weights."""
        frozen = {name: weight.detach() for name, weight in judge.named_parameters()}
        fooling = self.adversarial_loss(functional_call(judge, frozen, fake)[-1], True, False)
        on_real, on_fake = judge(torch.cat([real, fake.detach()]))[-1].chunk(2)
        judging = self.adversarial_loss(on_real, True, True) + self.adversarial_loss(
            on_fake, False, True
        )
        return _ADVERSARIAL_WEIGHT * (fooling + judging)


def _run(generator: nn.Module, *batches: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """Several batches in one pass, since PyTorch's quick CPU kernels skip a batch of one."""
    joined = (torch.cat(parts) for parts in zip(*batches, strict=True))
    return tuple(generator(*joined)[0].chunk(len(batches)))


def _gap(image: Tensor, target: Tensor, conditions: Tensor) -> Tensor:
    return ((image - target).square() / (typical_error(conditions).square() + 0.05**2)).mean()


def _coarse_gap(clean: Tensor, noisy: Tensor, conditions: Tensor) -> Tensor:
    """Between averages over 4 mm, or over a whole slice, which fresh noise hardly changes."""
    lifted = (clean.square() + conditions[:, 1, None, None, None, None].square() + 1e-6).sqrt()
    window = (4, 4, 8 if conditions[:, 4].max() > 4 else 4)
    return _gap(
        functional.avg_pool3d(lifted, window), functional.avg_pool3d(noisy, window), conditions
    )


def mirrored_and_shifted(image: Tensor, shift: Sequence[int]) -> Tensor:
    return image.flip(2).roll(list(shift), (2, 3))


def unsteadiness(
    restored: Tensor, from_moved: Tensor, shift: Sequence[int], conditions: Tensor
) -> Tensor:
    """Anatomy follows a mirrored and shifted scan. A painted pattern stays on the grid."""
    moved_back = from_moved.roll([-step for step in shift], (2, 3)).flip(2)
    inner = slice(ALIGNMENT, -ALIGNMENT)
    return _gap(restored[:, :, inner, inner], moved_back[:, :, inner, inner], conditions)


def _scan(scanner: Scanner, image: Tensor) -> Tensor:
    real, imaginary = stack([scanner.noise], image.device)[0]
    # Half precision would add noise of its own.
    with torch.autocast(image.device.type, enabled=False):
        magnitude = torch.hypot(_apply(scanner.sampling, image[0].float()) + real, imaginary)
        return _apply(scanner.interpolation, magnitude)[None]


def _apply(matrices: Sequence[Array], voxels: Tensor) -> Tensor:
    for matrix in matrices:
        voxels = torch.tensordot(voxels, stack([matrix], voxels.device)[0], dims=([0], [1]))
    return voxels
