"""Rounding as a CPU's 8-bit convolutions round, so that training can allow for it."""

from __future__ import annotations

import torch
from torch import Tensor

from ..integers import FEATURE_STEP, LEAST_WEIGHT_RANGE, WEIGHT_LEVELS, ZERO_BYTE


def limited(features: Tensor, *, is_rounded: bool) -> Tensor:
    """To what a byte holds."""
    features = features.clamp(-ZERO_BYTE * FEATURE_STEP, (255 - ZERO_BYTE) * FEATURE_STEP)
    return rounded(features) if is_rounded else features


def rounded(values: Tensor, step: Tensor | float = FEATURE_STEP) -> Tensor:
    """The gradient passes as if nothing were rounded."""
    return values + (torch.round(values / step) * step - values).detach()


def rounded_kernel(weight: Tensor) -> Tensor:
    """Each filter has a step of its own."""
    ranges = weight.detach().abs().amax(dim=(1, 2, 3, 4), keepdim=True)
    return rounded(weight, ranges.clamp(min=LEAST_WEIGHT_RANGE) / WEIGHT_LEVELS)
