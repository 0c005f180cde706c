"""One simple segmenter of T1 brains, for judging every method's result alike."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.head import brain_mask, dilate, erode, head_mask
from LowFieldDenoiseLib.volume import Array

TISSUES = ("Ventricles", "Grey matter", "White matter")
_VENTRICLE_DEPTH_VOXELS = 25
_SMALLEST_VENTRICLE_VOXELS = 500


class Segmenter:
    """Three-class k-means on an image's own intensities, within the reference's brain.

    Ventricles are the fluid within 3 mm of the reference's large, deep bodies of fluid.
    """

    def __init__(self, reference: lfd.Volume) -> None:
        self.brain = brain_mask(reference, head_mask(reference.voxels))
        deep = erode(np.pad(self.brain, 1), _VENTRICLE_DEPTH_VOXELS)[1:-1, 1:-1, 1:-1]
        bodies, _ = ndimage.label(erode(self._classes(reference.voxels) == 0, 1) & deep)
        is_large = np.bincount(bodies.ravel()) >= _SMALLEST_VENTRICLE_VOXELS
        self.around_ventricles = dilate(is_large[bodies] & (bodies > 0), 4)
        self.truth = self.tissues(reference.voxels)

    def tissues(self, image: Array) -> list[Array]:
        classes = self._classes(image)
        return [(classes == 0) & self.around_ventricles, classes == 1, classes == 2]

    def scores(self, image: Array) -> Array:
        """For each tissue, Dice and the unsigned relative error of its volume."""
        return np.array(
            [
                (2 * (a & b).sum() / (a.sum() + b.sum()), abs(a.sum() / b.sum() - 1))
                for a, b in zip(self.tissues(image), self.truth, strict=True)
            ]
        )

    def _classes(self, image: Array) -> Array:
        """0, 1 and 2 from dark to bright, and -1 outside the brain."""
        values = image[self.brain][::7]
        values = np.minimum(values, np.percentile(values, 99.5))
        means = np.percentile(values, [3, 40, 85])
        for _ in range(50):
            bounds = (means[:-1] + means[1:]) / 2
            labels = np.digitize(values, bounds)
            means = np.bincount(labels, values) / np.bincount(labels)
        return np.where(self.brain, np.digitize(image, bounds), -1)
