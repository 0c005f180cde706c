"""Examples for the Cycle-GAN: high-field patches, some beside someone else's low-field patch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...models.description import ALIGNMENT
from ...models.inputs import NetworkInput
from ...simulation.acquisition import Acquisition
from ...simulation.presets import Preset
from ...volume import Grid, Volume
from ..settings import Settings
from . import store
from .cohort import Cohort, Subject
from .low_field import LowFieldScan
from .pairs import SIMULATED_SHARE, Pair, simulated_pairs
from .scanners import draw_protocol

# Going round both cycles costs six times as much as the high-field cycle through the acquisition
# alone, which does nearly all the teaching.
_STEPS_WITH_BOTH_CYCLES = 0.15


@dataclass(frozen=True, eq=False)
class Site:
    """The low-field side: scans, and for each the acquisitions that may have made it."""

    scans: Sequence[LowFieldScan]
    acquisitions: Sequence[Sequence[Acquisition]]
    is_real: bool

    def draw(self, rng: np.random.Generator) -> tuple[LowFieldScan, Acquisition]:
        index = int(rng.integers(len(self.scans)))
        likely = self.acquisitions[index]
        return self.scans[index], likely[int(rng.integers(len(likely)))]


@dataclass(frozen=True, eq=False)
class LowPatch:
    """`shift` moves it within its slices, for the equivariance loss."""

    given: NetworkInput
    acquisition: Acquisition
    shift: tuple[int, ...]


def high_field_side(
    cohort: Cohort, site: Site, settings: Settings, rng: np.random.Generator
) -> list[Pair]:
    """Patches, and what an acquisition made of them."""
    scanner = settings.scanner
    # With the site's scanner alone, a model treats every scan as the site's and fades cleaner ones.
    if site.is_real and rng.random() > SIMULATED_SHARE:
        scanner = Preset("The site's", site.draw(rng)[1])
    return simulated_pairs(cohort.draw(rng), settings.patch_mm, scanner, rng)


def low_field_side(site: Site, settings: Settings, rng: np.random.Generator) -> list[LowPatch]:
    """One for each of a step's high-field patches that goes round both cycles."""
    count = settings.batch_size
    if settings.knows_acquisition:
        count = -(-count // 4) * (rng.random() < _STEPS_WITH_BOTH_CYCLES)
    return [_low_patch(site, settings.patch_mm, rng) for _ in range(count)]


def _low_patch(site: Site, size: int, rng: np.random.Generator) -> LowPatch:
    scan, acquisition = site.draw(rng)
    shift = tuple(rng.integers(0, ALIGNMENT, 2).tolist())
    return LowPatch(scan.random_input(size, rng), acquisition, shift)


def simulated_site(patients: Sequence[Subject], settings: Settings, folder: Path) -> Site:
    """Each patient is scanned once, and their high-field scan is never shown."""
    scans, acquisitions = [], []
    for index, patient in enumerate(patients):
        rng = np.random.default_rng([settings.seed, index])
        acquisition = draw_protocol(settings.scanner, rng).acquisition
        place = folder / str(index)
        if not place.exists():
            store.save(_scanned(patient, acquisition, rng), place)
        scans.append(store.load(LowFieldScan, place))
        acquisitions.append([acquisition])
    return Site(scans, acquisitions, is_real=False)


def _scanned(patient: Subject, acquisition: Acquisition, rng: np.random.Generator) -> LowFieldScan:
    grid, anatomy = Grid(patient.voxels.shape, np.eye(4)), patient.voxels[:].astype(np.float32)
    voxels = acquisition.scan(anatomy, grid, head=patient.head[:], head_mean=1, rng=rng)
    return LowFieldScan.from_scan(Volume(voxels, acquisition.stored_grid(grid).ijk_to_ras))
