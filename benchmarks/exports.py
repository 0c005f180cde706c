"""Thick-slice scans as scanners and studies export them, by means that training never uses."""

from __future__ import annotations

import numpy as np
import SimpleITK as sitk
from skimage.restoration import denoise_nl_means

from LowFieldDenoiseLib.io import as_volume
from LowFieldDenoiseLib.volume import AxisOrder, Volume


def denoised(scan: Volume) -> Volume:
    """Each slice by non-local means, which is none of the simulator's filters."""
    across, sigma = int(np.argmax(scan.spacing_mm)), scan.metadata["noise_sigma"]
    slices = [
        denoise_nl_means(each, patch_size=3, patch_distance=4, h=0.8 * sigma, sigma=sigma)
        for each in np.moveaxis(scan.voxels, across, 0)
    ]
    return scan.with_voxels(np.stack(slices, across))


def resampled(scan: Volume) -> Volume:
    """Linearly, onto a 1 mm grid that is tilted by 4 degrees, and zero beyond the scan."""
    grid = AxisOrder.to_ras(scan.grid).of_grid(scan.grid).respaced([1, 1, 1])
    tilted = Volume(np.zeros(grid.shape), grid.ijk_to_ras).to_simpleitk()
    middle = tilted.TransformContinuousIndexToPhysicalPoint(np.divide(grid.shape, 2).tolist())
    tilt = sitk.Euler3DTransform(middle, *np.radians([3, 2, 1.7]))
    turn = np.reshape(tilt.GetMatrix(), (3, 3))
    tilted.SetDirection((turn @ np.reshape(tilted.GetDirection(), (3, 3))).ravel())
    tilted.SetOrigin(tilt.TransformPoint(tilted.GetOrigin()))
    return as_volume(sitk.Resample(scan.to_simpleitk(), tilted, interpolator=sitk.sitkLinear))


def both(scan: Volume) -> Volume:
    return resampled(denoised(scan))


EXPORTS = {export.__name__: export for export in (denoised, resampled, both)}
