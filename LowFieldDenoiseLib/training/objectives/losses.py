"""Losses between a restored patch and its truth."""

from __future__ import annotations

from torch import Tensor

_VOXELS = (1, 2, 3, 4)
# Fading a lesion below this share of what its scan shows costs most.
_SHARE_TO_KEEP = 0.92


def log_squared_error(output: Tensor, given: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """The mean logarithm is PSNR up to a constant, so no kind of scan outweighs another."""

    def squared_error(image: Tensor) -> Tensor:
        return ((image - target).square() * weight).mean(_VOXELS) / weight.mean(_VOXELS)

    floor = 0.05 * squared_error(given.detach()) + 2e-4
    return (squared_error(output) + floor).log().mean()


def lesion_fading(
    output: Tensor, given: Tensor, target: Tensor, probes: Tensor, visibility: Tensor
) -> Tensor:
    """For one patch, the shares of its lesions' contrast that were lost, whatever their sizes.

    Losing what the scan itself shows counts most. A lesion that the noise drowns counts for little,
    since asking for it back would teach invention.
    """

    def kept_in(image: Tensor) -> Tensor:
        return 1 - (probes * (target - image)).sum((1, 2, 3))

    kept, shown = kept_in(output), kept_in(given.detach()).clamp(max=1)
    cost = 0.4 * ((1 - kept).square() + 0.01).sqrt() + 2 * (_SHARE_TO_KEEP * shown - kept).relu()
    return (visibility * cost).sum()


def error_likelihood(output: Tensor, expected: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """A Gaussian's negative log likelihood, which trains the expected error, not the output."""
    squared = ((output.detach() - target) / expected).square()
    # Linear far out, so that one wild voxel cannot swamp a step.
    tempered = 50 * ((1 + squared / 25).sqrt() - 1)
    return ((tempered / 2 + expected.log()) * weight).sum() / weight.sum()
