"""Telling when a reference cannot be scored against as it stands."""

from __future__ import annotations

import numpy as np

from ..head import head_mask
from ..resampling import average_resize, resample
from ..volume import Volume
from .metrics import memory_order

# Averaging over this much leaves little of the noise and blur that scores are meant to measure.
_COARSE_MM = 5
# Rician bias at an SNR of 2 is 20%, and no denoiser changes the head's mean by more.
_MOST_GAIN = 1.3
# Scans in place reach 0.9 and more. A shift of 5 mm or another contrast falls below this.
_LEAST_CORRELATION = 0.8


def find_mismatch(image: Volume, reference: Volume) -> str | None:
    """A sentence if the two plainly differ in place, contrast or units."""
    theirs = _coarse(reference)
    # Zeros were stripped away or never scanned, so they say nothing of place or units.
    ours, filled = (
        resample(_coarse(each), theirs.grid).voxels
        for each in (image, image.with_voxels(image.voxels != 0))
    )
    shared = head_mask(theirs.voxels) & (filled > 0.9)
    if np.count_nonzero(shared) < 2:
        return "The image and the reference hardly overlap."
    values, wanted = ours[shared], theirs.voxels[shared]
    with np.errstate(all="ignore"):
        correlation, gain = np.corrcoef(values, wanted)[0, 1], values.mean() / wanted.mean()
    if not correlation >= _LEAST_CORRELATION:
        return "The image and the reference differ in position or contrast."
    if not 1 / _MOST_GAIN <= gain <= _MOST_GAIN:
        return f"The image is {float(f'{gain:.2g}'):g} times as bright as the reference."
    return None


def _coarse(volume: Volume) -> Volume:
    volume = memory_order(volume.voxels).of_volume(volume)
    grid = volume.grid.respaced(np.maximum(volume.spacing_mm, _COARSE_MM))
    return Volume(average_resize(volume.voxels, grid.shape), grid.ijk_to_ras)
