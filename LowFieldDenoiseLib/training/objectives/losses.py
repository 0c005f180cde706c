"""Losses between restored patches and their truth."""

from __future__ import annotations

import torch
from torch import Tensor

from ..examples.batches import Tensors

_VOXELS = (1, 2, 3, 4)
_AIR_WEIGHT = 0.2
# Fading a lesion below this share of what its scan shows costs most.
_SHARE_TO_KEEP = 0.92
_FADING, _PULL, _OVERSHOOT = 2.0, 0.4, 0.5
# A spot is what lies between these two smoothings, in voxels.
_SPOT_SIGMA, _SURROUNDINGS_SIGMA = 1, 4
# Shares of the surroundings' brightness: in plain tissue no spot stands out by more than this.
_PLAIN_CONTRAST = 0.05
_DARKEST_TISSUE = 0.6


def voxel_weights(head: Tensor) -> Tensor:
    return _AIR_WEIGHT + (1 - _AIR_WEIGHT) * head


def mean_square(error: Tensor, weight: Tensor) -> Tensor:
    return (error.square() * weight).mean(_VOXELS) / weight.mean(_VOXELS)


def log_squared_error(
    output: Tensor, given: Tensor, target: Tensor, weight: Tensor, surcharge: Tensor | float = 0
) -> Tensor:
    """The mean logarithm is PSNR up to a constant, so no kind of scan outweighs another."""
    floor = 0.05 * mean_square(given.detach() - target, weight) + 2e-4
    return (mean_square(output - target, weight) + surcharge + floor).log().mean()


def false_spots(output: Tensor, target: Tensor, head: Tensor) -> Tensor:
    """For each patch, the mean square by which errors in plain tissue stand out as spots.

    A spot must also stand out from the patch's other errors, which blur may make large everywhere.
    """
    both = torch.cat([target, output - target], dim=1)
    surroundings = _smoothed(both, _SURROUNDINGS_SIGMA)
    brightness = surroundings[:, :1].detach()
    contrasts = (_smoothed(both, _SPOT_SIGMA) - surroundings) / brightness.clamp(_DARKEST_TISSUE)
    real, false = contrasts.abs().chunk(2, dim=1)
    is_plain = head[..., ::2, ::2, ::2] & (real < _PLAIN_CONTRAST) & (brightness > _DARKEST_TISSUE)
    power = (false.detach().square() * is_plain).sum(_VOXELS, keepdim=True)
    usual = (power / is_plain.sum(_VOXELS, keepdim=True).clamp(1)).sqrt()
    excess = (false - (2.5 * usual).clamp(0.8 * _PLAIN_CONTRAST)).relu()
    return (excess.square() * is_plain).mean(_VOXELS)


def lesion_fading(output: Tensor, given: Tensor, truth: Tensors) -> Tensor:
    """The shares of the lesions' contrast that were lost or added, whatever their sizes, summed.

    Losing what the scan itself shows counts most. A lesion that the noise drowns counts for little,
    and is not drawn out to its full contrast, since asking for it back would teach invention.
    """
    _, _, _, rows, columns = output.shape
    first, second, third = truth["lesion_voxels"].long().flatten(1, 2).unbind(2)
    places = (first * rows + second) * columns + third

    def kept_in(image: Tensor) -> Tensor:
        lost = (truth["target"] - image).flatten(1).gather(1, places)
        return 1 - (lost.view_as(truth["lesion_probes"]) * truth["lesion_probes"]).sum(2)

    kept, shown = kept_in(output), kept_in(given.detach()).clamp(max=1)
    visibility = truth["lesion_visibility"]
    cost = (
        _FADING * (_SHARE_TO_KEEP * shown - kept).relu()
        + _PULL * visibility * ((1 - kept).square() + 0.01).sqrt()
        + _OVERSHOOT * (kept - 1).relu()
    )
    return (visibility * cost).sum()


def error_likelihood(output: Tensor, expected: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """A Gaussian's negative log likelihood, which trains the expected error, not the output."""
    squared = ((output.detach() - target) / expected).square()
    # Linear far out, so that one wild voxel cannot swamp a step.
    tempered = 50 * ((1 + squared / 25).sqrt() - 1)
    return ((tempered / 2 + expected.log()) * weight).sum() / weight.sum()


def _smoothed(images: Tensor, sigma: float) -> Tensor:
    """At every other voxel."""
    for size in images.shape[2:]:
        places = torch.arange(size, device=images.device)
        gaussian = (-((places[:, None] - places[::2]) / sigma).square() / 2).softmax(dim=0)
        images = images.movedim(2, -1) @ gaussian
    return images.float()
