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
        is_tissue = placed.voxels >= placed.voxels.mean()
        residual = min(
            (self._residual(placed, *profiles) for profiles in _PROFILES),
            key=lambda voxels: float(voxels[is_tissue].std()),
        )
        return self._map(scan, aligned.gain_field * residual, "removed")

    def _residual(self, placed: Volume, in_plane: Profile, across: Profile) -> Array:
        profiles = axis_profiles(placed.spacing_mm, in_plane, across)
        operator = Operator(self.restored.grid, placed.grid, profiles)
        return np.asarray(
            (placed.voxels - operator.forward(self.restored.voxels)) * operator.inside
        )

    def _map(self, under: Volume, voxels: Array, name: str) -> Volume:
        return labelled(under.with_voxels(voxels), f"{self.findings.processing} {name}")


def labelled(volume: Volume, processing: str) -> Volume:
    kept = {key: value for key, value in volume.metadata.items() if key != "noise_sigma"}
    return replace(volume, metadata={**kept, "processing": processing})
