"""Opening what earlier releases stored of a run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from torch import Tensor

from ...models.weights import migrate_weights
from ..objectives.paired import Objective
from ..settings import Settings
from .checkpoint import FORMAT_VERSION, Checkpoint

# Settings that it did not store, since it had no other values for them.
IMPLIED_BY_FORMAT_1: dict[str, Any] = {"quantised": False, "bottleneck_mm": 4}


def renamed(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Under today's names for the discriminators."""
    return {name.replace("_judge.", "_discriminator."): value for name, value in weights.items()}


def as_it_was_built(settings: Settings, checkpoint: Checkpoint) -> Settings:
    """Since format 1, the shipped models and the defaults are built otherwise."""
    if checkpoint.format_version == FORMAT_VERSION:
        return settings
    channels, blocks = (checkpoint.run.identity[name] for name in ("channels", "blocks"))
    return replace(settings, channels=channels, blocks=tuple(blocks), **IMPLIED_BY_FORMAT_1)


def migrate_checkpoint(checkpoint: Checkpoint, objective: Objective) -> Checkpoint:
    """Format 1 numbered its parameters without today's new layers, which start afresh.

    Its best version was scored on other cases, so that choice is made again.
    """
    if checkpoint.format_version == FORMAT_VERSION:
        return checkpoint
    stored = renamed(checkpoint.weights)
    weights = migrate_weights(stored)
    name_of = {parameter: name for name, parameter in objective.named_parameters()}
    names = [name_of[each] for group in objective.parameter_groups() for each in group["params"]]
    old_names = [name for name in names if name in stored]
    moments = {
        names.index(name): checkpoint.moments[number]
        for number, name in enumerate(old_names)
        if number in checkpoint.moments and stored[name].shape == weights[name].shape
    }
    return Checkpoint(replace(checkpoint.run, best=None, best_weights={}), weights, moments)
