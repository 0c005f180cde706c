"""Keeping hot voxels away from interpolation and the network, which would both spread them."""

from __future__ import annotations

from itertools import product

import numpy as np

from ..resampling import average_resize, resample
from ..volume import Array, Grid, Volume
from .preparation import output_grid

# No anatomy is this many times as bright as all but a thousandth of the image.
_SPIKE_RATIO = 3


def split_spikes(scan: Volume) -> tuple[Volume, Array | None]:
    """The scan with each spike lowered to its neighbours' median, and what that took off."""
    voxels = scan.voxels
    sample = voxels[::2, ::2, ::2]
    sample = abs(sample[sample != 0])
    ceiling = _SPIKE_RATIO * np.percentile(sample, 99.9, method="lower") if sample.size else np.inf
    if max(voxels.max(), -voxels.min()) <= ceiling:
        return scan, None
    places = np.argwhere(abs(voxels) > ceiling)
    around = places[:, None] + list(product((-1, 0, 1), repeat=3))
    neighbours = voxels[tuple(np.clip(around, 0, np.subtract(voxels.shape, 1)).T)]
    calm = voxels.copy()
    calm[tuple(places.T)] = np.median(neighbours, axis=0).clip(-ceiling, ceiling)
    return scan.with_voxels(calm), voxels - calm


def spikes_on(grid: Grid, spikes: Volume) -> Array:
    """Linearly, since sinc interpolation would draw each out into three lines."""
    own = output_grid(spikes.grid)
    return resample(Volume(average_resize(spikes.voxels, own.shape), own.ijk_to_ras), grid).voxels
