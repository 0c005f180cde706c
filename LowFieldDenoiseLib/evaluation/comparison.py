"""Scoring images against a reference, in patient space."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..errors import LowFieldError
from ..head import head_mask
from ..io.atomic import AnyPath
from ..resampling import coverage, resample
from ..volume import Array, AxisOrder, Grid, Volume
from .metrics import psnr, ssim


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

    def save_figure(self, path: AnyPath, *, overwrite: bool = False) -> None:
        from .figures import plane_figure, save_figure

        images = {f"Image\n{self.summary}": self.image, "Reference": self.reference}
        figure = plane_figure(images, {"Image - reference": self.difference})
        save_figure(figure, path, overwrite=overwrite)


def compare(
    image: Volume, reference: Volume, *, align: bool = False, mask: Volume | None = None
) -> Comparison:
    """PSNR and SSIM over the part of the reference's head, or of `mask`, that the image covers.

    `align` first moves the image rigidly onto the reference and matches its brightness.
    """
    return compare_all([image], reference, align=align, mask=mask)[0]


def compare_all(
    images: Sequence[Volume], reference: Volume, *, align: bool = False, mask: Volume | None = None
) -> list[Comparison]:
    """Scores versions of one scan in one region: the part that all of them cover.

    `align` finds the first image's movement and gives it to all, since two registrations differ
    by more than two methods do. Brightness is matched for each, as tools have their own units.
    """
    if not images:
        raise LowFieldError("There is no image to compare with the reference.")
    if align:
        images = _aligned_together(images, reference)
    # Files keep the first index fastest, and NumPy is several times slower against that grain.
    slowest_first = np.argsort(-np.abs(reference.voxels.strides), kind="stable")
    order = AxisOrder(tuple(slowest_first.tolist()), (False, False, False))
    back = order.inverse()
    truth = order.of_volume(reference)
    region = head_mask(truth.voxels) if mask is None else _masked_region(mask, truth.grid)
    covered = np.ones_like(region)
    for image in images:
        if not image.grid.matches(reference.grid):
            covered &= coverage(image.grid, truth.grid)
    scored = region & covered
    if not scored.any():
        raise LowFieldError(
            f"No part of the {'reference' if mask is None else 'mask'} is covered by "
            f"{'the image' if len(images) == 1 else 'all the images'}. Try aligning them (--align)."
        )

    def score(image: Volume) -> Comparison:
        voxels = np.ascontiguousarray(resample(image, truth.grid).voxels)
        if align:
            from .alignment import intensity_matched

            voxels = intensity_matched(voxels, truth.voxels, scored) * covered
        return Comparison(
            psnr=psnr(voxels, truth.voxels, scored),
            ssim=ssim(voxels, truth.voxels, scored, covered),
            coverage=np.count_nonzero(scored) / np.count_nonzero(region),
            image=Volume(back.of_voxels(voxels), reference.ijk_to_ras, image.metadata),
            reference=reference,
            covered=back.of_voxels(covered),
        )

    return [score(image) for image in images]


def _aligned_together(images: Sequence[Volume], reference: Volume) -> list[Volume]:
    from ..registration import rigidly_aligned

    first = images[0]
    movement = rigidly_aligned(first, reference).ijk_to_ras @ np.linalg.inv(first.ijk_to_ras)
    return [replace(image, ijk_to_ras=movement @ image.ijk_to_ras) for image in images]


def _masked_region(mask: Volume, grid: Grid) -> Array:
    region = resample(mask.with_voxels(mask.voxels > 0), grid).voxels > 0.5
    if not region.any():
        raise LowFieldError("The mask marks no part of the reference. Give one drawn on it.")
    return np.ascontiguousarray(region)
