"""Blocks of anatomy, varied in geometry, contrast, shading and disease."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...resampling import apply_matrices, sinc_matrix, voxel_centres
from ...simulation.lesions import Lesion, random_lesion
from ...simulation.noise import uneven_gain
from ...volume import Array, AxisOrder, Grid
from .cohort import Subject
from .contrasts import bent_contrast, other_contrast, with_scalp
from .label_maps import LabelMap, painted, with_large_ventricles
from .patches import cut, random_centre

_VOXELS_PER_LESION = 28**3


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Voxels of 1 mm in which tissue is near 1, their head mask, and the lesions painted in."""

    voxels: Array
    head: Array
    lesions: tuple[Lesion, ...] = ()

    @property
    def grid(self) -> Grid:
        return Grid(self.voxels.shape, np.eye(4))


def random_anatomy(
    source: Subject | LabelMap, shape: tuple[int, ...], rng: np.random.Generator
) -> Anatomy:
    order = AxisOrder(tuple(rng.permutation(3).tolist()), tuple((rng.random(3) < 0.5).tolist()))
    source_shape = np.rint(_random_zoom(rng) * shape).astype(int)[list(order.inverse().axes)]
    centre = random_centre(source.centres, rng)

    def block(array: Array) -> Array:
        return np.ascontiguousarray(order.of_voxels(cut(array, centre, source_shape)))

    head: Array
    if isinstance(source, LabelMap):
        labels = block(source.labels)
        labels = with_large_ventricles(labels, rng) if rng.random() < 0.2 else labels
        # Labels have no partial volume, and the stairs at their edges are not anatomy.
        voxels, head, blur = painted(labels, rng), labels > 0, rng.uniform(0.5, 0.8)
    else:
        voxels, head = (block(array).astype(np.float32) for array in (source.voxels, source.head))
        voxels, head, blur = *_in_random_contrast(voxels, head, source, rng), 0
    sizes = list(zip(voxels.shape, shape, strict=True))
    matrices = [
        sinc_matrix(old, new, np.exp(-((np.pi * blur * np.arange(min(old, new)) / old) ** 2) / 2))
        if blur or old != new
        else None
        for old, new in sizes
    ]
    voxels = np.maximum(apply_matrices(voxels, matrices), 0)
    for axis, size in enumerate(sizes):
        head = head.astype(bool).take(np.rint(voxel_centres(*size)).astype(int), axis)
    lesions = _random_lesions(voxels, rng) if rng.random() < 0.6 else ()
    for lesion in lesions:
        lesion.paint(voxels)
    if rng.random() < 0.3:
        # A coil's shading is no fault to correct, so it belongs to the truth. The strongest is a
        # surface coil's, whose far side sinks into the noise.
        unevenness = rng.uniform(0, 0.3) if rng.random() < 0.7 else rng.uniform(0.6, 1.5)
        shading = uneven_gain(Grid(shape, np.eye(4)), unevenness, rng)
        voxels *= shading / shading.mean()
    return Anatomy(voxels, head, lesions)


def _random_zoom(rng: np.random.Generator) -> Array:
    """Millimetres of the source in each voxel: scans finer than 1 mm, infants, other heads."""
    kind = rng.random()
    if kind < 0.05:
        return np.array([*[rng.uniform(0.45, 0.9)] * 2, 1])
    if kind < 0.1:
        return rng.uniform(1.2, 1.5) * rng.lognormal(0, 0.04, 3)
    return np.exp(rng.uniform(-0.1, 0.25, 3)) if kind < 0.55 else np.ones(3)


def _in_random_contrast(
    voxels: Array, head: Array, subject: Subject, rng: np.random.Generator
) -> tuple[Array, Array]:
    if subject.is_stripped and subject.tissue_levels.size and rng.random() < 0.45:
        voxels = other_contrast(voxels, subject.tissue_levels, rng)
    elif rng.random() < 0.4:
        voxels = bent_contrast(voxels, rng)
    if subject.is_stripped and rng.random() < 0.25:
        return with_scalp(voxels, head, rng)
    return voxels, head


def _random_lesions(voxels: Array, rng: np.random.Generator) -> tuple[Lesion, ...]:
    """Anywhere in tissue, but mostly where it is uniform, where a denoiser smooths most."""
    count = max(round(rng.uniform(0.4, 1.6) * voxels.size / _VOXELS_PER_LESION), 1)
    corners = rng.integers(2, np.subtract(voxels.shape, 8), (8 * count, 3))
    cubes = sliding_window_view(voxels, (7, 7, 7))[tuple(corners.T)].reshape(len(corners), -1)
    means = cubes.mean(axis=1)
    roughness = cubes.std(axis=1) / (means + 0.01) * rng.lognormal(0, 0.4, len(corners))
    lesions: list[Lesion] = []
    for index in [n for n in np.argsort(roughness) if means[n] > 0.55][:count]:
        lesion = random_lesion(voxels.shape, corners[index] + 3, rng)
        if not any(lesion.touches(other) for other in lesions):
            lesions.append(lesion)
    return tuple(lesions)
