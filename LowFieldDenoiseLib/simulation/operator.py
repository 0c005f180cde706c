"""The one model of how a scanner samples anatomy, for simulation, training, fusion and the check.

A rigid pose splits into three shears. Each moves lines of voxels along one axis, which their
cosine series does exactly, so the whole operator is a few matrix products.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..resampling import Voxels, apply_matrices, cosine_basis, coverage
from ..volume import Array, AxisOrder, Grid

Profile = Literal["linear", "kspace", "box", "gaussian"]

_SLICE_TO_PLANE_RATIO = 1.75
_NEGLIGIBLE_SHIFT_VOXELS = 0.01


def slice_axis(spacing_mm: Sequence[float] | Array) -> int | None:
    """The axis whose voxels are thick enough, beside the other two, to be slices."""
    _, middle, thickest = sorted(spacing_mm)
    return int(np.argmax(spacing_mm)) if thickest >= _SLICE_TO_PLANE_RATIO * middle else None


def axis_profiles(
    spacing_mm: Sequence[float] | Array, in_plane: Profile = "kspace", across: Profile = "box"
) -> list[Profile]:
    return [across if axis == slice_axis(spacing_mm) else in_plane for axis in range(3)]


class Operator:
    """From voxels on `source` to the noise-free samples of a scan on `scan`, wherever that lies.

    `profiles` gives the shape of a sample along each of the scan's axes. Beyond its field of view
    the source is mirrored, so only the samples `inside` it are meaningful.
    """

    def __init__(self, source: Grid, scan: Grid, profiles: Sequence[Profile] | None = None) -> None:
        self.source, self.scan = source, scan
        profiles = profiles or axis_profiles(scan.spacing_mm)
        self._order = AxisOrder(AxisOrder.between(scan, source.ijk_to_ras).axes, (False,) * 3)
        turned = self._order.of_grid(scan)
        scan_to_source = np.linalg.solve(source.ijk_to_ras, turned.ijk_to_ras)
        scan_to_current, shape = scan_to_source.copy(), list(source.shape)
        self._passes = {}
        # Only the last pass runs exactly along the scan's own axis, so that one is the thickest.
        for axis in np.argsort(turned.spacing_mm.round(3), kind="stable").tolist():
            scan_to_current[axis] = np.eye(4)[axis]
            position = scan_to_source[axis] @ np.linalg.inv(scan_to_current)
            profile = profiles[self._order.axes[axis]]
            self._passes[axis] = _Pass.along(axis, shape, turned.shape[axis], position, profile)
            shape[axis] = turned.shape[axis]

    @cached_property
    def inside(self) -> Array:
        return coverage(self.source, self.scan)

    def forward(self, voxels: Voxels) -> Voxels:
        _check_shape(voxels, self.source)
        for each in self._passes.values():
            voxels = each.forward(voxels)
        return _transposed(voxels, self._order.inverse().axes)

    def adjoint(self, samples: Voxels) -> Voxels:
        _check_shape(samples, self.scan)
        samples = _transposed(samples, self._order.axes)
        for each in reversed(self._passes.values()):
            samples = each.adjoint(samples)
        return samples

    def transfer(self, axis: int) -> Array:
        """The gain of each of the source's cosines along one of its axes, were there no tilt."""
        return self._passes[axis].transfer


@dataclass(frozen=True, eq=False)
class _Pass:
    """The sum over `terms` of synthesis(factor x analysis(voxels)), or the analysis alone.

    With no analysis either, the samples are the voxels themselves.
    """

    axis: int
    transfer: Array
    analysis: Array | None
    terms: tuple[tuple[Array, Array], ...] = ()

    @classmethod
    def along(
        cls, axis: int, shape: Sequence[int], count: int, position: Array, profile: Profile
    ) -> _Pass:
        """`position` takes an index of the result to its place along `axis` of `shape`."""
        size, others = shape[axis], [other for other in range(3) if other != axis]
        lines = {other: position[other] * np.arange(shape[other]) for other in others}
        offset = position[3] + sum(line.mean() for line in lines.values())
        shifts = {other: line - line.mean() for other, line in lines.items()}
        centres = offset + position[axis] * np.arange(count)
        waves = _sampled_waves(profile, size, centres, max(abs(position[axis]), 1))
        kept = waves.shape[1]
        transfer = np.pad(abs(waves).mean(axis=0), (0, size - kept))
        analysis = cosine_basis(size, kept)
        waves = waves * _amplitudes(size, kept)
        if sum(abs(shift).max() for shift in shifts.values()) < _NEGLIGIBLE_SHIFT_VOXELS:
            matrix = waves.real @ analysis
            is_copy = count == size and np.allclose(matrix, np.eye(size), atol=1e-6)
            return cls(axis, transfer, None if is_copy else matrix)
        angles = _lying_along(np.arange(kept) * np.pi / size, axis)
        first, second = (
            np.exp(1j * angles * _lying_along(shift, other)).astype(np.complex64)
            for other, shift in shifts.items()
        )
        turns = first * second
        terms = (turns.real.copy(), waves.real), (turns.imag.copy(), -waves.imag)
        return cls(axis, transfer, analysis, terms)

    def forward(self, voxels: Any) -> Any:
        series = self._times(self.analysis, voxels)
        parts = [self._times(matrix, series * _like(series, f)) for f, matrix in self.terms]
        return parts[0] + parts[1] if parts else series

    def adjoint(self, samples: Any) -> Any:
        if self.analysis is None:
            return samples
        parts = [self._times(matrix.T, samples) * _like(samples, f) for f, matrix in self.terms]
        return self._times(self.analysis.T, parts[0] + parts[1] if parts else samples)

    def _times(self, matrix: Array | None, voxels: Any) -> Any:
        return apply_matrices(voxels, [matrix if n == self.axis else None for n in range(3)])


def _sampled_waves(profile: Profile, size: int, centres: Array, width: float) -> Array:
    """What each sample, one a row, reads of each complex wave whose real part is a cosine."""

    def waves(places: Array, count: int) -> Array:
        return np.asarray(np.exp(1j * np.pi / size * np.outer(places + 0.5, np.arange(count))))

    if profile == "kspace":
        return waves(centres, max(round(size / width), 1))
    places = np.arange(np.floor(centres.min() - 2 * width), np.ceil(centres.max() + 2 * width))
    distances = abs(centres[:, None] - places)
    if profile == "gaussian":
        weights = 0.5 ** ((2 * distances / width) ** 2)
    else:
        weights = np.clip(((width if profile == "box" else 1) + 1) / 2 - distances, 0, 1)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True) @ waves(places, size))


def _amplitudes(size: int, count: int) -> Array:
    return np.asarray(np.sqrt(np.where(np.arange(count), 2, 1) / size))


def _lying_along(values: Array, axis: int) -> Array:
    return values.reshape([-1 if other == axis else 1 for other in range(3)])


def _like(voxels: Any, array: Array) -> Any:
    return array if isinstance(voxels, np.ndarray) else voxels.new_tensor(array)


def _transposed(voxels: Any, axes: Sequence[int]) -> Any:
    if isinstance(voxels, np.ndarray):
        return voxels.transpose(axes)
    return voxels.movedim([axis - 3 for axis in axes], [-3, -2, -1])


def _check_shape(voxels: Any, grid: Grid) -> None:
    if tuple(voxels.shape[-3:]) != grid.shape:
        raise ValueError(f"Expected voxels of shape {grid.shape}, not {tuple(voxels.shape)}.")
