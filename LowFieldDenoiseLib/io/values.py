"""Voxels from outside, made fit to work on."""

from __future__ import annotations

import numpy as np

from ..volume import Array, as_real

# Of six. With fewer, the voxel belongs to a region that was masked out.
_ENOUGH_NEIGHBOURS = 4


def mended(voxels: Array) -> Array:
    """Gives a stray NaN or infinity its neighbours' mean, and a masked-out region zero.

    Only for what comes in: a NaN that arises later is a fault, and must not be hidden.
    """
    voxels = as_real(voxels)
    known = np.isfinite(voxels)
    if known.all():
        return voxels
    filled = np.where(known, voxels, np.float32(0))
    missing = np.nonzero(~known)
    total = np.zeros(len(missing[0]), np.float32)
    count = np.zeros(len(missing[0]), np.uint8)
    for axis, size in enumerate(voxels.shape):
        for step in (-1, 1):
            index = list(missing)
            index[axis] = np.clip(index[axis] + step, 0, size - 1)
            total += filled[tuple(index)]
            count += known[tuple(index)]
    filled[missing] = np.where(count >= _ENOUGH_NEIGHBOURS, total / np.maximum(count, 1), 0)
    return filled
