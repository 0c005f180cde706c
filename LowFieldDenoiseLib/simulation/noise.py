"""The receiver's noise, and the unevenness of a coil."""

from __future__ import annotations

import numpy as np

from ..volume import Array, Grid


def complex_noise(grid: Grid, level: float, unevenness: float, rng: np.random.Generator) -> Array:
    """The real and imaginary channels, each white with a standard deviation around `level`."""
    levels = level * uneven_gain(grid, unevenness, rng) if unevenness else np.float32(level)
    return np.asarray(levels * rng.standard_normal((2, *grid.shape), np.float32))


def uneven_gain(grid: Grid, unevenness: float, rng: np.random.Generator) -> Array:
    """A smooth field around 1 that changes over about 10 cm."""
    gain = np.ones((1, 1, 1), np.float32)
    for axis, (size, spacing_mm) in enumerate(zip(grid.shape, grid.spacing_mm, strict=True)):
        phase = (np.arange(size) + 0.5) * spacing_mm * 2 * np.pi / 250 + rng.uniform(0, 2 * np.pi)
        profile = np.exp(unevenness * np.sqrt(2 / 3) * np.sin(phase)).astype(np.float32)
        gain = gain * profile.reshape([-1 if other == axis else 1 for other in range(3)])
    return gain
