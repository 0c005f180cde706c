"""The kinds of denoising that scanners and studies apply before we see an image.

Each takes the voxels, the axes to filter along, the noise's level and a strength near 1.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from ..volume import Array

Filter = Callable[[Array, Sequence[int], float, float], Array]


def _gaussian(voxels: Array, axes: Sequence[int], noise: float, strength: float) -> Array:
    from scipy import ndimage

    return np.asarray(ndimage.gaussian_filter(voxels, 0.65 * strength**0.5, axes=axes))


def _median(voxels: Array, axes: Sequence[int], noise: float, strength: float) -> Array:
    from scipy import ndimage

    median = ndimage.median_filter(voxels, 3, axes=axes[:2])
    return np.asarray(voxels + min(strength, 1) * (median - voxels))


def _wiener(voxels: Array, axes: Sequence[int], noise: float, strength: float) -> Array:
    from scipy import ndimage

    mean, power = (ndimage.gaussian_filter(v, 1.1, axes=axes) for v in (voxels, voxels**2))
    variance = np.maximum(power - mean**2, strength * noise**2)
    return np.asarray(voxels + strength * noise**2 / variance * (mean - voxels))


def _bilateral(voxels: Array, axes: Sequence[int], noise: float, strength: float) -> Array:
    guide = _gaussian(voxels, axes, noise, 0.6)
    total, weights = np.zeros_like(voxels), np.zeros_like(voxels)
    steps = range(-2, 3) if len(axes) == 2 else range(-1, 2)
    for offset in product(steps, repeat=len(axes)):
        unlikeness = ((np.roll(guide, offset, axes) - guide) / (1.3 * strength * noise)) ** 2
        weight = np.exp(-np.minimum(unlikeness, 30) - sum(step**2 for step in offset) / 6)
        total += weight * np.roll(voxels, offset, axes)
        weights += weight
    return np.asarray(total / weights)


def _total_variation(voxels: Array, axes: Sequence[int], noise: float, strength: float) -> Array:
    """Chambolle's projection, J Math Imaging Vis 20:89 (2004)."""
    step, smooth = 1 / (2 * len(axes)), voxels
    dual = np.zeros((len(axes), *voxels.shape), np.float32)
    for _ in range(12):
        slopes = np.stack([np.diff(smooth, axis=a, append=smooth.take([-1], a)) for a in axes])
        steepness = np.sqrt(np.square(slopes).sum(axis=0))
        dual = (dual + step * slopes) / (1 + step * steepness / (strength * noise))
        smooth = voxels + sum(p - np.roll(p, 1, axis) for p, axis in zip(dual, axes, strict=True))
    return smooth


FILTERS: dict[str, Filter] = {
    "gaussian": _gaussian,
    "median": _median,
    "wiener": _wiener,
    "bilateral": _bilateral,
    "total-variation": _total_variation,
}
