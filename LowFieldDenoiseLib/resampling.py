"""Moving voxels between grids, as one small matrix product per axis wherever the axes agree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any, TypeVar

import numpy as np

from .limits import check_grid
from .volume import Array, AxisOrder, Grid, Volume, contiguous

# A numpy array, or a PyTorch tensor whose last three axes are space.
Voxels = TypeVar("Voxels", bound=Any)

_BAND_ROWS = 16
# In voxels for each voxel: no more than the rounding of a header.
_NO_DRIFT = 1e-7


def apply_matrices(voxels: Voxels, matrices: Sequence[Array | None]) -> Voxels:
    """Multiplies each axis by its (new size, old size) matrix; None leaves the axis alone."""
    present = [(axis, matrix) for axis, matrix in enumerate(matrices) if matrix is not None]
    # Shrinking first and growing last keeps the intermediate arrays small.
    for axis, matrix in sorted(present, key=lambda item: item[1].shape[0] / item[1].shape[1]):
        multiply = _multiply_array if isinstance(voxels, np.ndarray) else _multiply_tensor
        voxels = multiply(matrix.astype(np.float32, order="C"), voxels, axis)
    return voxels


def _multiply_array(matrix: Array, voxels: Any, axis: int) -> Any:
    voxels = contiguous(voxels).astype(np.float32, copy=False)
    shape = (*voxels.shape[:axis], len(matrix), *voxels.shape[axis + 1 :])
    old = voxels.reshape(prod(shape[:axis]), -1, prod(shape[axis + 1 :]))
    new = np.empty((len(old), len(matrix), old.shape[2]), np.float32)
    for rows, columns in _bands(matrix):
        if axis == 2:
            np.matmul(old[:, columns, 0], matrix[rows, columns].T, out=new[:, rows, 0])
        else:
            np.matmul(matrix[rows, columns], old[:, columns], out=new[:, rows])
    return new.reshape(shape)


def _multiply_tensor(matrix: Array, voxels: Any, axis: int) -> Any:
    return (voxels.swapaxes(axis - 3, -1) @ voxels.new_tensor(matrix.T)).swapaxes(axis - 3, -1)


def _bands(matrix: Array) -> Iterator[tuple[slice, slice]]:
    """Blocks that hold all of a matrix but its zeros, which are most of a window or an average."""
    if len(matrix) <= 2 * _BAND_ROWS or matrix[0, -1]:
        yield slice(None), slice(None)
        return
    for start in range(0, len(matrix), _BAND_ROWS):
        used = np.flatnonzero(matrix[start : start + _BAND_ROWS].any(axis=0))
        yield (
            slice(start, start + _BAND_ROWS),
            slice(used[0], used[-1] + 1) if used.size else slice(0),
        )


def voxel_centres(old_size: int, new_size: int) -> Array:
    """Where the new voxels' centres fall, in old indices, when both span the same field of view."""
    return (np.arange(new_size) + 0.5) * old_size / new_size - 0.5


def cosine_basis(size: int, count: int, positions: Array | None = None) -> Array:
    """The first `count` orthonormal cosines on `size` voxels, one a row, read at `positions`."""
    positions = np.arange(size) if positions is None else positions
    basis = np.cos(np.outer(np.arange(count), positions + 0.5) * np.pi / size) * np.sqrt(2 / size)
    basis[0] /= np.sqrt(2)
    return np.asarray(basis)


def sinc_matrix(old_size: int, new_size: int, gains: Array | None = None) -> Array:
    """Truncates or zero-fills k-space, weighting the frequencies kept by `gains`.

    Cosines mirror the image at its edges, so the neck does not wrap onto the crown.
    """
    gains = np.ones(min(old_size, new_size)) if gains is None else gains
    synthesis = cosine_basis(old_size, len(gains), voxel_centres(old_size, new_size))
    return np.asarray((synthesis.T * gains) @ cosine_basis(old_size, len(gains)))


def average_matrix(old_size: int, centres: Array, width: float) -> Array:
    """Averages over a box `width` old voxels wide. A width of 1 is linear interpolation."""
    distance = abs(np.clip(centres, -0.5, old_size - 0.5)[:, None] - np.arange(old_size))
    overlap = np.clip((width + 1) / 2 - distance, 0, min(width, 1))
    return np.asarray(overlap / overlap.sum(axis=1, keepdims=True))


def sinc_resize(voxels: Array, shape: Sequence[int]) -> Array:
    sizes = zip(voxels.shape, shape, strict=True)
    return apply_matrices(voxels, [None if a == b else sinc_matrix(a, b) for a, b in sizes])


def average_resize(voxels: Array, shape: Sequence[int]) -> Array:
    """Box averages onto fewer voxels and interpolates linearly onto more: it never overshoots."""
    return apply_matrices(
        voxels,
        [
            None if old == new else average_matrix(old, voxel_centres(old, new), max(old / new, 1))
            for old, new in zip(voxels.shape, shape, strict=True)
        ],
    )


def resample(volume: Volume, grid: Grid) -> Volume:
    """The volume on another grid, in patient space, and zero outside its own field of view.

    Finer voxels are interpolated; coarser ones average what they cover, as a scanner's do.
    """
    check_grid(grid)
    source = AxisOrder.between(volume.grid, grid.ijk_to_ras).of_volume(volume)
    if source.grid.matches(grid):
        return volume.regridded(source.voxels, grid)
    new_to_old = np.linalg.solve(source.ijk_to_ras, grid.ijk_to_ras)
    steps = np.diag(new_to_old)[:3]
    drift_voxels = abs(new_to_old[:3, :3] - np.diag(steps)) @ grid.shape
    if drift_voxels.max() < 0.01:
        matrices = [
            _axis_matrix(old, new_to_old[axis, 3] + steps[axis] * np.arange(new), steps[axis])
            for axis, (old, new) in enumerate(zip(source.voxels.shape, grid.shape, strict=True))
        ]
        voxels = apply_matrices(source.voxels, matrices)
    else:
        voxels = _resample_oblique(source, grid)
    return volume.regridded(voxels, grid)


def coverage(source: Grid, grid: Grid) -> Array:
    """Which voxels of `grid` have their centre inside the field of view of `source`."""
    inside = np.ones(grid.shape, bool)
    for places, size in zip(_places(source, grid), source.shape, strict=True):
        inside &= _inside(places, size)
    return inside


def nearest(voxels: Array, source: Grid, grid: Grid) -> Array:
    """For each voxel of `grid`, that of `source` in which its centre lies, or else zero."""
    index = (
        np.clip(places + 1.5, 0, size + 1).astype(np.int32)
        for places, size in zip(_places(source, grid), source.shape, strict=True)
    )
    return np.asarray(np.pad(voxels, 1)[tuple(index)])


def _places(source: Grid, grid: Grid) -> Iterator[Array]:
    """Where the centres of `grid` fall along each axis of `source`."""
    new_to_old = np.linalg.solve(source.ijk_to_ras, grid.ijk_to_ras).astype(np.float32)
    indices = np.ix_(*(np.arange(size, dtype=np.float32) for size in grid.shape))
    for *steps, start in new_to_old[:3]:
        # Where the axes agree, one line of places stands for the whole grid.
        terms = zip(steps, indices, strict=True)
        yield np.asarray(sum((step * i for step, i in terms if abs(step) > _NO_DRIFT), start))


def overlap(first: Grid, second: Grid) -> bool:
    """Whether two fields of view share any part, judged on a coarse lattice in each."""
    pairs = (first, second), (second, first)
    return any(coverage(one, other.resized((32, 32, 32))).any() for one, other in pairs)


def _inside(positions: Array, size: int) -> Array:
    return np.asarray(abs(positions - (size - 1) / 2) <= size / 2 + 1e-3)


def _axis_matrix(size: int, centres: Array, step: float) -> Array:
    if step > 1.05:
        matrix = average_matrix(size, centres, step)
    else:
        matrix = cosine_basis(size, size, centres).T @ cosine_basis(size, size)
    return np.asarray(matrix * _inside(centres, size)[:, None])


def _resample_oblique(source: Volume, grid: Grid) -> Array:
    from scipy import ndimage

    steps = np.linalg.norm(np.linalg.solve(source.ijk_to_ras, grid.ijk_to_ras)[:3, :3], axis=0)
    fine = grid.resized(list(np.ceil(steps - 0.2).clip(1).astype(int) * grid.shape))
    check_grid(fine)
    fine_to_old = np.linalg.solve(source.ijk_to_ras, fine.ijk_to_ras)
    voxels = ndimage.affine_transform(
        source.voxels, fine_to_old, output_shape=fine.shape, order=3, mode="reflect"
    )
    # Cutting off the outside first would darken the voxels that straddle its edge.
    return np.asarray(average_resize(voxels, grid.shape) * coverage(source.grid, grid))
