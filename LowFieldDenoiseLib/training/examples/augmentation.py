"""Patches of anatomy, varied in geometry, contrast, scalp and disease."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, special

from ...resampling import average_resize, sinc_resize
from ...simulation.contrast import with_tissue_signals
from ...simulation.lesions import Lesion, random_lesion
from ...volume import Array, AxisOrder
from .cohort import Subject
from .patches import cut, random_centre


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A patch at 1 mm in units of the head's mean, its head mask, and the lesions painted in."""

    voxels: Array
    head: Array
    lesions: tuple[Lesion, ...] = ()


def random_anatomy(subject: Subject, shape: tuple[int, ...], rng: np.random.Generator) -> Anatomy:
    order = random_order(rng)
    zoom = np.exp(rng.uniform(-0.1, 0.25, 3)) if rng.random() < 0.6 else np.ones(3)
    source_shape = np.rint(zoom * shape).astype(int)[list(order.inverse().axes)]
    centre = random_centre(subject.centres, rng)
    voxels, head = (
        order.of_voxels(cut(array, centre, source_shape)).astype(np.float32)
        for array in (subject.voxels, subject.head)
    )
    if subject.is_stripped and rng.random() < 0.4:
        voxels = _other_contrast(voxels, subject.tissue_levels, rng)
    elif rng.random() < 0.4:
        voxels = _bent_contrast(voxels, rng)
    if subject.is_stripped and rng.random() < 0.25:
        voxels, head = _with_scalp(voxels, head, rng)
    voxels = np.maximum(sinc_resize(voxels, shape), 0) * np.float32(rng.lognormal(0, 0.12))
    lesions = _random_lesions(voxels, rng) if rng.random() < 0.6 else ()
    for lesion in lesions:
        lesion.paint(voxels)
    return Anatomy(voxels, average_resize(head, shape) > 0.5, lesions)


def random_order(rng: np.random.Generator) -> AxisOrder:
    return AxisOrder(tuple(rng.permutation(3).tolist()), tuple((rng.random(3) < 0.5).tolist()))


def _other_contrast(voxels: Array, levels: Array, rng: np.random.Generator) -> Array:
    """A T1 brain as T2, FLAIR or a low-field T1 would show it."""
    weighting = rng.random()
    if weighting < 0.5:
        signals = np.array([rng.uniform(1.4, 3.2), 1, rng.uniform(0.6, 0.95)])
    elif weighting < 0.8:
        signals = np.array([rng.uniform(0.05, 0.4), 1, rng.uniform(0.7, 1)]) * 1.15
    else:
        signals = np.array([rng.uniform(0.1, 0.5), 1, rng.uniform(1, 1.5)]) * 0.95
    brain = np.clip(voxels / np.float32(max(levels[0], 0.05)), 0, 1)
    return np.asarray(with_tissue_signals(voxels, levels, signals) * brain)


def _bent_contrast(voxels: Array, rng: np.random.Generator) -> Array:
    knots = np.array([0, 0.4, 0.8, 1.2, 1.6, 2.2, 8])
    values = np.cumsum([0, *np.diff(knots) * rng.lognormal(0, 0.4, len(knots) - 1)])
    values /= np.interp([0.4, 1.0, 1.6], knots, values).mean()
    return np.asarray(np.interp(voxels, knots, values), np.float32)


def _with_scalp(voxels: Array, head: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Wraps a bare brain in layers of fluid, bone, marrow, bone and fat."""
    smoothing_mm = 5
    coarse = ndimage.gaussian_filter(head[::2, ::2, ::2], smoothing_mm / 2, mode="nearest")
    height_mm = sinc_resize(-smoothing_mm * special.ndtri(coarse.clip(1e-4, 0.99)), head.shape)
    height_mm += sinc_resize(rng.normal(0, 0.5, (8, 8, 8)), head.shape)
    layers_mm = np.cumsum(rng.uniform([1, 1, 1, 1, 2], [2.5, 2.5, 3, 2.5, 6]))
    brightness = rng.uniform([0.1, 0, 0.2, 0, 0.8], [0.6, 0.15, 1.2, 0.15, 2.8])
    edges_mm = (layers_mm[:, None] + [-0.5, 0.5]).ravel()
    scalp = np.interp(height_mm, edges_mm, np.repeat([*brightness, 0], 2)[1:-1])
    scalp *= 1 + sinc_resize(rng.normal(0, 0.12, (20, 20, 20)), head.shape)
    covered = np.where(head > 0, voxels, np.maximum(voxels, scalp)).astype(np.float32)
    return covered, np.maximum(head, height_mm < layers_mm[-1])


def _random_lesions(voxels: Array, rng: np.random.Generator) -> tuple[Lesion, ...]:
    """Anywhere in tissue, but mostly where it is uniform, where a denoiser smooths most."""
    lesions: list[Lesion] = []
    corners = rng.integers(2, np.subtract(voxels.shape, 8), (24, 3))
    cubes = sliding_window_view(voxels, (7, 7, 7))[tuple(corners.T)].reshape(len(corners), -1)
    means = cubes.mean(axis=1)
    roughness = cubes.std(axis=1) / (means + 0.01) * rng.lognormal(0, 0.4, len(corners))
    for index in [n for n in np.argsort(roughness) if means[n] > 0.6][: rng.integers(2, 9)]:
        lesion = random_lesion(voxels.shape, corners[index] + 3, rng)
        if not any(lesion.touches(other) for other in lesions):
            lesions.append(lesion)
    return tuple(lesions)
