"""A denoised scan, and the evidence for trusting it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..resampling import resample
from ..simulation.operator import Operator, Profile, axis_profiles
from ..volume import Array, Volume
from .findings import Findings
from .session import AlignedScan

_PROFILES: tuple[tuple[Profile, Profile], ...] = (
    ("kspace", "box"),
    ("kspace", "kspace"),
    ("linear", "box"),
)
# Enough of a scan to tell those ways apart.
_SLAB_PLANES = 16


@dataclass(frozen=True, eq=False)
class Restoration:
    """Each map is worked out when first asked for.

    `restored` and `expected_error` lie where the network worked, in the first scan's units.
    """

    result: Volume
    findings: Findings
    scans: Sequence[Volume]
    aligned: Sequence[AlignedScan]
    restored: Volume
    expected_error: Array

    @cached_property
    def uncertainty(self) -> Volume:
        """Each voxel's expected error as one standard deviation, in the result's units and grid."""
        error = resample(self.restored.with_voxels(self.expected_error), self.result.grid)
        return self._map(self.result, abs(error.voxels), "uncertainty")

    @cached_property
    def removed(self) -> Volume:
        """The first scan minus the result as the scanner would have sampled it."""
        return self._removed(self.scans[0], self.aligned[0])

    @cached_property
    def removed_maps(self) -> tuple[Volume | None, ...]:
        """For each scan, on its own grid and in its own units; None for one that was left out."""
        later = zip(self.scans[1:], self.aligned[1:], strict=True)
        return self.removed, *(
            self._removed(*pair) if pair[1].measurement else None for pair in later
        )

    @property
    def resolution_mm(self) -> Array:
        """The voxel size that the network was told, along each of the first scan's own axes."""
        return np.array(self.findings.resolution_mm)

    @property
    def snr_before(self) -> float:
        return self.findings.snr_before

    @property
    def snr_after(self) -> float:
        return self.findings.snr_after

    @property
    def device(self) -> str:
        return self.findings.device

    @property
    def notes(self) -> tuple[str, ...]:
        return self.findings.notes

    def _removed(self, scan: Volume, aligned: AlignedScan) -> Volume:
        """Files do not say how their scanner sampled, so the way that fits best is used."""
        assert aligned.measurement
        placed = aligned.measurement.volume
        sample = _brightest_slab(placed)
        is_tissue = sample.voxels >= sample.voxels.mean()
        ways = dict.fromkeys(tuple(axis_profiles(placed.spacing_mm, *way)) for way in _PROFILES)
        best = min(ways, key=lambda way: float(self._residual(sample, way)[is_tissue].std()))
        return self._map(scan, aligned.gain_field * self._residual(placed, best), "removed")

    def _residual(self, placed: Volume, profiles: Sequence[Profile]) -> Array:
        operator = Operator(self.restored.grid, placed.grid, profiles)
        return np.asarray(
            (placed.voxels - operator.forward(self.restored.voxels)) * operator.inside
        )

    def _map(self, under: Volume, voxels: Array, name: str) -> Volume:
        return labelled(under.with_voxels(voxels), f"{self.findings.processing} {name}")


def _brightest_slab(scan: Volume) -> Volume:
    """Cut across the axis that the operator samples first, which makes its other passes cheap."""
    axis = int(np.argmin(scan.spacing_mm.round(3)))
    planes = np.moveaxis(scan.voxels, axis, 0).sum(axis=(1, 2))
    start = int(np.argmax(np.convolve(planes, np.ones(min(_SLAB_PLANES, len(planes))), "valid")))
    slab = slice(start, start + _SLAB_PLANES)
    return scan.cropped([slab if each == axis else slice(None) for each in range(3)])


def labelled(volume: Volume, processing: str) -> Volume:
    kept = {key: value for key, value in volume.metadata.items() if key != "noise_sigma"}
    return replace(volume, metadata={**kept, "processing": processing})
