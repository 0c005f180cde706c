"""Scoring images against a reference, in patient space."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .. import io
from ..errors import LowFieldError
from ..head import head_mask
from ..io.atomic import AnyPath
from ..registration import rigidly_aligned
from ..resampling import coverage, resample
from ..volume import Array, Volume, contiguous
from .metrics import memory_order, psnr, ssim
from .mismatch import find_mismatch

if TYPE_CHECKING:
    from .figures import Sheet


@dataclass(frozen=True, eq=False)
class Comparison:
    """`image` and `covered`, which is true where every image reaches, are on the reference's grid.

    `coverage` is the share of the head, or of the mask, that is covered and so was scored.
    """

    psnr: float
    ssim: float
    coverage: float
    image: Volume
    reference: Volume
    covered: Array

    @property
    def summary(self) -> str:
        return f"PSNR {self.psnr:.2f} dB, SSIM {self.ssim:.3f}"

    @cached_property
    def difference(self) -> Volume:
        """The image minus the reference, and zero where it is not covered."""
        metadata = {**self.reference.metadata, "processing": "LowFieldDenoise difference"}
        voxels = np.where(self.covered, self.image.voxels - self.reference.voxels, 0)
        return Volume(voxels, self.reference.ijk_to_ras, metadata)

    @cached_property
    def mismatch(self) -> str | None:
        """A sentence if the scores measure a difference of place, contrast or units."""
        return find_mismatch(self.image, self.reference)

    def save_figure(self, path: AnyPath, *, overwrite: bool = False) -> None:
        save_comparisons({"Image": self}, path, overwrite=overwrite)


def compare(
    image: io.Image, reference: io.Image, *, align: bool = False, mask: io.Image | None = None
) -> Comparison:
    """PSNR and SSIM over the part of the reference's head, or of `mask`, that the image covers.

    `align` first moves the image rigidly onto the reference and matches its brightness.
    """
    return compare_all([image], reference, align=align, mask=mask)[0]


def compare_all(
    images: Sequence[io.Image],
    reference: io.Image,
    *,
    align: bool = False,
    mask: io.Image | None = None,
) -> list[Comparison]:
    """Scores versions of one scan in one region: the part that all of them cover.

    `align` finds the first image's movement and gives it to all, since two registrations differ
    by more than two methods do. Brightness is matched for each, as tools have their own units.
    """
    if not images:
        raise LowFieldError("There is no image to compare with the reference.")
    reference = _finite(reference)
    order = memory_order(reference.voxels)
    back = order.inverse()
    truth = order.of_volume(reference)
    with ThreadPoolExecutor(1) as pool:
        finding_region = pool.submit(_region, truth, None if mask is None else io.as_volume(mask))
        volumes = [_finite(image) for image in images]
        if align:
            volumes = _aligned_together(volumes, reference)
    region = finding_region.result()
    covered = np.ones_like(region)
    for image in volumes:
        if not image.grid.matches(reference.grid):
            covered &= coverage(image.grid, truth.grid)
    scored = region & covered
    if not scored.any():
        raise LowFieldError(
            f"No part of the {'reference' if mask is None else 'mask'} is covered by "
            f"{'the image' if len(images) == 1 else 'all the images'}. Try aligning them (--align)."
        )

    def score(image: Volume) -> Comparison:
        voxels = contiguous(resample(image, truth.grid).voxels)
        if align:
            voxels = _intensity_matched(voxels, truth.voxels, scored) * covered
        return Comparison(
            psnr=psnr(voxels, truth.voxels, scored),
            ssim=ssim(voxels, truth.voxels, scored, covered),
            coverage=np.count_nonzero(scored) / np.count_nonzero(region),
            image=Volume(back.of_voxels(voxels), reference.ijk_to_ras, image.metadata),
            reference=reference,
            covered=back.of_voxels(covered),
        )

    return [score(image) for image in volumes]


def sheet_of(comparisons: Mapping[str, Comparison], acquired: Volume | None = None) -> Sheet:
    """Each image and its difference from the reference, and the last two's from each other."""
    from .figures import Sheet

    *_, (name, last) = comparisons.items()
    images = {"Low field, as acquired": acquired} if acquired else {}
    images |= {f"{name}\n{each.summary}": each.image for name, each in comparisons.items()}
    differences = {f"{name}\n- reference": each.difference for name, each in comparisons.items()}
    for other, each in list(comparisons.items())[-2:-1]:
        between = last.image.with_voxels(last.image.voxels - each.image.voxels)
        differences[f"{name}\n- {other}"] = between
    return Sheet.of({**images, "Reference": last.reference}, differences, last.covered)


def save_comparisons(
    comparisons: Mapping[str, Comparison], path: AnyPath, *, overwrite: bool = False
) -> None:
    from .figures import save_figure

    save_figure(sheet_of(comparisons).figure(), path, overwrite=overwrite)


def distinct(names: Sequence[str]) -> list[str]:
    """Methods that would share a name are numbered by their place."""
    return [f"{name} ({n + 1})" if name in names[:n] else name for n, name in enumerate(names)]


def _finite(image: io.Image) -> Volume:
    volume = io.as_volume(image)
    if not np.isfinite(volume.voxels).all():
        raise LowFieldError(
            "An image holds NaN or infinite values, which have no score. Fill them."
        )
    return volume


def _aligned_together(images: Sequence[Volume], reference: Volume) -> list[Volume]:
    first = images[0]
    movement = rigidly_aligned(first, reference).ijk_to_ras @ np.linalg.inv(first.ijk_to_ras)
    return [replace(image, ijk_to_ras=movement @ image.ijk_to_ras) for image in images]


def _intensity_matched(image: Array, reference: Array, scored: Array) -> Array:
    """With the gain and offset that give the scored region the reference's mean and spread."""
    values, wanted = image[scored], reference[scored]
    spread = values.std()
    return np.asarray((image - values.mean()) * (spread and wanted.std() / spread) + wanted.mean())


def _region(reference: Volume, mask: Volume | None) -> Array:
    if mask is None:
        return head_mask(reference.voxels)
    region = resample(mask.with_voxels(mask.voxels > 0), reference.grid).voxels > 0.5
    if not region.any():
        raise LowFieldError("The mask marks no part of the reference. Give one drawn on it.")
    return contiguous(region)
