"""PSNR and SSIM inside the head, since air would reward doing nothing useful."""

from __future__ import annotations

import numpy as np

from ..head import bounding_box
from ..resampling import apply_matrices
from ..volume import Array

_WINDOW_SIGMA = 1.5
_WINDOW_RADIUS = 5


def data_range(reference: Array, mask: Array) -> float:
    return float(np.percentile(reference[mask], 99.9))


def psnr(image: Array, reference: Array, mask: Array) -> float:
    """10 log10(range^2 / mean squared error) in dB, up to what single precision can resolve."""
    errors = (image[mask] - reference[mask]) / np.float32(data_range(reference, mask))
    squared_error = float(np.mean(np.square(errors), dtype=np.float64))
    return -10 * float(np.log10(max(squared_error, 1e-14)))


def ssim(image: Array, reference: Array, mask: Array, covered: Array | None = None) -> float:
    """Wang et al.'s structural similarity in 3D, with a Gaussian window of sigma 1.5 voxels.

    The window leaves out what is not `covered`, or a slab's own edge would count against it.
    """
    box = bounding_box(mask, _WINDOW_RADIUS)
    scale = np.float32(data_range(reference, mask))
    x, y = (np.divide(voxels[box], scale, order="C") for voxels in (image, reference))
    inside = np.ascontiguousarray(mask[box])
    window = [_window_matrix(size) for size in x.shape]

    weight = None
    if covered is not None and not covered[box].all():
        x, y = x * covered[box], y * covered[box]
        weight = apply_matrices(covered[box], window)[inside]

    def local_mean(voxels: Array) -> Array:
        total = apply_matrices(voxels, window)[inside]
        return np.asarray(total if weight is None else total / weight)

    mean_x, mean_y = local_mean(x), local_mean(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    covariance = local_mean(x * y) - product
    variances = local_mean(x * x + y * y) - squares
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    return float(np.mean(luminance * structure, dtype=np.float64))


def _window_matrix(size: int) -> Array:
    from scipy.ndimage import gaussian_filter1d

    return np.asarray(gaussian_filter1d(np.eye(size), _WINDOW_SIGMA, axis=0, radius=_WINDOW_RADIUS))
