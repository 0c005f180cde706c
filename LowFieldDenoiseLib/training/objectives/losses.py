"""Losses between a restored patch and its truth."""

from __future__ import annotations

from torch import Tensor

from ...models.networks.parts import typical_error

_VOXELS = (1, 2, 3, 4)
# A lesion counts by half when its summed squared contrast is this many times the noise variance.
_HALF_VISIBLE = 450


def log_squared_error(output: Tensor, target: Tensor, weight: Tensor, conditions: Tensor) -> Tensor:
    """The mean logarithm is PSNR up to a constant, so no kind of scan outweighs another."""
    squared = ((output - target).square() * weight).mean(_VOXELS) / weight.mean(_VOXELS)
    floor = 0.05 * typical_error(conditions).flatten().square() + 1e-4
    return (squared + floor).log().mean()


def lesion_fading(
    output: Tensor, given: Tensor, target: Tensor, lesions: Tensor, conditions: Tensor
) -> Tensor:
    """The fraction of each lesion's contrast that was lost, whatever its size.

    Losing what the scan itself shows counts most. A lesion that the noise drowns counts for little,
    since asking for it back would teach invention.
    """

    def lost_in(image: Tensor) -> Tensor:
        missing = ((target - image) * lesions.sign()).sum((2, 3, 4))
        return missing / (lesions.abs().sum((2, 3, 4)) + 0.5)

    lost = lost_in(output)
    cost = 0.5 * (lost.square() + 0.01).sqrt() + 1.5 * (lost - lost_in(given.detach())).relu()
    energy = lesions.square().sum((2, 3, 4))
    # In thick slices blur outweighs noise, so keeping faint spots costs little.
    oblongness = (conditions[:, 4:] / conditions[:, 2:3]).clamp(min=1)
    half_visible = _HALF_VISIBLE * conditions[:, :1].square() / oblongness
    visibility = energy.square() / (energy.square() + half_visible.square() + 1e-6)
    return (visibility * cost).sum(dim=1).mean()


def error_likelihood(output: Tensor, expected: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """A Gaussian's negative log likelihood, which trains the expected error, not the output."""
    squared = ((output.detach() - target) / expected).square()
    # Linear far out, so that one wild voxel cannot swamp a step.
    tempered = 50 * ((1 + squared / 25).sqrt() - 1)
    return ((tempered / 2 + expected.log()) * weight).sum() / weight.sum()
