"""PSNR and SSIM inside the head, since air would reward doing nothing useful."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ..errors import LowFieldError
from ..head import bounding_box
from ..resampling import apply_matrices
from ..threads import in_threads
from ..volume import Array, AxisOrder

_WINDOW_SIGMA = 1.5
_WINDOW_RADIUS = 5
# A slab this thick stays in the processor's cache, and needs no more than its own part of the head.
_SLAB_PLANES = 16


def memory_order(voxels: Array) -> AxisOrder:
    """Puts last the axis that runs fastest in memory, which in a file is the first.

    NumPy takes twice as long against that grain, and no metric depends on the order.
    """
    slowest_first = np.argsort(-np.abs(voxels.strides), kind="stable")
    return AxisOrder(tuple(slowest_first.tolist()), (False, False, False))


def data_range(reference: Array, mask: Array) -> float:
    top = float(np.percentile(reference[mask], 99.9, overwrite_input=True))
    if not top:
        raise LowFieldError("The reference is zero in the region to score. Check the mask.")
    return top


def psnr(image: Array, reference: Array, mask: Array) -> float:
    """10 log10(range^2 / mean squared error) in dB, up to what single precision can resolve."""
    errors = (image[mask] - reference[mask]) / np.float32(data_range(reference, mask))
    squared_error = float(np.mean(np.square(errors), dtype=np.float64))
    return -10 * float(np.log10(max(squared_error, 1e-14)))


def ssim(image: Array, reference: Array, mask: Array, covered: Array | None = None) -> float:
    """Wang et al.'s structural similarity in 3D, with a Gaussian window of sigma 1.5 voxels.

    The window leaves out what is not `covered`, or the edge of a field of view would count.
    """
    scale = np.float32(data_range(reference, mask))
    windows = [_window_matrix(size) for size in mask.shape]

    def summed(slab: tuple[slice, ...]) -> float:
        reach = tuple(
            slice(max(s.start - _WINDOW_RADIUS, 0), s.stop + _WINDOW_RADIUS) for s in slab
        )
        x, y = (np.divide(voxels[reach], scale, order="C") for voxels in (image, reference))
        window = [matrix[s, r] for matrix, s, r in zip(windows, slab, reach, strict=True)]
        weights = None if covered is None or covered[reach].all() else covered[reach]
        return float(_similarity(x, y, window, mask[slab], weights).sum(dtype=np.float64))

    return sum(in_threads(summed, _slabs(mask))) / int(np.count_nonzero(mask))


def _slabs(mask: Array) -> Iterator[tuple[slice, ...]]:
    for start in range(0, len(mask), _SLAB_PLANES):
        if (planes := mask[start : start + _SLAB_PLANES]).any():
            across, *within = bounding_box(planes)
            yield slice(start + across.start, start + across.stop), *within


def _similarity(
    x: Array, y: Array, window: Sequence[Array], inside: Array, weights: Array | None
) -> Array:
    moments = [x, y, x * y, x * x + y * y]
    if weights is None:
        means = [apply_matrices(each, window)[inside] for each in moments]
    else:
        share = apply_matrices(weights, window)[inside]
        means = [apply_matrices(each * weights, window)[inside] / share for each in moments]
    mean_x, mean_y, mean_product, mean_squares = means
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * (mean_product - product) + 0.03**2) / (mean_squares - squares + 0.03**2)
    return np.asarray(luminance * structure)


def _window_matrix(size: int) -> Array:
    from scipy.ndimage import gaussian_filter1d

    identity = np.eye(size, dtype=np.float32)
    return np.asarray(gaussian_filter1d(identity, _WINDOW_SIGMA, axis=0, radius=_WINDOW_RADIUS))
