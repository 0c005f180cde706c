"""Opening what earlier releases stored of a run."""

from __future__ import annotations

from collections.abc import Mapping

from torch import Tensor


def renamed(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Under today's names for the discriminators."""
    return {name.replace("_judge.", "_discriminator."): value for name, value in weights.items()}
