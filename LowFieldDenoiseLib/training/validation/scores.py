"""Measuring a network, or plain interpolation, on a run's validation cases."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from statistics import fmean

import numpy as np
import torch
from torch import nn

from ...evaluation.lesions import contrast_kept
from ...evaluation.metrics import psnr
from ...inference.least_squares import Measurement
from ...inference.noise import measure
from ...models.card import LesionTest
from ...models.description import ALIGNMENT
from ...models.inputs import NetworkInput
from ...simulation.acquisition import Acquisition
from ...volume import Array, Volume
from ..examples.anatomy import Anatomy
from ..examples.batches import stack_inputs
from .cases import STANDARD, Cases, network_input

_LESION_SUBJECTS = 2


@dataclass(frozen=True)
class RealScores:
    """Of results from scans with no truth, as shares of the head's mean.

    `noise_left` is the fluctuation in their quietest tissue. `pattern` is how far a result fails to
    follow its scan when that is shifted by a voxel, as stripes and grids do.
    """

    noise_left: float
    pattern: float


@dataclass(frozen=True)
class Scores:
    """By condition, the mean PSNR in dB, and the lesion contrast kept at each diameter in mm."""

    psnrs: dict[str, float]
    kept: dict[str, dict[int, float]]
    is_inverted: bool = False
    real: RealScores | None = None

    @property
    def psnr(self) -> float:
        return fmean(self.psnrs.values())


@dataclass(frozen=True, eq=False)
class Validator:
    """Wherever a network is asked for, None stands for interpolation."""

    cases: Cases

    @cached_property
    def interpolation(self) -> Scores:
        return self.score(None)

    def score(self, network: nn.Module | None) -> Scores:
        psnrs, is_inverted = {}, False
        for name, cases in self.cases.scored.items():
            outputs = restore(network, [case.given for case in cases])
            scored = list(zip(outputs, cases, strict=True))
            psnrs[name] = fmean(psnr(output, case.truth, case.head) for output, case in scored)
            is_inverted |= any(np.cov(o[c.head], c.truth[c.head])[0, 1] < 0 for o, c in scored)
        kept = self._kept(network, {"paper": STANDARD["paper"], **self.cases.own})
        real = _real_scores(network, self.cases.real) if self.cases.real else None
        return Scores(psnrs, kept, is_inverted, real)

    def lesion_tests(self, network: nn.Module) -> tuple[LesionTest, ...]:
        """In more conditions than there is time for while training."""
        conditions = {**STANDARD, **self.cases.own}
        tested = self._kept(network, conditions)
        return tuple(_recorded(conditions[name], kept) for name, kept in tested.items())

    def _kept(
        self, network: nn.Module | None, conditions: Mapping[str, Acquisition]
    ) -> dict[str, dict[int, float]]:
        """Empty if no subject has room for a lesion."""
        kept = {}
        for name, acquisition in conditions.items():
            crops = self.cases.crops[:_LESION_SUBJECTS]
            if tests := [test for c in crops if (test := _lesion_test(network, c, acquisition))]:
                kept[name] = {mm: fmean(test[mm] for test in tests) for mm in tests[0]}
        return kept


@torch.no_grad()
def restore(network: nn.Module | None, inputs: Sequence[NetworkInput]) -> list[Array]:
    """In eval mode, as inference runs it, with inputs of one shape in one batch."""
    if network is None:
        return [given.image for given in inputs]
    was_training, device = network.training, next(network.parameters()).device
    network.eval()
    outputs: list[Array] = []
    for _, batch in groupby(inputs, key=lambda given: given.image.shape):
        restored, _ = network(**stack_inputs(list(batch), device))
        outputs += list(restored[:, 0].cpu().numpy())
    network.train(was_training)
    return outputs


def _lesion_test(
    network: nn.Module | None, crop: Anatomy, acquisition: Acquisition
) -> dict[int, float]:
    placement = acquisition.stored_grid(crop.grid).ijk_to_ras

    def restored(scan: Array) -> Array:
        given, order = network_input([Measurement(Volume(scan, placement))], crop)
        return order.inverse().of_voxels(restore(network, [given])[0])

    return contrast_kept(restored, crop.voxels, crop.head, acquisition)


def _recorded(acquisition: Acquisition, kept: Mapping[int, float]) -> LesionTest:
    """Under the voxel size that such a scan's header would give."""
    x, y, z = map(float, acquisition.stored_spacing_mm or acquisition.spacing_mm)
    shares = {mm: round(share, 3) for mm, share in kept.items()}
    return LesionTest((x, y, z), round(float(acquisition.snr), 1), shares)


def _real_scores(network: nn.Module | None, scans: Sequence[NetworkInput]) -> RealScores:
    inner = (slice(ALIGNMENT, -ALIGNMENT),) * 2
    noises, patterns = [], []
    for given in scans:
        shifted = [replace(given, image=np.roll(given.image, 1, axis)) for axis in (0, 1)]
        output, *from_shifted = restore(network, [given, *shifted])
        noises.append(measure(Volume(output, np.eye(4))).noise)
        patterns += [
            (np.roll(other, -1, axis) - output)[inner].std()
            for axis, other in enumerate(from_shifted)
        ]
    return RealScores(fmean(noises), fmean(patterns))
