"""Stacking examples into tensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...models.inputs import NetworkInput
from .pairs import Pair
from .unpaired import LowPatch

# By name, with the examples along the first axis.
Tensors = dict[str, Tensor]


@dataclass(frozen=True, eq=False)
class Batch:
    """The fields of NetworkInput and of Truth. Only a Cycle-GAN gets `lows`, and not always."""

    given: Tensors
    truth: Tensors
    lows: Sequence[LowPatch] = ()

    @classmethod
    def of(cls, pairs: Sequence[Pair], lows: Sequence[LowPatch] = ()) -> Batch:
        truth = _stacked([vars(pair.truth) for pair in pairs])
        truth |= {name: truth[name][:, None] for name in ("target", "head")}
        return cls(stack_inputs([pair.given for pair in pairs]), truth, lows)

    def mirrored(self, axes: Sequence[int]) -> Batch:
        """Along these of a patch's three axes."""
        given, truth, dims = dict(self.given), dict(self.truth), [axis + 2 for axis in axes]
        given |= {name: given[name].flip(dims) for name in ("image", "coverage")}
        truth |= {name: truth[name].flip(dims) for name in ("target", "head")}
        voxels = truth["lesion_voxels"] = truth["lesion_voxels"].clone()
        for axis in axes:
            voxels[..., axis] = truth["target"].shape[axis + 2] - 1 - voxels[..., axis]
        if 2 in axes:
            phase = given["slice_phase"] = given["slice_phase"].flip(2)
            phase[:, 1] *= -1
        return Batch(given, truth, self.lows)


def stack_inputs(inputs: Sequence[NetworkInput], device: torch.device | None = None) -> Tensors:
    """A network's keyword arguments."""
    stacked = _stacked([given.arrays() for given in inputs])
    tensors = {name: tensor.to(device) for name, tensor in stacked.items()}
    return {**tensors, "image": tensors["image"][:, None]}


def _stacked(records: Sequence[Mapping[str, Any]]) -> Tensors:
    tensors = {name: torch.from_numpy(np.stack([r[name] for r in records])) for name in records[0]}
    return {name: t.float() if t.is_floating_point() else t for name, t in tensors.items()}
