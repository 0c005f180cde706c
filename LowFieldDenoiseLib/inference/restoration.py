"""A denoised scan, and the evidence for trusting it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..resampling import apply_matrices, resample, sinc_matrix, sinc_resize
from ..simulation.acquisition import Acquisition, Sampling
from ..volume import Array, AxisOrder, Grid, Volume
from .analysis import AnalysedScan
from .preparation import NetworkInput

_SAMPLINGS: tuple[tuple[Sampling, Sampling], ...] = (
    ("kspace", "box"),
    ("kspace", "kspace"),
    ("linear", "box"),
)
_PROBE_VOXELS = 44
_PROBE_STRENGTH = 0.2


@dataclass(frozen=True, eq=False)
class Restoration:
    """Each volume and figure is worked out when first asked for.

    `restored` is on the analysed scan's working grid, in the scan's units. The network ran on `box`
    of it, and `box_error` is its expected error there. `probe` is a small part of its input.
    """

    scan: Volume
    analysed: AnalysedScan
    restored: Array
    box: tuple[slice, ...]
    box_error: Array
    probe: NetworkInput
    grid: Grid
    processing: str
    device: str
    notes: tuple[str, ...]
    run_network: Callable[[NetworkInput], tuple[Array, Array]]

    @cached_property
    def result(self) -> Volume:
        result = self._on_output_grid(self.restored, self.processing)
        darkest = min(float(self.scan.voxels.min()), 0)
        return result.with_voxels(np.maximum(result.voxels, darkest))

    @cached_property
    def uncertainty(self) -> Volume:
        """Each voxel's expected error as one standard deviation, in the result's units and grid."""
        voxels = np.full_like(self.restored, self.probe.noise[0] / 2)
        voxels[self.box] = self.box_error
        voxels *= np.float32(self.analysed.profile.brightness)
        error = self._on_output_grid(voxels, f"{self.processing} uncertainty")
        return error.with_voxels(abs(error.voxels))

    @cached_property
    def removed(self) -> Volume:
        """The scan minus the result as the scanner would have sampled it, on the scan's grid.

        Files do not say how their scanner sampled, so the way that fits best is used.
        """
        scan = self.analysed.volume
        is_tissue = scan.voxels > self.analysed.profile.brightness / 2
        residuals = (scan.voxels - self._as_scanned(*sampling) for sampling in _SAMPLINGS)
        residual = min(residuals, key=lambda voxels: float(voxels[is_tissue].std()))
        removed = Volume(residual, scan.ijk_to_ras, self._metadata(f"{self.processing} removed"))
        return resample(removed, self.scan.grid)

    @property
    def resolution_mm(self) -> Array:
        """The scan's true resolution along each of its own axes."""
        grid = self.analysed.volume.grid
        axes = AxisOrder.between(grid, self.scan.ijk_to_ras).axes
        return np.asarray(self.analysed.profile.resolution_mm(grid)[list(axes)])

    @property
    def snr_before(self) -> float:
        return self.analysed.profile.brightness / self.analysed.profile.noise

    @cached_property
    def snr_after(self) -> float:
        """`snr_before` over the share of a little added noise that comes through the network."""
        given, shape = self.probe, self.probe.image.shape
        true_shape = np.maximum(np.rint(shape / given.voxel_size), 1).astype(int)
        noise = sinc_resize(np.random.default_rng(0).standard_normal(true_shape), shape)
        added = _PROBE_STRENGTH * given.noise[0] * noise
        probed = self.run_network(replace(given, image=given.image + added))[0]
        change = probed - self.run_network(given)[0]
        is_tissue = given.image >= min(0.5, np.median(given.image))
        return self.snr_before * float(added[is_tissue].std() / (change[is_tissue].std() + 1e-9))

    def _as_scanned(self, sampling: Sampling, slice_profile: Sampling) -> Array:
        scan, profile = self.analysed.volume, self.analysed.profile
        acquisition = Acquisition(
            spacing_mm=tuple(profile.resolution_mm(scan.grid)),
            snr=np.inf,
            sampling=sampling,
            slice_profile=slice_profile,
        )
        acquired = acquisition.signal(self.restored, self.analysed.working_grid)
        stored = [
            sinc_matrix(band.usable, size, band.usable_gains)
            for band, size in zip(profile.bands, scan.voxels.shape, strict=True)
        ]
        return apply_matrices(acquired, stored)

    def _on_output_grid(self, voxels: Array, processing: str) -> Volume:
        working = Volume(voxels, self.analysed.working_grid.ijk_to_ras, self._metadata(processing))
        return resample(working, self.grid)

    def _metadata(self, processing: str) -> dict[str, object]:
        kept = {key: value for key, value in self.scan.metadata.items() if key != "noise_sigma"}
        return {**kept, "processing": processing}


def middle_of_head(given: NetworkInput) -> NetworkInput:
    coarse = given.image[::4, ::4, ::4]
    middle = 4 * np.argwhere(coarse >= min(0.5, coarse.max())).mean(axis=0)
    starts = np.maximum(middle - _PROBE_VOXELS / 2, 0).astype(int)
    part = given.cropped(tuple(slice(start, start + _PROBE_VOXELS) for start in starts))
    return replace(part, image=part.image.copy())
