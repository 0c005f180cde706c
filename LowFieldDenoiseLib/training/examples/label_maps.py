"""Whole heads of any contrast, painted from label maps in the manner of SynthSeg.

Labels are FreeSurfer's, and above 500 those of SimNIBS for what lies outside the brain.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...errors import LowFieldError
from ...head import TARGET_SPACING_MM, bounding_box
from ...resampling import nearest, sinc_resize
from ...volume import Array, AxisOrder, Volume
from .contrasts import fat_signal, random_signals
from .patches import patch_centres

_LABEL_COUNT = 2**16
_VENTRICLES = [4, 5, 43, 44]
_FLUID = [*_VENTRICLES, 14, 15, 24, 72, 506, 520]
_WHITE = [2, 41, 7, 46, 16, 28, 60, 85, 512, 530]
_DEEP_GREY = [10, 49], [11, 50, 26, 58], [12, 51], [13, 52], [25, 57, 77]
_DARK = [502, 514, 515]
_FAT, _MARROW = [511], [516]
_SOFT_TISSUE = [507], [508], [509], [30, 62], [31, 63, 136, 137, 163, 164]


@dataclass(frozen=True, eq=False)
class LabelMap:
    """At 1 mm in RAS order."""

    labels: Array
    centres: Array

    @classmethod
    def from_volume(cls, volume: Volume) -> LabelMap:
        upright = AxisOrder.to_ras(volume.grid).of_volume(volume)
        grid = upright.grid.respaced([TARGET_SPACING_MM] * 3)
        values = nearest(upright.voxels, upright.grid, grid)
        labels = values.clip(0, _LABEL_COUNT - 1).astype(np.uint16)
        if (labels != values).any() or not np.isin(_WHITE[:2], labels).all():
            raise LowFieldError("It is not a label map with FreeSurfer's numbers.")
        brain = (labels > 0) & (labels < 500)
        box = bounding_box(brain, 30)
        return cls(labels[box], patch_centres(brain[box]))


def with_large_ventricles(labels: Array, rng: np.random.Generator) -> Array:
    """Grown into the white matter, as in hydrocephalus or atrophy."""
    nearness = ndimage.uniform_filter(np.isin(labels, _VENTRICLES).astype(np.float32), 7)
    nearness = ndimage.uniform_filter(nearness, 2 * int(rng.integers(2, 11)) + 1)
    is_lost = (nearness > rng.uniform(0.02, 0.15)) & np.isin(labels, _WHITE[:2])
    return np.where(is_lost, _VENTRICLES[0], labels)


def painted(labels: Array, rng: np.random.Generator) -> Array:
    """Each tissue gets a brightness, with grey matter's near 1, and a texture of its own."""
    fluid, grey, white = random_signals(rng)
    brightness = np.full(_LABEL_COUNT, grey, np.float32)
    roughness = np.full(_LABEL_COUNT, rng.uniform(0.02, 0.07), np.float32)
    fat = fat_signal(rng)
    brightness[0], brightness[_FLUID], brightness[_WHITE] = 0, fluid, white
    brightness[_DARK] = rng.uniform(0.03, 0.3, len(_DARK))
    brightness[_FAT], brightness[_MARROW] = fat, fat * rng.uniform(0.2, 0.8)
    for nucleus in _DEEP_GREY:
        brightness[nucleus] = grey + (white - grey) * rng.uniform(-0.1, 0.8)
    for tissue in _SOFT_TISSUE:
        brightness[tissue] = rng.uniform(0.3, 1.3)
    for tissue in (*_SOFT_TISSUE, _FAT, _MARROW, _DARK):
        roughness[tissue] = rng.uniform(0.15, 0.45)
    # The sulci hold vessels and membranes, unlike the ventricles.
    roughness[24] = rng.uniform(0.05, 0.25)
    cells = np.maximum(np.array(labels.shape) // 2, 1)
    grain = sum(
        sinc_resize(rng.standard_normal(np.maximum(cells // scale, 1), np.float32), cells)
        for scale in (1, 2, 5)
    )
    texture = sinc_resize(np.divide(grain, np.float32(np.sqrt(3))), labels.shape)
    return np.asarray(brightness.take(labels) * np.exp(roughness.take(labels) * texture))
