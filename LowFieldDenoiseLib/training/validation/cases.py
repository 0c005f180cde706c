"""What a run is validated on: above all, the scans that it is meant to get better at."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import TypeVar

import numpy as np

from ...head import bounding_box
from ...inference.least_squares import Measurement
from ...inference.preparation import prepare
from ...models.description import ALIGNMENT
from ...models.inputs import NetworkInput
from ...simulation.acquisition import Acquisition
from ...simulation.presets import PRESETS
from ...volume import Array, AxisOrder
from ..examples.anatomy import Anatomy
from ..examples.cohort import Subject
from ..examples.low_field import LowFieldScan
from ..examples.patches import cut
from ..examples.scanners import Protocol
from ..examples.sessions import scan_session
from ..examples.unpaired import Site
from ..settings import Settings

Item = TypeVar("Item")

STANDARD = {name: PRESETS[name].acquisition for name in ("paper", "noisy", "thick")}

_CROP_MM = 72
_MOST_SUBJECTS = 4
_MOST_LOW_FIELD_SCANS = 9
_FURTHER = {
    "exported": Protocol(replace(STANDARD["thick"], denoiser="total-variation"), is_resampled=True),
    "session": Protocol(STANDARD["thick"], scan_count=3),
}


@dataclass(frozen=True, eq=False)
class Case:
    given: NetworkInput
    truth: Array
    head: Array


@dataclass(frozen=True, eq=False)
class Cases:
    """`scored` holds cases by condition, and lesions are sown in the `crops` of held-out subjects.

    `own` is the run's particular acquisition, if it has one. `real` scans have no truth.
    """

    scored: Mapping[str, Sequence[Case]]
    crops: Sequence[Anatomy]
    own: Mapping[str, Acquisition]
    real: Sequence[NetworkInput] = ()


def choose_cases(
    subjects: Sequence[Subject],
    settings: Settings,
    *,
    pairs: Sequence[LowFieldScan] = (),
    site: Site | None = None,
) -> Cases:
    crops = [_crop(subject) for subject in _spread(subjects, _MOST_SUBJECTS)]
    if pairs:
        cases = [_paired_case(scan) for scan in _spread(pairs, _MOST_LOW_FIELD_SCANS)]
        return Cases({"pairs": cases}, crops, {})
    if site:
        likeliest = [each[0] for each in _spread(site.acquisitions, _MOST_LOW_FIELD_SCANS)]
        count = max(len(crops), len(likeliest))
        chosen = zip(range(count), cycle(crops), cycle(likeliest))
        cases = [_simulated_case(crop, Protocol(each), seed) for seed, crop, each in chosen]
        scans = _spread(site.scans, _MOST_LOW_FIELD_SCANS)
        real = [scan.input_at(*_crop_place(scan.head)) for scan in scans]
        return Cases({"site": cases}, crops, {"site": likeliest[0]}, real)
    own, protocols = {}, {name: Protocol(each) for name, each in STANDARD.items()} | _FURTHER
    if settings.preset:
        name = settings.scanner if isinstance(settings.scanner, str) else "scanner"
        # Shading belongs to the truth, and the crops have their own.
        own = {name: replace(settings.preset.acquisition, coil_unevenness=0)}
        protocols = {name: Protocol(own[name])}
    scored = {
        name: [_simulated_case(crop, protocol, seed) for seed, crop in enumerate(crops)]
        for name, protocol in protocols.items()
    }
    return Cases(scored, crops, own)


def network_input(
    measurements: Sequence[Measurement], crop: Anatomy
) -> tuple[NetworkInput, AxisOrder]:
    """With the order that takes the crop's axes to the network's."""
    prepared = prepare(measurements, brightness=1)
    return prepared.given, AxisOrder.between(crop.grid, prepared.grid.ijk_to_ras)


def _spread(items: Sequence[Item], most: int) -> list[Item]:
    return [items[round(index)] for index in np.linspace(0, len(items) - 1, min(len(items), most))]


def _crop_place(head: Array) -> tuple[Array, Array]:
    """The centre and shape of a cube under the crown, with scalp, cortex and white matter."""
    box = bounding_box(head[:])
    centre = np.array([(part.start + part.stop) // 2 for part in box])
    centre[2] = max(centre[2], box[2].stop - _CROP_MM // 2)
    return centre, np.minimum(_CROP_MM, -(-np.array(head.shape) // ALIGNMENT) * ALIGNMENT)


def _crop(subject: Subject) -> Anatomy:
    place = _crop_place(subject.head)
    return Anatomy(cut(subject.voxels, *place).astype(np.float32), cut(subject.head, *place))


def _paired_case(scan: LowFieldScan) -> Case:
    place = _crop_place(scan.head)
    pair = scan.pair_at(*place)
    return Case(pair.given, pair.truth.target, cut(scan.head, *place))


def _simulated_case(crop: Anatomy, protocol: Protocol, seed: int) -> Case:
    measurements, kept = scan_session(crop, protocol, np.random.default_rng(seed))
    given, order = network_input(measurements, crop)
    head = crop.head if kept is None else crop.head & kept
    return Case(given, order.of_voxels(crop.voxels), order.of_voxels(head))
