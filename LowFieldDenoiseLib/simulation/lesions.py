"""Synthetic lesions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..resampling import sinc_resize
from ..volume import Array


@dataclass(frozen=True, eq=False)
class Lesion:
    """The fraction of each voxel in `box` that is lesion, and its relative change in brightness."""

    box: tuple[slice, ...]
    fraction: Array
    contrast: float

    def paint(self, voxels: Array) -> None:
        voxels[self.box] *= 1 + self.contrast * self.fraction

    def touches(self, other: Lesion) -> bool:
        boxes = zip(self.box, other.box, strict=True)
        return all(a.start + 2 < b.stop and b.start + 2 < a.stop for a, b in boxes)


def sphere(shape: tuple[int, ...], centre: Array, diameter: float, contrast: float) -> Lesion:
    """Every voxel whose centre is within the radius. Lengths are in voxels."""
    box, offsets = _surroundings(shape, centre, diameter / 2)
    inside = np.linalg.norm(offsets, axis=-1) <= diameter / 2
    return Lesion(box, inside.astype(np.float32), contrast)


def rod(
    shape: tuple[int, ...], centre: Array, diameter: float, axis: Array, contrast: float
) -> Lesion:
    """A cylinder as long as `axis`, and along it."""
    length = float(np.linalg.norm(axis))
    box, offsets = _surroundings(shape, centre, np.hypot(length, diameter) / 2)
    along = offsets @ axis / length
    across_squared = np.square(offsets).sum(axis=-1) - along**2
    inside = (abs(along) <= length / 2) & (across_squared <= diameter**2 / 4)
    return Lesion(box, inside.astype(np.float32), contrast)


def random_lesion(shape: tuple[int, ...], centre: Array, rng: np.random.Generator) -> Lesion:
    """A bright or dark blob 3 to 24 voxels across, mostly small: round, long, lobed or a ring."""
    radius = 1.5 * 8 ** (rng.random() ** 1.7)
    is_rod = radius < 2.5 and rng.random() < 0.35
    reach = (4 if is_rod else 1.8) * radius + 1
    box, offsets = _surroundings(shape, centre + rng.uniform(-0.5, 0.5, 3), reach)
    stretch = np.eye(3) + rng.normal(0, rng.uniform(0, 0.25), (3, 3))
    if is_rod:
        direction = rng.standard_normal(3)
        stretch -= rng.uniform(0.5, 0.75) * np.outer(direction, direction) / (direction @ direction)
    depth = radius - np.linalg.norm(offsets @ stretch.astype(np.float32), axis=-1)
    lobes = sinc_resize(rng.standard_normal((4, 4, 4), np.float32), depth.shape)
    depth += rng.uniform(0, 0.25) * radius * lobes
    edge_width = rng.choice([0.01, 0.01, 0.5, 1.5])
    fraction = np.clip(depth / edge_width + 0.5, 0, 1)
    if radius > 4 and rng.random() < 0.25:
        fraction -= rng.uniform(0.5, 1) * np.clip(depth - rng.uniform(1.5, 3), 0, 1)
    contrast = rng.triangular(0.08, 0.22, 0.65) * rng.choice([-1, 1])
    if contrast > 0 and rng.random() < 0.15:
        # As oedema and plaques are in T2 and FLAIR.
        contrast *= 3
    return Lesion(box, fraction.astype(np.float32), float(contrast))


def _surroundings(
    shape: tuple[int, ...], centre: Array, reach: float
) -> tuple[tuple[slice, ...], Array]:
    box = tuple(
        slice(max(int(middle - reach), 0), min(int(middle + reach) + 2, size))
        for middle, size in zip(centre, shape, strict=True)
    )
    return box, (np.moveaxis(np.mgrid[box], 0, -1) - centre).astype(np.float32)
