"""What each voxel of each scan counts for, by its noise and by how near it lies to an edge."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ...registration import blurred, depth_mm, positions_ras
from ...resampling import average_resize
from ...volume import Array, Grid, Volume
from .views import Lattice, View, masked_voxels

# A scan fades out over this distance where others carry on, so that it leaves no seam.
_TAPER_MM = 8.0
# Noise is judged between these further blurs: finer detail aliases, and coarser is shading.
_NOISE_BAND_BLURS = (1.7, 3.5)
# Scans differ by up to this many times their noise's variance, through aliasing and bias.
_DOUBT = 1.5
_LEAST_VARIANCE = 1e-8


def precisions(views: Sequence[View], lattice: Lattice) -> Array:
    """Each scan's precision per cubic millimetre, over the first's.

    A denoised scan looks clean, but its coarse noise is all still there, and shows in how it
    differs from the others. So a scan is only as precise as its best agreement proves.
    """
    claimed = np.maximum([view.noise_variance for view in views], _LEAST_VARIANCE)
    proven = np.full(len(views), np.inf)
    for one, other in combinations(range(len(views)), 2):
        both = _joint_noise_variance(views[one], views[other], lattice)
        beyond_partner = both - _DOUBT * claimed[[other, one]]
        proven[[one, other]] = np.minimum(proven[[one, other]], beyond_partner)
    variances = np.clip(proven, claimed, claimed.max())
    return np.asarray(variances[0] / variances)


def taper(scan: Grid, first: Grid) -> Array:
    """Falls to 0 at those faces of the scan's field of view that lie within the first's."""
    places = positions_ras(scan.respaced(np.maximum(scan.spacing_mm, _TAPER_MM / 3)))
    fading = depth_mm(scan, places) / depth_mm(first, places).clip(1e-3, _TAPER_MM)
    return average_resize(np.minimum(fading, 1), scan.shape)


def unmasked(scan: Volume, others: Sequence[View], lattice: Lattice) -> Array | float:
    """0 where the scan was masked or padded, unless every other was too: then zero is the truth."""
    masked = masked_voxels(scan)
    if not masked.any():
        return 1.0
    nearby = blurred(scan.with_voxels(masked), _TAPER_MM / 3, scan.grid).voxels
    is_covered = lattice.on_scan(np.max([view.reach for view in others], axis=0), scan.grid) > 0.9
    return np.asarray(1 - np.maximum(masked, 2 * nearby).clip(0, 1) * is_covered)


def _joint_noise_variance(one: View, other: View, lattice: Lattice) -> float:
    """The sum of the two views' `noise_variance`, judged by their difference."""
    shared = lattice.shared(one, other)
    brain = lattice.brain_within(shared)
    if not brain.any():
        return np.inf
    difference, anatomy = (
        np.subtract(*(lattice.local_mean(image, shared, n)[brain] for n in _NOISE_BAND_BLURS))
        for image in (one.image - other.image, one.image + other.image)
    )
    # Noise lifts what is dark in a magnitude image, so the noisier scan has less contrast.
    difference -= anatomy * (anatomy @ difference) / max(anatomy @ anatomy, _LEAST_VARIANCE)
    narrow, wide = 1 + np.square(_NOISE_BAND_BLURS)
    share_in_band = narrow**-1.5 + wide**-1.5 - 2 * ((narrow + wide) / 2) ** -1.5
    deviation = 1.4826 * np.median(abs(difference))
    return float(deviation**2 / share_in_band)
