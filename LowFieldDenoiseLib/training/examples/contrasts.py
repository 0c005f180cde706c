"""Other contrasts than a subject's own, and scalps for bare brains."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import ndimage, special

from ...resampling import sinc_resize
from ...simulation.contrast import with_tissue_signals
from ...volume import Array

_TABLE_SIZE = 8192


def random_signals(rng: np.random.Generator) -> Array:
    """Fluid, grey and white matter as T2, FLAIR, T1 or a scan for fluid alone would show them."""
    weighting = rng.random()
    if weighting < 0.08:
        # Before myelin forms, white matter is the brighter in T2 and the darker in T1.
        is_t2 = rng.random() < 0.65
        fluid, white = ((1.6, 3), (1.05, 1.5)) if is_t2 else ((0.2, 0.5), (0.7, 0.95))
        return np.array([rng.uniform(*fluid), 1, rng.uniform(*white)])
    if weighting < 0.5:
        return np.array([rng.uniform(1.4, 4), 1, rng.uniform(0.6, 0.95)])
    if weighting < 0.74:
        return np.array([rng.uniform(0.05, 0.4), 1, rng.uniform(0.7, 1)])
    if weighting < 0.9:
        return np.array([rng.uniform(0.1, 0.5), 1, rng.uniform(1, 1.6)])
    return np.array([4 * 7 ** rng.random(), 1, rng.uniform(0.6, 1)])


def other_contrast(t1_brain: Array, levels: Array, rng: np.random.Generator) -> Array:
    signals = random_signals(rng)
    # Half of pure grey matter lies below its median, and must not be read as holding fluid.
    darkest_grey = levels[1] - rng.uniform(0.1, 0.45) * (levels[1] - levels[0])
    knots = np.array([levels[0], darkest_grey, *levels[1:]])
    return _mapped(
        t1_brain,
        lambda t1: (
            with_tissue_signals(t1, knots, signals[[0, 1, 1, 2]])
            * np.clip(t1 / max(levels[0], 0.05), 0, 1)
        ),
    )


def bent_contrast(voxels: Array, rng: np.random.Generator) -> Array:
    knots = np.array([0, 0.4, 0.8, 1.2, 1.6, 2.2, 8])
    values = np.cumsum([0, *np.diff(knots) * rng.lognormal(0, 0.4, len(knots) - 1)])
    values /= np.interp([0.4, 1.0, 1.6], knots, values).mean()
    return _mapped(voxels, lambda old: np.interp(old, knots, values))


def fat_signal(rng: np.random.Generator) -> float:
    """Beside tissue of 1: from nearly suppressed to, now and then, far outshining it."""
    return rng.uniform(0.4, 4) if rng.random() < 0.9 else rng.uniform(4, 15)


def with_scalp(voxels: Array, head: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Wraps a bare brain in layers of fluid, bone, marrow, bone and fat."""
    smoothing_mm = 5
    coarse = ndimage.gaussian_filter(head[::2, ::2, ::2], smoothing_mm / 2, mode="nearest")
    height_mm = -smoothing_mm * special.ndtri(coarse.clip(1e-4, 0.99))
    height_mm += sinc_resize(rng.normal(0, 0.5, (14, 14, 14)), coarse.shape)
    height_mm = sinc_resize(height_mm, head.shape)
    layers_mm = np.cumsum(rng.uniform([1, 1, 1, 1, 2], [2.5, 2.5, 3, 2.5, 6]))
    brightness = [*rng.uniform([0.1, 0, 0.2, 0], [0.6, 0.15, 1.5, 0.15]), fat_signal(rng), 0]
    edges_mm = (layers_mm[:, None] + [-0.5, 0.5]).ravel()
    scalp = _mapped(height_mm, lambda mm: np.interp(mm, edges_mm, np.repeat(brightness, 2)[1:-1]))
    scalp *= 1 + sinc_resize(rng.normal(0, 0.12, (36, 36, 36)), head.shape)
    covered = np.where(head > 0, voxels, np.maximum(voxels, scalp))
    return covered, np.maximum(head, height_mm < layers_mm[-1])


def _mapped(voxels: Array, curve: Callable[[Array], Array]) -> Array:
    """Through a table, which is several times quicker than the curve itself."""
    low, high = voxels.min(), voxels.max() + 1e-3
    table = curve(np.linspace(low, high, _TABLE_SIZE)).astype(np.float32)
    return table.take(((voxels - low) * ((_TABLE_SIZE - 1) / (high - low)) + 0.5).astype(np.int32))
