"""Cutting patches out of volumes that stay on the disk."""

from __future__ import annotations

import numpy as np

from ...volume import Array

_CENTRE_COUNT = 10_000


def patch_centres(head: Array) -> Array:
    """Voxels spread evenly through the head."""
    inside = np.flatnonzero(head)
    chosen = inside[np.linspace(0, len(inside) - 1, _CENTRE_COUNT).astype(int)]
    return np.stack(np.unravel_index(chosen, head.shape), axis=1).astype(np.int16)


def random_centre(centres: Array, rng: np.random.Generator) -> Array:
    return np.asarray(centres[rng.integers(len(centres))] + rng.integers(-4, 5, 3))


def box_around(centre: Array, shape: Array, within: tuple[int, ...]) -> tuple[slice, ...]:
    """The box of `shape` nearest to `centre` that fits, if any does."""
    starts = np.clip(centre - shape // 2, 0, np.maximum(np.subtract(within, shape), 0))
    return tuple(slice(start, start + size) for start, size in zip(starts, shape, strict=True))


def cut(array: Array, centre: Array, shape: Array) -> Array:
    """The box around `centre`, mirrored outwards if the array is smaller."""
    patch = array[box_around(centre, shape, array.shape)]
    return np.pad(patch, [(0, lack) for lack in shape - patch.shape], mode="symmetric")
