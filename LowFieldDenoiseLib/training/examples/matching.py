"""Finding acquisitions that would give scans like a site's, whose protocol no header tells.

Candidates are simulated on a real scan's stored grid and measured as it was. This is approximate
Bayesian computation: several that measure alike are kept, and training practises them all.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...inference.least_squares import Measurement
from ...inference.preparation import prepare
from ...models.inputs import NetworkInput
from ...simulation.acquisition import Acquisition
from ...simulation.filters import FILTERS
from ...volume import Array, Grid, Volume
from .cohort import Subject
from .low_field import LowFieldScan
from .patches import cut, random_centre

_CANDIDATES = 240
_KEPT = 4
_BLOCK_SHAPE = np.array([64, 64, 60])
# No low-field scanner acquires coarser voxels than these, however finely it stores them.
_COARSEST_MM = np.array([2.8, 2.8, 10])
# A wrong level costs less than a wrong spectrum, since changing the SNR corrects most of it.
_LEVEL_WEIGHT = 0.3


def matching_acquisitions(
    scans: Sequence[LowFieldScan], subjects: Sequence[Subject], rng: np.random.Generator
) -> list[list[Acquisition]]:
    """For each scan, those whose noise and texture hints come nearest its own."""
    grids = [tuple(scan.voxel_size.astype(float).round(1).tolist()) for scan in scans]
    tried = {}
    for grid in sorted(set(grids)):
        snrs = [1 / s.noise[0] for s, other in zip(scans, grids, strict=True) if other == grid]
        candidates = [_candidate(np.array(grid), rng.choice(snrs), rng) for _ in range(_CANDIDATES)]
        hints = [
            _simulated_hints(c, subjects[int(rng.integers(len(subjects)))], rng) for c in candidates
        ]
        tried[grid] = candidates, np.array(hints)
    return [_nearest(scan, *tried[grid]) for scan, grid in zip(scans, grids, strict=True)]


def _candidate(stored_mm: Array, measured_snr: float, rng: np.random.Generator) -> Acquisition:
    room = np.maximum(_COARSEST_MM / stored_mm, 1)
    share = np.clip(
        [*(rng.uniform(-0.3, 1) + rng.normal(0, 0.15, 2)), rng.uniform(-0.7, 1.2)], 0, 1
    )
    return Acquisition(
        spacing_mm=tuple((stored_mm * room**share).tolist()),
        stored_spacing_mm=tuple(stored_mm.tolist()),
        # Zero filling and filters make a scan measure cleaner than it was acquired.
        snr=float(measured_snr * 2 ** rng.uniform(-1.5, 0.4)),
        slice_profile="box" if rng.random() < 0.5 else "kspace",
        taper=tuple((rng.random(3) * (rng.random(3) < 0.3)).tolist()),
        denoiser=str(rng.choice(list(FILTERS))) if rng.random() < 0.3 else None,
        denoiser_strength=2 ** rng.uniform(-1, 1),
    )


def _simulated_hints(acquisition: Acquisition, subject: Subject, rng: np.random.Generator) -> Array:
    # Midway between three places in the head lies white matter, where real scans are measured.
    centre = np.sum([random_centre(subject.centres, rng) for _ in range(3)], axis=0) // 3
    voxels, head = (cut(array, centre, _BLOCK_SHAPE) for array in (subject.voxels, subject.head))
    grid = Grid(voxels.shape, np.eye(4))
    scan = acquisition.scan(voxels.astype(np.float32), grid, head=head, head_mean=1, rng=rng)
    measurement = Measurement(Volume(scan, acquisition.stored_grid(grid).ijk_to_ras))
    return _log_hints(prepare([measurement], brightness=1).given)


def _log_hints(measured: NetworkInput | LowFieldScan) -> Array:
    # The offset keeps bands that hold next to nothing from deciding.
    return np.asarray(np.log(np.concatenate([measured.noise, measured.texture]) + 0.003))


def _nearest(
    scan: LowFieldScan, candidates: Sequence[Acquisition], hints: Array
) -> list[Acquisition]:
    excess = hints - _log_hints(scan)
    level = excess.mean(axis=1)
    distance = excess.var(axis=1) + _LEVEL_WEIGHT * level**2
    return [
        replace(candidates[index], snr=candidates[index].snr * float(np.exp(level[index])))
        for index in np.argsort(distance)[:_KEPT]
    ]
