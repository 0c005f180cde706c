"""Grids whose axes are not at right angles, which Slicer cannot take from NIfTI or DICOM."""

from __future__ import annotations

import numpy as np

from ..limits import check_grid
from ..volume import Array, Grid, Volume

# ITK ignores an sform that is further from orthonormal than this.
_RIGHT_ANGLE_TOLERANCE = 1e-4


def is_sheared(ijk_to_ras: Array) -> bool:
    directions = ijk_to_ras[:3, :3] / np.linalg.norm(ijk_to_ras[:3, :3], axis=0)
    return not np.allclose(
        directions @ directions.T, np.eye(3), rtol=0, atol=_RIGHT_ANGLE_TOLERANCE
    )


def squared_up(ijk_to_ras: Array) -> Array:
    """Right-angled axes from the same origin, which keep the slices' plane."""
    directions, steps = np.linalg.qr(ijk_to_ras[:3, :3])
    square = ijk_to_ras.copy()
    square[:3, :3] = directions * np.diag(steps)
    return square


def without_shear(volume: Volume) -> Volume:
    """The same anatomy in the same place, on right-angled axes."""
    if not is_sheared(volume.ijk_to_ras):
        return volume
    from scipy.ndimage import affine_transform

    upright = squared_up(volume.ijk_to_ras)
    corners = np.array(list(np.ndindex(2, 2, 2))) * np.subtract(volume.voxels.shape, 1)
    reach = corners @ np.linalg.solve(upright, volume.ijk_to_ras)[:3, :3].T
    first, last = np.rint(reach.min(axis=0)), np.rint(reach.max(axis=0))
    upright[:3, 3] += upright[:3, :3] @ first
    grid = Grid(tuple(int(size) for size in last - first + 1), upright)
    check_grid(grid, "The output")
    voxels = affine_transform(
        volume.voxels,
        np.linalg.solve(volume.ijk_to_ras, upright),
        output_shape=grid.shape,
        mode="grid-constant",
    )
    # Cubic splines overshoot, and a magnitude image must not turn negative.
    return volume.regridded(np.maximum(voxels, min(volume.voxels.min(), 0)), grid)
