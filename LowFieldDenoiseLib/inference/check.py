"""Checking a result against its scan, region by region, whatever made the result.

A scan's true resolution is unknown, so where it has detail a sharper result may differ from it by
a share of that detail. Everywhere else only noise can explain a difference.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..resampling import apply_matrices, average_resize, voxel_centres
from ..simulation.operator import Operator
from ..volume import Array, Grid
from .preparation import Prepared

# The standard deviation of the window that makes a region, and the distance between regions.
_REGION_MM = 4
# That of the blur from 5 mm slices in a resampled scan, whose header no longer tells of them.
_HIDDEN_SLICE_MM = 2.2
# The least difference that matters, as a share of the head's mean.
_SLACK = 0.04
# Finite, so that it can be written as JSON.
_WORST_MISFIT = 999.0


@dataclass(frozen=True)
class Verdict:
    """`misfit` is the worst region's disagreement over the most that is allowed there."""

    misfit: float
    fault: str | None


def check(restored: Array, expected_error: Array, prepared: Prepared) -> Verdict:
    """`restored` and `expected_error` are a network's answer to `prepared.given`."""
    if not (np.isfinite(restored).all() and np.isfinite(expected_error).all()):
        return Verdict(_WORST_MISFIT, "holds values that are not numbers")
    misfits = {
        name: float(np.fmin(values.max(), _WORST_MISFIT))
        for name, values in _misfits(restored, prepared).items()
    }
    fault = max(misfits, key=misfits.__getitem__)
    return Verdict(misfits[fault], fault if misfits[fault] > 1 else None)


def _misfits(restored: Array, prepared: Prepared) -> dict[str, Array]:
    levels, given, stored = prepared.levels, prepared.given.image, prepared.scan.grid
    scan, noise = prepared.scan.voxels / np.float32(levels.brightness), prepared.given.noise
    regions = stored.respaced(np.maximum(stored.spacing_mm, _REGION_MM)).shape
    operator = Operator(prepared.grid, stored)

    def moments(voxels: Array, grid: Grid = stored) -> tuple[Array, Array]:
        window = [_gaussian(grid, axis, regions[axis], _REGION_MM) for axis in range(3)]
        mean = apply_matrices(voxels, window)
        return mean, np.sqrt(np.maximum(apply_matrices(voxels**2, window) - mean**2, 0))

    restored, given = (
        image.clip(prepared.darkest / levels.brightness) for image in (restored, given)
    )
    with np.errstate(all="ignore"):
        level, detail = moments(scan)
        sampled = operator.forward(restored)
        lost, residual = moments(scan - sampled)
        slicing = _gaussian(stored, 2, stored.shape[2], _HIDDEN_SLICE_MM)
        sliced = apply_matrices(sampled, [None, None, slicing])
        residual = np.minimum(residual, moments(scan - sliced)[1])
        # What the network's input already fails to explain is not the network's doing: the slice
        # profile is a guess, and a session's scans never quite agree.
        offset, unexplained = moments(scan - operator.forward(given))
        # Noise lifts a magnitude image, most where it is dark, and denoising leaves that lift.
        floor = 2 * max(float(noise[0]), _air_level(scan, levels.outline))
        lift = level - np.sqrt(np.maximum(level**2 - floor**2, 0))
        allowed = _SLACK + 0.05 * abs(level) + 0.4 * detail + 1.25 * abs(offset)
        given_detail, result_detail = (moments(v, prepared.grid)[1] for v in (given, restored))
        return {
            "is darker than the scan in places": lost / (allowed + lift),
            "is brighter than the scan in places": -lost / allowed,
            "has other detail than the scan": residual
            / (_SLACK + 1.5 * noise + 0.7 * detail + unexplained),
            "has detail that the scan does not show": result_detail
            / (2 * _SLACK + 2.5 * given_detail),
        }


def _gaussian(grid: Grid, axis: int, count: int, deviation_mm: float) -> Array:
    """The matrix that averages along an axis around `count` even places."""
    size = grid.shape[axis]
    distances_mm = (voxel_centres(size, count)[:, None] - np.arange(size)) * grid.spacing_mm[axis]
    weights = np.exp(-((distances_mm / deviation_mm) ** 2) / 2)
    weights *= abs(distances_mm) < 4 * deviation_mm
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _air_level(scan: Array, outline: Array) -> float:
    air = average_resize(scan, outline.shape)[~outline]
    return float(np.percentile(air[air > 0], 25)) if (air > 0).any() else 0.0
