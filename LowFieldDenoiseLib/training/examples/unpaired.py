"""Examples for the Cycle-GAN: a high-field patch and someone else's low-field patch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...inference.preparation import prepare
from ...models.description import ALIGNMENT
from ...models.inputs import NetworkInput
from ...resampling import sinc_matrix
from ...simulation.acquisition import Acquisition
from ...simulation.presets import PRESETS
from ...volume import Array, Grid
from .anatomy import random_anatomy
from .cohort import Subject
from .pairs import SIMULATED_SHARE, Truth


@dataclass(frozen=True, eq=False)
class Scanner:
    """The high-field patch's acquisition, spelt out so that gradients can pass through it.

    `noise` holds the two channels, and `blank` what a network is told of such a scan.
    """

    sampling: list[Array]
    noise: Array
    interpolation: list[Array]
    blank: NetworkInput


@dataclass(frozen=True, eq=False)
class Unpaired:
    """A `low` that may be unlike `scanner`'s scans has a `shift` for its result to follow."""

    high: Truth
    low: NetworkInput
    scanner: Scanner
    shift: tuple[int, ...] = ()


def unpaired_example(
    subject: Subject,
    low: NetworkInput,
    scanner: str,
    rng: np.random.Generator,
    *,
    is_real: bool,
) -> Unpaired:
    shape = low.image.shape
    high = Truth.of(random_anatomy(subject, shape, rng))
    noise_level, _, *voxel_sizes = low.conditions.tolist()
    if is_real and rng.random() < SIMULATED_SHARE:
        # Otherwise the model learns to treat every scan as the site's, and fades a cleaner one.
        other = draw_acquisition(scanner, rng)
        noise_level, voxel_sizes = 1 / other.snr, list(other.spacing_mm)
    sampling: Sampling = "linear" if max(voxel_sizes) < 2 and rng.random() < 0.5 else "kspace"
    acquisition = Acquisition(
        spacing_mm=tuple(voxel_sizes),
        snr=1 / noise_level,
        sampling=sampling if scanner == "any" else PRESETS[scanner].acquisition.sampling,
    )
    grid = Grid(shape, np.eye(4))
    acquired = acquisition.acquired_grid(grid).shape
    matrices = zip(acquisition.sampling_matrices(grid), shape, strict=True)
    return Unpaired(
        high,
        low,
        Scanner(
            sampling=[np.eye(size) if matrix is None else matrix for matrix, size in matrices],
            noise=noise_level * rng.standard_normal((2, *acquired), np.float32),
            interpolation=[sinc_matrix(*sizes) for sizes in zip(acquired, shape, strict=True)],
            blank=prepare(np.zeros(acquired), ScanProfile.known(acquisition, grid, 1), shape),
        ),
        tuple(rng.integers(0, ALIGNMENT, 2).tolist()) if is_real or scanner == "any" else (),
    )
