"""Scanning a block of anatomy, and doing to the scans what studies do."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ...head import dilate, erode
from ...inference.least_squares import Measurement
from ...resampling import average_resize, coverage
from ...simulation.acquisition import Acquisition
from ...volume import Array, Grid, Volume
from .anatomy import Anatomy
from .scanners import Protocol

# The axes of the first scan's acquisition that lie along each of the anatomy's, plane by plane.
_PLANES = ((0, 1, 2), (0, 2, 1), (2, 0, 1))


def scan_session(
    anatomy: Anatomy, protocol: Protocol, rng: np.random.Generator
) -> tuple[list[Measurement], Array | None]:
    """The scans as aligning would leave them, and what is left of the view if some was cut away."""
    acquisition, grid = protocol.acquisition, anatomy.grid
    kept = None
    if protocol.is_resampled:
        # The result lies on the grid that the scan was resampled to, so it is the scan that tilts.
        is_tilted = rng.random() < 0.7
        scan = _scan(anatomy, acquisition, _moved(grid, 4 * is_tilted, is_tilted, rng), rng)
        kept = coverage(scan.grid, grid)
        scan = _resampled(scan, grid, order=int(rng.random() < 0.92))
    else:
        scan = _scan(anatomy, acquisition, grid, rng)
    if protocol.scan_count > 1:
        return [Measurement(scan), *_further_scans(anatomy, protocol, rng)], kept
    if rng.random() < 0.12:
        mask = _random_mask(anatomy.head, rng)
        kept = mask if kept is None else mask & kept
    if kept is not None:
        stored = average_resize(kept.astype(np.float32), scan.voxels.shape) > 0.5
        scan = scan.with_voxels(scan.voxels * stored)
        kept = average_resize(stored.astype(np.float32), grid.shape) > 0.5
    return [Measurement(scan)], kept


def _scan(
    anatomy: Anatomy, acquisition: Acquisition, view: Grid, rng: np.random.Generator
) -> Volume:
    voxels = acquisition.scan(
        anatomy.voxels, anatomy.grid, head=anatomy.head, head_mean=1, rng=rng, view=view
    )
    return Volume(voxels, acquisition.stored_grid(view).ijk_to_ras)


def _further_scans(
    anatomy: Anatomy, protocol: Protocol, rng: np.random.Generator
) -> list[Measurement]:
    """Mostly the other planes, with the small errors that aligning and weighing them makes."""
    planes = [*rng.permutation([1, 2]), 0] * 2 if rng.random() < 0.85 else [0] * 6
    axis, side, partial_share = (
        int(rng.integers(3)),
        rng.choice([-1, 1]),
        rng.choice([0, 0, 0, 0.8]),
    )
    measurements = []
    for plane in planes[: protocol.scan_count - 1]:
        relative_snr = rng.lognormal(0, 0.3) if rng.random() < 0.3 else 1
        acquisition = protocol.acquisition.transposed(_PLANES[plane])
        acquisition = replace(acquisition, snr=acquisition.snr * relative_snr)
        scan = _scan(anatomy, acquisition, _moved(anatomy.grid, 3.5, 2, rng), rng)
        error = rng.lognormal(-2.3, 0.8)
        placed = _moved(scan.grid, error, error, rng).ijk_to_ras
        weight = np.float32((relative_snr * rng.lognormal(0, 0.1)) ** 2)
        if rng.random() < partial_share:
            ramp = np.linspace(-1, 1, scan.voxels.shape[axis]) * side
            reach = np.clip((ramp - rng.uniform(-0.5, 0.5)) / rng.uniform(0.02, 0.3), 0, 1)
            weight = weight * np.expand_dims(reach, tuple({0, 1, 2} - {axis}))
        measurements.append(
            Measurement(
                Volume(scan.voxels * np.float32(rng.lognormal(0, 0.01)), placed),
                np.broadcast_to(weight, scan.voxels.shape),
            )
        )
    return measurements


def _moved(grid: Grid, degrees: float, shift_mm: float, rng: np.random.Generator) -> Grid:
    """Turned about its middle and shifted, by these standard deviations on each axis."""
    middle = (grid.ijk_to_ras @ [*(np.subtract(grid.shape, 1) / 2), 1])[:3]
    movement = np.eye(4)
    movement[:3, :3] = Rotation.from_rotvec(rng.normal(0, degrees, 3), degrees=True).as_matrix()
    movement[:3, 3] = middle - movement[:3, :3] @ middle + rng.normal(0, shift_mm, 3)
    return Grid(grid.shape, movement @ grid.ijk_to_ras)


def _resampled(scan: Volume, grid: Grid, order: int) -> Volume:
    new_to_old = np.linalg.solve(scan.ijk_to_ras, grid.ijk_to_ras)
    voxels = ndimage.affine_transform(
        scan.voxels, new_to_old, output_shape=grid.shape, order=order, mode="nearest"
    )
    return Volume(voxels, grid.ijk_to_ras)


def _random_mask(head: Array, rng: np.random.Generator) -> Array:
    """Masked air, a stripping that cuts into tissue, or the zero border of a larger grid."""
    kind = rng.random()
    if kind < 0.3:
        return dilate(head, int(rng.integers(5)))
    if kind < 0.65:
        stripped = erode(head, int(rng.integers(1, 8)))
        return stripped if stripped.mean() > 0.1 else head
    mask = np.ones_like(head)
    along = np.moveaxis(mask, int(rng.integers(3)), 0)[:: rng.choice([-1, 1])]
    along[: rng.integers(2, len(along) // 3)] = False
    return mask
