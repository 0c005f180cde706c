"""Training examples: what a network is given, and what it should return."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...inference.preparation import NetworkInput, prepare
from ...inference.profile import ScanProfile
from ...simulation.acquisition import Acquisition, uneven_gain
from ...volume import Array, Grid
from .augmentation import Anatomy, random_anatomy
from .cohort import Subject
from .scanners import draw_acquisition

# This share of patches comes from other scanners, simulated, when training on a site's real scans.
SIMULATED_SHARE = 0.25
_AIR_WEIGHT = 0.2


@dataclass(frozen=True, eq=False)
class Truth:
    """`weight` is each voxel's share of the loss; `lesions` holds one map of change per lesion."""

    target: Array
    weight: Array
    lesions: Array

    @classmethod
    def of(cls, anatomy: Anatomy, box: tuple[slice, ...] = (slice(None),) * 3) -> Truth:
        weight = np.where(anatomy.head[box], np.float32(1), np.float32(_AIR_WEIGHT))
        return cls(anatomy.voxels[box], weight, _lesion_changes(anatomy)[(slice(None), *box)])


@dataclass(frozen=True, eq=False)
class Pair:
    given: NetworkInput
    truth: Truth


def simulated_pair(subject: Subject, size: int, scanner: str, rng: np.random.Generator) -> Pair:
    # A larger, uneven field of view varies the spacing and where the slices fall in the patch.
    shape = tuple((size + rng.integers(4, 13, 3)).tolist())
    anatomy = random_anatomy(subject, shape, rng)
    acquisition = draw_acquisition(scanner, rng)
    grid = Grid(shape, np.eye(4))
    # The coil's shading is no fault to correct, so it belongs to both sides of the pair.
    shading = uneven_gain(grid, acquisition.coil_unevenness, rng)
    anatomy = replace(anatomy, voxels=anatomy.voxels * shading)
    scan = replace(acquisition, coil_unevenness=0).scan(
        anatomy.voxels, grid, head=anatomy.head, head_mean=1, rng=rng
    )
    given = prepare(scan, _estimated_profile(acquisition, grid, rng), shape)
    box = tuple(slice(start, start + size) for start in rng.integers(1, np.subtract(shape, size)))
    return Pair(given.cropped(box), Truth.of(anatomy, box))


def _estimated_profile(
    acquisition: Acquisition, grid: Grid, rng: np.random.Generator
) -> ScanProfile:
    """The truth, with errors of the size that inference's own estimates have."""
    taper = np.clip(acquisition.taper * rng.lognormal(0, 0.1, 3), 0, 1)
    believed = replace(
        acquisition, taper=tuple(taper), snr=acquisition.snr * rng.lognormal(0, 0.05)
    )
    return ScanProfile.known(believed, grid, head_mean=1)


def _lesion_changes(anatomy: Anatomy) -> Array:
    changes = np.zeros((len(anatomy.lesions), *anatomy.voxels.shape), np.float32)
    for change, lesion in zip(changes, anatomy.lesions, strict=True):
        relative = lesion.contrast * lesion.fraction
        core = lesion.fraction >= 0.5
        change[lesion.box] = core * anatomy.voxels[lesion.box] * relative / (1 + relative)
    return changes
