"""Turning any scan into what the networks see: white noise, a fine grid, a mean of 1."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..models.inputs import NetworkInput
from ..resampling import apply_matrices, sinc_matrix, voxel_centres
from ..volume import Array
from .profile import ScanProfile

# The largest conditions that training covers; beyond them a network could do anything.
_LARGEST_CONDITIONS = (0.4, 0.4, 8.0, 8.0, 8.0)
_THINNEST_SLICE_VOXELS = 2.5


def prepare(voxels: Array, profile: ScanProfile, shape: tuple[int, ...]) -> NetworkInput:
    """Undoes the scanner's filter and zero filling, and sinc-interpolates to `shape`."""
    matrices = [
        None if old == new and band.is_whole(old)
        else sinc_matrix(old, new, 1 / band.usable_gains[:new])
        for old, new, band in zip(voxels.shape, shape, profile.bands, strict=True)
    ]  # fmt: skip
    image = apply_matrices(voxels / np.float32(profile.brightness), matrices)
    voxel_sizes = [max(n / band.usable, 1) for n, band in zip(shape, profile.bands, strict=True)]
    noise = np.array([profile.white_noise, profile.noise]) / profile.brightness
    angle = 2 * np.pi * voxel_centres(voxels.shape[2], shape[2])
    has_slices = (
        profile.bands[2].usable == voxels.shape[2] and voxel_sizes[2] >= _THINNEST_SLICE_VOXELS
    )
    conditions = np.minimum([*noise, *voxel_sizes], _LARGEST_CONDITIONS).astype(np.float32)
    return replace(
        NetworkInput.of_clean(image),
        noise=conditions[:1],
        voxel_size=conditions[2:],
        slice_phase=np.array([np.cos(angle), np.sin(angle)], np.float32) * has_slices,
    )
