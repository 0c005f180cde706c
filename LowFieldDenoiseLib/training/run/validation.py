"""Scoring a network on held-out subjects while it trains, and noticing when it goes wrong."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn

from ...evaluation.lesions import contrast_kept
from ...evaluation.metrics import psnr
from ...head import bounding_box
from ...inference.least_squares import Measurement
from ...inference.preparation import prepare
from ...models.description import ALIGNMENT
from ...models.inputs import NetworkInput
from ...simulation.acquisition import Acquisition
from ...simulation.presets import PRESETS
from ...volume import Array, AxisOrder, Grid, Volume
from ..examples.batches import stack_inputs
from ..examples.cohort import Subject
from ..examples.low_field import LowFieldScan
from ..examples.patches import cut

_CROP_MM = 72
_LESION_SUBJECTS = 2
# Keeping less than this share of what plain interpolation keeps counts as fading.
_LEAST_SHARE_KEPT = 0.75


@dataclass(frozen=True, eq=False)
class Case:
    given: NetworkInput
    truth: Array
    head: Array


@dataclass(frozen=True)
class Verdict:
    """Mean PSNR of the network and of interpolation, the lesion test, and any fault by name."""

    psnr: float
    input_psnr: float
    lesion_test: dict[int, float]
    fault: str | None


class Validator:
    def __init__(
        self, subjects: Sequence[Subject], scanner: str, pairs: Sequence[LowFieldScan] = ()
    ):
        """PSNR is taken on real `pairs`, or without those on scans simulated from `subjects`."""
        self._crops = [_crop(subject) for subject in subjects]
        presets = ("paper", "noisy", "thick") if scanner == "any" else (scanner,)
        self.cases = [_real_case(pair) for pair in pairs] or [
            _simulated_case(truth, head, PRESETS[name].acquisition)
            for truth, head in self._crops
            for name in presets
        ]
        self._kept_by_interpolation = self._lesion_test(None)

    def judge(self, network: nn.Module) -> Verdict:
        outputs = [run_network(network, case.given) for case in self.cases]
        scored = list(zip(outputs, self.cases, strict=True))
        score = np.mean([psnr(output, case.truth, case.head) for output, case in scored])
        baseline = np.mean([psnr(case.given.image, case.truth, case.head) for case in self.cases])
        kept = self._lesion_test(network)
        fault = None
        if (
            min(_covariance(output[case.head], case.truth[case.head]) for output, case in scored)
            < 0
        ):
            fault = "its contrast is inverted"
        elif not score > baseline - 3:
            fault = "it has collapsed: its output is far worse than its input"
        elif any(kept[mm] < _LEAST_SHARE_KEPT * self._kept_by_interpolation[mm] for mm in kept):
            fault = "it fades lesions"
        return Verdict(float(score), float(baseline), kept, fault)

    def _lesion_test(self, network: nn.Module | None) -> dict[int, float]:
        results = [_kept(network, truth, head) for truth, head in self._crops[:_LESION_SUBJECTS]]
        results = [result for result in results if result]
        diameters = results[0] if results else ()
        return {mm: float(np.mean([result[mm] for result in results])) for mm in diameters}


@torch.no_grad()
def run_network(network: nn.Module, given: NetworkInput) -> Array:
    output, _ = network(**stack_inputs([given], next(network.parameters()).device))
    return np.asarray(output[0, 0].float().cpu().numpy())


def _crop_place(head: Array) -> tuple[Array, Array]:
    """The centre and shape of a cube under the crown, with scalp, cortex and white matter."""
    box = bounding_box(head[:])
    centre = np.array([(part.start + part.stop) // 2 for part in box])
    centre[2] = max(centre[2], box[2].stop - _CROP_MM // 2)
    return centre, np.minimum(_CROP_MM, -(-np.array(head.shape) // ALIGNMENT) * ALIGNMENT)


def _crop(subject: Subject) -> tuple[Array, Array]:
    place = _crop_place(subject.head)
    return cut(subject.voxels, *place).astype(np.float32), cut(subject.head, *place)


def _kept(network: nn.Module | None, truth: Array, head: Array) -> dict[int, float]:
    acquisition = PRESETS["paper"].acquisition

    def restore(scan: Array) -> Array:
        given, order = _prepared(scan, acquisition, truth)
        restored = given.image if network is None else run_network(network, given)
        return order.inverse().of_voxels(restored)

    return contrast_kept(restore, truth, head, acquisition)


def _real_case(scan: LowFieldScan) -> Case:
    place = _crop_place(scan.head)
    pair = scan.pair_at(*place)
    return Case(pair.given, pair.truth.target, cut(scan.head, *place))


def _simulated_case(truth: Array, head: Array, acquisition: Acquisition) -> Case:
    scan = replace(acquisition, coil_unevenness=0).scan(
        truth,
        Grid(truth.shape, np.eye(4)),
        head=head,
        head_mean=float(truth[head].mean()),
        rng=np.random.default_rng(0),
    )
    given, order = _prepared(scan, acquisition, truth)
    return Case(given, order.of_voxels(truth), order.of_voxels(head))


def _prepared(
    scan: Array, acquisition: Acquisition, truth: Array
) -> tuple[NetworkInput, AxisOrder]:
    """With the order that takes the truth's axes to the network's."""
    grid = Grid(truth.shape, np.eye(4))
    volume = Volume(scan, acquisition.stored_grid(grid).ijk_to_ras)
    prepared = prepare([Measurement(volume)], brightness=1)
    return prepared.given, AxisOrder.between(grid, prepared.grid.ijk_to_ras)


def _covariance(output: Array, truth: Array) -> float:
    return float(np.mean((output - output.mean()) * (truth - truth.mean())))
