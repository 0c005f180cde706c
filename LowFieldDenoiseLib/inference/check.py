"""Checking a result against its scan, region by region, whatever made the result.

A scan's true resolution is unknown, so where it has detail a sharper result may differ from it by
a share of that detail. Everywhere else only noise can explain a difference. The shares leave room
for the truth itself on simulated scans, and still catch the broken networks of the tests.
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


NOT_A_NUMBER = Verdict(_WORST_MISFIT, "holds values that are not numbers")


def check(restored: Array, prepared: Prepared) -> Verdict:
    """`restored` is a network's answer to `prepared.given`, finite and no darker than allowed."""
    with np.errstate(all="ignore"):
        misfits = {
            fault: float(np.fmin(values.max(), _WORST_MISFIT))
            for fault, values in _misfits(restored, prepared).items()
        }
    fault = max(misfits, key=misfits.__getitem__)
    return Verdict(misfits[fault], fault if misfits[fault] > 1 else None)


def _misfits(restored: Array, prepared: Prepared) -> dict[str, Array]:
    levels, stored, noise = prepared.levels, prepared.scan.grid, float(prepared.given.noise[0])
    scan = prepared.scan.voxels / np.float32(levels.brightness)
    given = np.maximum(prepared.given.image, prepared.darkest / levels.brightness)
    regions = stored.respaced(np.maximum(stored.spacing_mm, _REGION_MM)).shape

    def moments(voxels: Array, grid: Grid = stored, step: int = 1) -> tuple[Array, Array]:
        """Each region's mean and standard deviation, from every `step`th plane."""
        window = [_gaussian(grid, axis, regions[axis], _REGION_MM) for axis in range(3)]
        voxels, window[0] = voxels[::step], window[0][:, ::step]
        window[0] /= window[0].sum(axis=1, keepdims=True)
        mean = apply_matrices(voxels, window)
        return mean, np.sqrt(np.maximum(apply_matrices(voxels**2, window) - mean**2, 0))

    level, detail = moments(scan)
    given_detail, result_detail = (moments(v, prepared.grid, 3)[1] for v in (given, restored))
    operator = Operator(prepared.grid, stored)
    sampled = operator.forward(restored)
    sliced = apply_matrices(
        sampled, [None, None, _gaussian(stored, 2, scan.shape[2], _HIDDEN_SLICE_MM)]
    )
    lost, residual = moments(scan - sampled)
    residual = np.minimum(residual, moments(scan - sliced)[1])
    # What the network's input already fails to explain is not the network's doing: the slice
    # profile is a guess, and a session's scans never quite agree.
    offset, unexplained = moments(scan - operator.forward(given))
    # Noise lifts a magnitude image, most where it is dark, and denoising leaves that lift.
    floor = 2 * max(noise, _air_level(scan, levels.outline))
    lift = level - np.sqrt(np.maximum(level**2 - floor**2, 0))
    most_offset = _SLACK + 0.05 * abs(level) + 0.4 * detail + 1.25 * abs(offset)
    most_residual = _SLACK + 1.3 * noise + 0.15 * detail + 0.5 * result_detail + unexplained
    return {
        "is darker than the scan in places": lost / (most_offset + lift),
        "is brighter than the scan in places": -lost / most_offset,
        "has other detail than the scan": residual / most_residual,
        "has detail that the scan does not show": result_detail / (2 * _SLACK + 2.5 * given_detail),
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
    return float(np.median(air[air > 0])) if (air > 0).any() else 0.0
