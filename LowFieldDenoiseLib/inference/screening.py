"""Recognising images that are not magnitude MRI of a head, or that a model never met."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..errors import LowFieldError
from ..models.description import Model
from ..resampling import average_resize
from ..volume import Array, Volume
from .noise import measure
from .preparation import Prepared

_SAMPLED_VOXELS = 150_000
# Averaged over cells of this size, noise and ringing are gone and anatomy is not.
_CELL_MM = 10
# A head's cells differ by more than this share of the noise, or of half their mean.
_LEAST_CONTRAST = 0.65
# How far a scan may lie beyond a model's trained ranges before that is worth saying.
_LEEWAY = 1.25


class NotMriError(LowFieldError):
    pass


def check_is_mri(volume: Volume) -> None:
    darkest, brightest = volume.voxels.min(), volume.voxels.max()
    if not np.isfinite([darkest, brightest]).all():
        raise LowFieldError(
            "Some voxels of this volume are not finite numbers. Mend them with io.mended, as "
            "reading a file does."
        )
    if darkest == brightest:
        raise NotMriError(
            "Every voxel of this image has the same value, so there is nothing in it."
        )
    voxels = _every_few_rows(volume.voxels)
    if _is_label_map(voxels):
        raise NotMriError(
            "This looks like a label map or mask: it is made of flat regions with no noise. "
            "Give the MRI scan that it was drawn on."
        )
    if volume.metadata.get("modality") == "CT" or _is_in_hounsfield_units(voxels):
        raise NotMriError(
            "This looks like a CT scan: its air lies near -1000. LowFieldDenoise is for MRI only."
        )
    cells = volume.grid.respaced(
        np.clip(
            volume.grid.extent_mm / 3, volume.spacing_mm, np.maximum(volume.spacing_mm, _CELL_MM)
        )
    )
    means = average_resize(volume.voxels, cells.shape)
    darkest, brightest = np.percentile(means, [1, 99.5])
    if darkest < -0.1 * brightest:
        raise NotMriError(
            "This image is signed: it is well below zero in places, like a phase-sensitive, phase, "
            "difference or standardised image. Give the scanner's magnitude image."
        )
    filled = means[means != 0]
    contrast = filled.std() / _LEAST_CONTRAST
    if contrast < filled.mean() / 2 and contrast < measure(volume).noise:
        raise NotMriError("No head was found: this image holds only noise.")


def beyond_training(prepared: Prepared, model: Model) -> Iterator[str]:
    """A sentence for each way in which a scan lies outside what the model was trained for."""
    trained = model.description.trained_ranges
    *in_plane, across = np.sort(np.maximum(prepared.voxel_mm, 1))
    outside = f"is outside what {model.name} was trained for"
    if not all(
        low / _LEEWAY <= size <= high * _LEEWAY
        for size, (low, high) in ((in_plane[1], trained.in_plane_mm), (across, trained.slice_mm))
    ):
        sizes = " x ".join(f"{size:.1f}" for size in np.sort(prepared.voxel_mm))
        yield (
            f"A voxel of {sizes} mm {outside}: up to {trained.in_plane_mm[1]:g} mm in plane and "
            f"{trained.slice_mm[1]:g} mm across. Read the result beside the scan."
        )
    if prepared.levels.snr * _LEEWAY < trained.lowest_snr:
        yield (
            f"An SNR of {prepared.levels.snr:.1f} {outside}: {trained.lowest_snr:g} and above. "
            "Read the result beside the scan."
        )


def _every_few_rows(voxels: Array) -> Array:
    """Thins the two shorter axes and puts the longest last, so that neighbours stay adjacent."""
    step = max(1, int(np.sqrt(voxels.size / _SAMPLED_VOXELS)))
    rows = np.moveaxis(voxels, int(np.argmax(voxels.shape)), -1)
    thinned = rows[::step, ::step]
    return thinned if thinned.min() < thinned.max() else rows


def _is_label_map(voxels: Array) -> bool:
    """Whole numbers, where most neighbours outside the background are equal."""
    values, counts = np.unique(voxels, return_counts=True)
    if (values != np.rint(values)).any():
        return False
    background = values[np.argmax(counts)]
    ahead, behind = voxels[..., 1:], voxels[..., :-1]
    filled = (ahead != background) & (behind != background)
    return len(values) <= 2 or 0.6 * filled.sum() < (filled & (ahead == behind)).sum()


def _is_in_hounsfield_units(voxels: Array) -> bool:
    return bool(np.mean(voxels < -850) > 0.03 and np.mean(abs(voxels) < 150) > 0.03)
