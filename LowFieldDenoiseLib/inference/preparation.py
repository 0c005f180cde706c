"""From scans, as they are stored, to a network's inputs. Nothing is cut or filtered."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..head import TARGET_SPACING_MM
from ..limits import check_grid
from ..models.inputs import NetworkInput, coverage_shape, no_coverage
from ..resampling import nearest, voxel_centres
from ..simulation.operator import slice_axis
from ..volume import Array, AxisOrder, Grid, Volume, contiguous
from .least_squares import Measurement, least_squares
from .noise import Levels, texture

# Detail at this voxel size, a Swoop's in its plane, counts as 1 in a map of coverage.
_FINE_VOXEL = 1.6
# No scan worth restoring is noisier, so a larger hint has measured anatomy.
_MOST_NOISE = 0.4


@dataclass(frozen=True, eq=False)
class Prepared:
    """`given` lies on `grid`, in units of `levels.brightness`. `scan` is the first scan.

    Their axes, and those of `voxel_mm`, are in RAS order, except that slices stack along the last.
    """

    given: NetworkInput
    grid: Grid
    scan: Volume
    levels: Levels
    voxel_mm: Array

    @cached_property
    def darkest(self) -> float:
        """No result goes below zero, unless its scan does."""
        return min(float(self.scan.voxels.min()), 0)


def output_grid(scan: Grid) -> Grid:
    """1 mm over the same field of view. An axis that is already finer keeps its spacing."""
    grid = scan.respaced(np.minimum(scan.spacing_mm, TARGET_SPACING_MM))
    check_grid(grid, "The 1 mm result")
    return grid


def prepare(
    measurements: Sequence[Measurement],
    *,
    resolution_mm: Sequence[float] | None = None,
    brightness: float | None = None,
) -> Prepared:
    """`resolution_mm`, in RAS order, overrides the header, and `brightness` the head's mean."""
    first, *others = measurements
    to_ras = AxisOrder.to_ras(first.volume.grid)
    upright = to_ras.of_volume(first.volume)
    voxel_mm = upright.spacing_mm if resolution_mm is None else np.array(resolution_mm, float)
    across = slice_axis(voxel_mm)
    last = slice_axis(_softness(upright)) if across is None else across
    axes = tuple(sorted(range(3), key=lambda axis: axis == last))
    turn = AxisOrder(axes, (False,) * 3)
    scan, voxel_mm = turn.of_volume(upright), voxel_mm[list(axes)]
    scan = scan.with_voxels(contiguous(scan.voxels))
    grid, levels = output_grid(scan.grid), first.levels
    outline = turn.of_voxels(to_ras.of_voxels(levels.outline))
    levels = replace(levels, brightness=brightness or levels.brightness, outline=outline)
    image = least_squares(measurements, grid) / np.float32(levels.brightness)
    angle = 2 * np.pi * voxel_centres(scan.voxels.shape[2], grid.shape[2])
    # A scan that was resampled no longer shows where its slices lay.
    has_slices = across is not None and np.isclose(voxel_mm[2], scan.spacing_mm[2], rtol=0.1)
    coverage = _coverage(first, others, grid)
    head_cells = np.argwhere(levels.outline)[::7] * coverage.shape[1:] // levels.outline.shape
    given = NetworkInput(
        image=image,
        slice_phase=np.array([np.cos(angle), np.sin(angle)], np.float32) * has_slices,
        coverage=coverage,
        voxel_size=np.maximum(voxel_mm / grid.spacing_mm, 1).astype(np.float32),
        other_scans=coverage[:, *head_cells.T].mean(axis=1),
        noise=np.array([min(1 / levels.snr, _MOST_NOISE)], np.float32),
        texture=texture(image, levels.outline),
    )
    return Prepared(given, grid, scan, levels, voxel_mm)


def as_one_scan(prepared: Prepared, measurements: Sequence[Measurement]) -> NetworkInput:
    """For a model that never met a session: a scan as fine on each axis as any that is not partial.

    Told of the first scan's slices, it would sharpen what the others have already resolved.
    """
    given, grid = prepared.given, prepared.grid
    cells, sizes = grid.resized((16, 16, 16)), [given.voxel_size]
    for other in measurements[1:]:
        scan = other.volume.grid
        if np.mean(nearest(np.broadcast_to(other.weight, scan.shape), scan, cells) > 0) > 0.5:
            turned = AxisOrder.between(scan, grid.ijk_to_ras).of_grid(scan)
            sizes.append(turned.spacing_mm / grid.spacing_mm)
    voxel_size = np.min(sizes, axis=0).clip(1).astype(np.float32)
    has_slices = slice_axis(voxel_size) == 2
    return replace(
        given,
        voxel_size=voxel_size,
        slice_phase=given.slice_phase * has_slices,
        coverage=no_coverage(grid.shape),
        other_scans=np.zeros_like(given.other_scans),
    )


def _softness(scan: Volume) -> Array:
    """Each axis's want of fine detail, which shows the slices of a scan that was resampled."""
    bends = []
    for axis in range(3):
        lines = np.moveaxis(scan.voxels, axis, -1)[::4, ::4]
        bends.append(abs(np.diff(lines, 2)).sum(dtype=float) / lines.size)
    return np.asarray(scan.spacing_mm / np.maximum(bends, 1e-30))


def _cells(grid: Grid) -> Grid:
    cell_to_voxel = np.diag([2.0, 2, 2, 1])
    cell_to_voxel[:3, 3] = 0.5
    return Grid(coverage_shape(grid.shape)[1:], grid.ijk_to_ras @ cell_to_voxel)


def _coverage(first: Measurement, others: Sequence[Measurement], grid: Grid) -> Array:
    if not others:
        return no_coverage(grid.shape)
    total = np.zeros(coverage_shape(grid.shape), np.float32)
    for other in others:
        scan = other.volume.grid
        density = other.weight * first.voxel_mm3 / other.voxel_mm3
        steps = np.linalg.solve(grid.ijk_to_ras, scan.ijk_to_ras)[:3, :3]
        sizes = np.linalg.norm(steps, axis=0)
        detail = (steps / sizes) ** 2 @ (_FINE_VOXEL / np.maximum(sizes, 1)) ** 2
        here = nearest(np.broadcast_to(np.float32(density), scan.shape), scan, _cells(grid))
        total += np.multiply.outer(np.array([1, *detail], np.float32), here)
    return np.log1p(total, out=total)
