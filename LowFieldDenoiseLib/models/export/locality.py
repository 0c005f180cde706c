"""Measuring what tiles must respect: the network's coarsest grid, and how far it looks."""

from __future__ import annotations

import numpy as np

from ...volume import Array
from ..backends.protocol import Backend, no_progress
from ..description import ALIGNMENT
from ..example import random_input, relative_error
from .graph import TRACED_VOXELS, Shapes

# Overlaps wider than this would make each tile as large as a head.
_FARTHEST_VOXELS = 256
# Far above the rounding of float32, which alone may tell two ways to one result apart.
ROUNDING_TOLERANCE = 1e-4


def alignment_voxels(shapes: Shapes, features: set[str]) -> int:
    """The voxel of the coarsest of the `features`, but for any that is pooled to a single value."""
    sizes = {size for name in features if len(shapes[name]) == 5 for size in shapes[name][2:]}
    return max(TRACED_VOXELS // min(sizes - {1}), ALIGNMENT)


def reach_voxels(network: Backend, alignment: int) -> int | None:
    """How far a NaN spreads from one aligned block, or None if tiles would change the result."""
    reaches = [_reach_along(axis, network, alignment) for axis in range(3)]
    return None if None in reaches else max(reach or 0 for reach in reaches)


def _reach_along(axis: int, network: Backend, alignment: int) -> int | None:
    def along(start: int, stop: int) -> tuple[slice, ...]:
        return tuple(slice(start, stop) if n == axis else slice(None) for n in range(3))

    start, stop = _FARTHEST_VOXELS, _FARTHEST_VOXELS + alignment
    # Across, it has room for a kernel of three on the coarsest grid.
    shape = tuple(start + stop if n == axis else 3 * alignment for n in range(3))
    spoilt = random_input(shape)
    block = spoilt.cropped(along(start, stop))
    block.image[:] = block.coverage[:] = np.nan
    spread = np.isnan(network.run(spoilt, no_progress)).nonzero()[1 + axis]
    reach = max(start - int(spread.min(initial=start)), int(spread.max(initial=0)) + 1 - stop)
    reach += -reach % alignment
    if reach >= _FARTHEST_VOXELS:
        return None
    # A NaN does not show all that a tile could change, such as a layer that goes by position.
    given = random_input(shape)

    def block_with(margin: int) -> list[Array]:
        tile = given.cropped(along(start - margin, stop + margin))
        return [part[along(margin, margin + alignment)] for part in network.run(tile, no_progress)]

    error = relative_error(block_with(reach), block_with(reach + alignment))
    return reach if error < ROUNDING_TOLERANCE else None
