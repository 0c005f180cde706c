"""Voxels and where they lie in the patient."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import LowFieldError

Array = NDArray[Any]
Triple = tuple[float, float, float]

# Headers store geometry in single precision, so grids this close are the same grid.
_SAME_PLACE_MM = 1e-3
# Scanners round DICOM positions, some to a tenth of a millimetre, and readers differ by that.
_SAME_BOX_MM = 0.25
# Its own inverse, so it converts either way.
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
# In the metadata of a scan read from DICOM: its corners for as long as nothing has moved it.
UNMOVED_CORNERS = "unmoved_corners_ras"


@dataclass(frozen=True, eq=False)
class Grid:
    """A box of voxels. `ijk_to_ras` takes a voxel's index to its centre, in millimetres."""

    shape: tuple[int, ...]
    ijk_to_ras: Array

    @property
    def spacing_mm(self) -> Array:
        return np.asarray(np.linalg.norm(self.ijk_to_ras[:3, :3], axis=0))

    @property
    def extent_mm(self) -> Array:
        return np.asarray(self.spacing_mm * self.shape)

    @property
    def corners_ras(self) -> Array:
        """The eight outer corners of the field of view."""
        corners = np.array(list(product(*((-0.5, size - 0.5) for size in self.shape))))
        return np.asarray(corners @ self.ijk_to_ras[:3, :3].T + self.ijk_to_ras[:3, 3])

    def fills(self, corners_ras: Any) -> bool:
        """Whether this is that field of view, at any resolution and in any axis order."""
        offsets_mm = self.corners_ras - np.reshape(corners_ras, (-1, 1, 3))
        return bool((np.linalg.norm(offsets_mm, axis=2) <= _SAME_BOX_MM).any(axis=0).all())

    def matches(self, other: Grid) -> bool:
        return self.shape == other.shape and np.allclose(
            self.ijk_to_ras, other.ijk_to_ras, rtol=0, atol=_SAME_PLACE_MM / 10
        )

    def resized(self, shape: Sequence[int]) -> Grid:
        """The same field of view, outer voxel edges aligned, divided into `shape` voxels."""
        step = np.divide(self.shape, shape)
        new_to_old = np.diag([*step, 1.0])
        new_to_old[:3, 3] = (step - 1) / 2
        return Grid(tuple(int(size) for size in shape), self.ijk_to_ras @ new_to_old)

    def respaced(self, spacing_mm: Sequence[float] | Array) -> Grid:
        """The same field of view at the nearest spacing that divides it evenly."""
        # Rounding twice keeps a tie from depending on the header's last digits.
        counts = np.rint(np.round(self.extent_mm / np.asarray(spacing_mm), 3))
        return self.resized([max(1, int(count)) for count in counts])

    def cropped(self, box: Sequence[slice]) -> Grid:
        bounds = [part.indices(size)[:2] for part, size in zip(box, self.shape, strict=True)]
        shift = np.eye(4)
        shift[:3, 3] = [start for start, _ in bounds]
        return Grid(tuple(stop - start for start, stop in bounds), self.ijk_to_ras @ shift)


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3D image: float32 `voxels` indexed [i, j, k], their place, and notes on their origin."""

    voxels: Array
    ijk_to_ras: Array
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        voxels = as_real(self.voxels)
        ijk_to_ras = np.array(self.ijk_to_ras, dtype=np.float64)
        if voxels.ndim != 3 or voxels.size == 0:
            raise LowFieldError(f"A volume has three axes, but this one has shape {voxels.shape}.")
        if (
            ijk_to_ras.shape != (4, 4)
            or not np.isfinite(ijk_to_ras).all()
            or np.linalg.matrix_rank(ijk_to_ras[:3, :3]) < 3
        ):
            raise LowFieldError("The volume's geometry is not an invertible 4 x 4 matrix.")
        object.__setattr__(self, "voxels", voxels)
        object.__setattr__(self, "ijk_to_ras", ijk_to_ras)

    @property
    def grid(self) -> Grid:
        return Grid(self.voxels.shape, self.ijk_to_ras)

    @property
    def spacing_mm(self) -> Array:
        return self.grid.spacing_mm

    def with_voxels(self, voxels: Array) -> Volume:
        return Volume(voxels, self.ijk_to_ras, self.metadata)

    def regridded(self, voxels: Array, grid: Grid) -> Volume:
        """The same anatomy in the same place, as `voxels` on another grid.

        A volume that gets a new field of view in any other way counts as moved, and DICOM export
        then gives it a frame of reference of its own.
        """
        metadata = dict(self.metadata)
        if UNMOVED_CORNERS in metadata:
            is_unmoved = self.grid.fills(metadata[UNMOVED_CORNERS])
            metadata[UNMOVED_CORNERS] = grid.corners_ras.tolist() if is_unmoved else []
        return Volume(voxels, grid.ijk_to_ras, metadata)

    def cropped(self, box: Sequence[slice]) -> Volume:
        return self.regridded(self.voxels[tuple(box)], self.grid.cropped(box))

    def to_nibabel(self) -> Any:
        """A `Nifti1Image`, which lies on nibabel's own reading of the file that this came from."""
        import nibabel

        _, to_sform = self.metadata.get("nifti_forms", {}).get("sform", (0, np.eye(4)))
        image = nibabel.Nifti1Image(self.voxels.copy(order="F"), to_sform @ self.ijk_to_ras)
        image.header.set_xyzt_units("mm")
        return image

    def to_simpleitk(self) -> Any:
        import SimpleITK as sitk

        ijk_to_lps = LPS_TO_RAS @ self.ijk_to_ras
        image = sitk.GetImageFromArray(self.voxels.T)
        image.SetSpacing(self.spacing_mm)
        image.SetDirection((ijk_to_lps[:3, :3] / self.spacing_mm).ravel())
        image.SetOrigin(ijk_to_lps[:3, 3])
        return image

    def to_metatensor(self) -> Any:
        """A MONAI `MetaTensor` with its one channel first."""
        from monai.data import MetaTensor

        return MetaTensor(self.voxels[None].copy(), affine=self.ijk_to_ras.copy())


@dataclass(frozen=True)
class AxisOrder:
    """A lossless rearrangement: new axis `n` is old axis `axes[n]`, reversed if `flips[n]`."""

    axes: tuple[int, ...]
    flips: tuple[bool, ...]

    @classmethod
    def between(cls, source: Grid, ijk_to_ras: Array) -> AxisOrder:
        """The order that makes the axes of `source` point most nearly as those of `ijk_to_ras`."""
        wanted = ijk_to_ras[:3, :3] / np.linalg.norm(ijk_to_ras[:3, :3], axis=0)
        cosines = wanted.T @ (source.ijk_to_ras[:3, :3] / source.spacing_mm)
        axes = max(permutations(range(3)), key=lambda order: abs(cosines[range(3), order]).sum())
        return cls(axes, tuple(bool(cosines[new, old] < 0) for new, old in enumerate(axes)))

    @classmethod
    def to_ras(cls, source: Grid) -> AxisOrder:
        return cls.between(source, np.eye(4))

    def inverse(self) -> AxisOrder:
        axes = tuple(self.axes.index(axis) for axis in range(3))
        return AxisOrder(axes, tuple(self.flips[axis] for axis in axes))

    def of_voxels(self, voxels: Array) -> Array:
        reversed_axes = tuple(axis for axis, flip in enumerate(self.flips) if flip)
        return np.flip(voxels.transpose(self.axes), reversed_axes)

    def of_grid(self, grid: Grid) -> Grid:
        new_to_old = np.zeros((4, 4))
        new_to_old[3, 3] = 1
        for new, (old, flip) in enumerate(zip(self.axes, self.flips, strict=True)):
            new_to_old[old, new] = -1 if flip else 1
            new_to_old[old, 3] = grid.shape[old] - 1 if flip else 0
        return Grid(tuple(grid.shape[axis] for axis in self.axes), grid.ijk_to_ras @ new_to_old)

    def of_volume(self, volume: Volume) -> Volume:
        grid = self.of_grid(volume.grid)
        return Volume(self.of_voxels(volume.voxels), grid.ijk_to_ras, volume.metadata)


def contiguous(voxels: Array) -> Array:
    """In C order. Plane by plane, a transposition stays in the cache and takes a third as long."""
    fastest = np.argmin(np.abs(voxels.strides))
    if voxels.ndim != 3 or fastest == 2 or voxels.flags.c_contiguous:
        return np.ascontiguousarray(voxels)
    copy = np.empty(voxels.shape, voxels.dtype)
    targets, planes = (np.moveaxis(each, 1 - fastest, 0) for each in (copy, voxels))
    for target, plane in zip(targets, planes, strict=True):
        target[:] = plane
    return copy


def as_real(voxels: Any) -> Array:
    """Single precision, and the magnitude of complex values."""
    return np.asarray(np.abs(voxels) if np.iscomplexobj(voxels) else voxels, dtype=np.float32)
