"""Rounding as a CPU's 8-bit convolutions round, so that training can allow for it."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from ..integers import FEATURE_STEP, LEAST_WEIGHT_RANGE, WEIGHT_LEVELS, ZERO_BYTE


def limited(features: Tensor, *, is_rounded: bool) -> Tensor:
    """To what a byte holds."""
    features = functional.hardtanh(
        features, -ZERO_BYTE * FEATURE_STEP, (255 - ZERO_BYTE) * FEATURE_STEP
    )
    return rounded(features) if is_rounded else features


def rounded(features: Tensor) -> Tensor:
    """In place and unseen by autograd, so the gradient passes as if nothing were rounded."""
    features.detach().div_(FEATURE_STEP).round_().mul_(FEATURE_STEP)
    return features


def rounded_kernel(weight: Tensor) -> Tensor:
    """Each filter has a step of its own."""
    ranges = weight.detach().abs().amax(dim=(1, 2, 3, 4), keepdim=True)
    step = ranges.clamp(min=LEAST_WEIGHT_RANGE) / WEIGHT_LEVELS
    return weight + (torch.round(weight / step) * step - weight).detach()
