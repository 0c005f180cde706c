"""The image that best explains all of a session's scans through the operator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from ..resampling import apply_matrices, cosine_basis, sinc_matrix, sinc_resize
from ..simulation.operator import Operator
from ..volume import Array, AxisOrder, Grid, Volume
from .noise import Levels, measure

# The penalty on gradients only steadies the solution: removing noise is the network's job.
_SMOOTHNESS_MM2 = 0.2
# Five steps settle a usual session. One whose first scan has gaps or ghosts starts further off,
# and goes on until a step changes the image by less than this share.
_LEAST_STEPS, _MOST_STEPS = 5, 10
_SETTLED = 0.015
# A little finer than the finest scan, since a tilt turns its detail onto other axes.
_OVERSAMPLING = 1.08
# Even if no scan is this fine, since a slice's profile must span several voxels to be drawn truly.
_COARSEST_MM = 2.0


@dataclass(frozen=True, eq=False)
class Measurement:
    """A scan in the first scan's frame and units, with the relative precision of its voxels."""

    volume: Volume
    weight: float | Array = 1.0

    @property
    def voxel_mm3(self) -> float:
        return float(self.volume.spacing_mm.prod())

    @cached_property
    def levels(self) -> Levels:
        return measure(self.volume)


def least_squares(measurements: Sequence[Measurement], grid: Grid) -> Array:
    """On `grid`, which has the first scan's field of view. For one scan, its interpolation."""
    first = measurements[0].volume
    voxels = AxisOrder.between(first.grid, grid.ijk_to_ras).of_voxels(first.voxels)
    if len(measurements) == 1:
        return sinc_resize(voxels, grid.shape)
    scans = [each.volume.grid for each in measurements]
    spacings = [AxisOrder.between(s, grid.ijk_to_ras).of_grid(s).spacing_mm for s in scans]
    finest_mm = np.minimum(np.min(spacings, axis=0) / _OVERSAMPLING, _COARSEST_MM)
    solved = grid.respaced(np.maximum(finest_mm, grid.spacing_mm))
    return sinc_resize(_solve(measurements, solved, voxels), grid.shape)


def _solve(measurements: Sequence[Measurement], grid: Grid, first: Array) -> Array:
    """Conjugate gradients on the image's cosine series, starting from the first scan.

    Dividing by the summed transfer functions would be exact but for aliasing, tilts and partial
    scans, so as the preconditioner it leaves few steps to take.
    """
    operators = [Operator(grid, each.volume.grid) for each in measurements]
    unit = measurements[0].voxel_mm3 / grid.spacing_mm.prod()
    weights = [
        np.asarray(unit * each.weight * operator.inside, np.float32)
        for each, operator in zip(measurements, operators, strict=True)
    ]
    analysis = [cosine_basis(size, size) for size in grid.shape]
    synthesis = [basis.T for basis in analysis]
    waves = [np.pi * np.arange(n) / mm for n, mm in zip(grid.shape, grid.extent_mm, strict=True)]
    penalty = reduce(np.add.outer, [(_SMOOTHNESS_MM2 * w**2).astype(np.float32) for w in waves])
    diagonal = penalty.copy()
    for each, operator, weight in zip(measurements, operators, weights, strict=True):
        density = float(weight.max() * grid.spacing_mm.prod() / each.voxel_mm3)
        gains = [operator.transfer(axis).astype(np.float32) ** 2 for axis in range(3)]
        diagonal += density * reduce(np.multiply.outer, gains)

    def slope(series: Array, scans: Sequence[Array | float]) -> Array:
        """Half the gradient of the cost, were the scans' voxels these."""
        image = apply_matrices(series, synthesis)
        terms = zip(operators, weights, scans, strict=True)
        misfit = reduce(np.add, (a.adjoint(w * (a.forward(image) - y)) for a, w, y in terms))
        return np.asarray(apply_matrices(misfit, analysis) + penalty * series)

    sizes = zip(analysis, first.shape, grid.shape, strict=True)
    series = apply_matrices(first, [basis @ sinc_matrix(old, new) for basis, old, new in sizes])
    residual = -slope(series, [each.volume.voxels for each in measurements])
    direction, previous = np.zeros_like(series), 1.0
    for step in range(1, _MOST_STEPS + 1):
        preconditioned = residual / diagonal
        energy = _dot(residual, preconditioned)
        direction, previous = preconditioned + energy / previous * direction, energy
        change = slope(direction, [0.0] * len(operators))
        length = energy / _dot(direction, change)
        series += length * direction
        residual -= length * change
        if step >= _LEAST_STEPS and energy < _SETTLED**2 * _dot(series, diagonal * series):
            break
    return apply_matrices(series, synthesis)


def _dot(first: Array, second: Array) -> float:
    return float(np.einsum("ijk,ijk->i", first, second).sum(dtype=float)) + 1e-30
