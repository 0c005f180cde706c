"""Measures of faithfulness that apply to any method's result."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from LowFieldDenoiseLib.evaluation.metrics import psnr
from LowFieldDenoiseLib.head import dilate, erode, head_mask
from LowFieldDenoiseLib.resampling import resample
from LowFieldDenoiseLib.volume import Array, AxisOrder, Volume

_VISIBLE_CONTRAST = 0.1


def false_lesions(result: Array, reference: Array, head: Array) -> int:
    """Spots in uniform tissue that stand out by 10% where the reference's do not reach 5%.

    A spot's contrast is the image smoothed by 1 mm less the image smoothed by 4 mm. A 4 mm lesion
    of 30% that kept six tenths of its contrast would just count.
    """
    surroundings = ndimage.gaussian_filter(reference, 4)
    real = ndimage.gaussian_filter(reference, 1) - surroundings
    shown = ndimage.gaussian_filter(result, 1) - ndimage.gaussian_filter(result, 4)
    limit = _VISIBLE_CONTRAST * surroundings
    is_plain = (abs(real) < limit / 2) & (surroundings > reference[head].mean())
    return int(ndimage.label(erode(is_plain, 1) & erode(head, 5) & (abs(shown) > limit))[1])


def lesion_contrast_kept(result: Array, reference: Array, lesions: Array) -> float:
    """The lesions' mean less that of the tissue 2 to 3 mm around, as a share of the reference's."""
    around = dilate(lesions, 3) & ~dilate(lesions, 1)
    shown, real = (image[lesions].mean() - image[around].mean() for image in (result, reference))
    return float(shown / real)


def departure_and_sharpening(result: Volume, scan: Volume) -> tuple[float, float]:
    """For an axial scan with no reference, against its interpolation and inside the head.

    The root mean square difference after averaging over 3 x 3 x 10 mm, over the head's mean; and
    the ratio of the root mean square gradients across slices.
    """
    result = AxisOrder.to_ras(result.grid).of_volume(result)
    ours, plain = result.voxels, resample(scan, result.grid).voxels
    head = head_mask(plain)
    difference = ndimage.uniform_filter(
        ours - plain, np.rint((3, 3, 10) / result.spacing_mm).astype(int)
    )
    gradients = [_rms(np.gradient(voxels, axis=2)[head]) for voxels in (ours, plain)]
    return _rms(difference[head]) / float(plain[head].mean()), gradients[0] / gradients[1]


def removed_over_air_noise(removed: Volume, slab: Volume) -> float:
    """Deep in a 55 mT slab, whose raw air gives the noise independently of the product."""
    noise = _rms(slab.voxels[np.r_[:25, -25:0]]) / np.sqrt(2)
    return float(removed.voxels[erode(head_mask(slab.voxels), 10)].std() / noise)


def fitted_by_slice(image: Array, target: Array, head: Array) -> Array:
    """Each slice with the gain and offset that bring it nearest to the target's, in the head."""
    fitted = np.empty_like(image)
    for k in range(image.shape[2]):
        inside = head[..., k]
        line = np.polyfit(image[inside, k], target[inside, k], 1)
        fitted[..., k] = np.polyval(line, image[..., k])
    return fitted


def psnr_by_slice(image: Array, target: Array) -> float:
    """For scans whose slices were each scaled on their own."""
    head = head_mask(target)
    return psnr(fitted_by_slice(image, target, head), target, head)


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values), dtype=float)))
