"""Pictures of volumes: a row for each plane and a column for each image."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..batch.slices import faceless_slices
from ..errors import LowFieldError
from ..io.atomic import AnyPath, atomic_file
from ..resampling import average_resize
from ..volume import Array, AxisOrder, Volume

# The RAS axis that each plane cuts, and the sides at a picture's left and right.
_PLANES = {"Axial": (2, "RL"), "Coronal": (1, "RL"), "Sagittal": (0, "AP")}
_FORMATS = ("png", "jpg", "jpeg", "pdf", "svg")
_PANEL_INCHES = 2.4
_NOT_COVERED = "0.55"


@dataclass(frozen=True, eq=False)
class Column:
    title: str
    planes: Sequence[Array]
    is_difference: bool


@dataclass(frozen=True, eq=False)
class Sheet:
    """The slices for a figure, which take far less memory than their volumes."""

    columns: Sequence[Column]
    extent_mm: Array
    white: float

    @classmethod
    def of(
        cls,
        images: Mapping[str, Volume],
        differences: Mapping[str, Volume],
        covered: Array | None = None,
    ) -> Sheet:
        """The last image is the reference, and `covered` lies on its grid.

        All volumes cover the same field of view. The face is blanked.
        """
        reference = list(images.values())[-1]
        order = AxisOrder.to_ras(reference.grid)
        upright = order.of_volume(reference)
        indices, face = faceless_slices(upright)
        inside = np.ones(face.shape, bool) if covered is None else order.of_voxels(covered)
        fractions = (np.array(_within(inside, indices)) + 0.5) / face.shape
        faces, coverings = _planes(face, fractions), _planes(inside, fractions)

        def column(title: str, volume: Volume, is_difference: bool) -> Column:
            voxels = AxisOrder.between(volume.grid, upright.ijk_to_ras).of_voxels(volume.voxels)
            planes = _planes(voxels, fractions)
            for plane, is_face, is_covered in zip(planes, faces, coverings, strict=True):
                plane[_resized(is_face, plane.shape)] = 0
                if is_difference:
                    plane[~is_covered] = np.nan
            return Column(title, planes, is_difference)

        columns = [column(*each, is_difference=False) for each in images.items()]
        columns += [column(*each, is_difference=True) for each in differences.items()]
        white = float(np.percentile(reference.voxels[::2, ::2, ::2], 99.5)) or 1.0
        return cls(columns, upright.grid.extent_mm, white)

    def figure(self) -> Figure:
        """Images share the reference's grey scale, and differences a symmetric diverging one."""
        sizes_mm = [np.delete(self.extent_mm, axis) for axis, _ in _PLANES.values()]
        heights = [height / width for width, height in sizes_mm]
        figure = Figure(
            figsize=(_PANEL_INCHES * len(self.columns) + 1, _PANEL_INCHES * sum(heights) + 0.8),
            layout="constrained",
        )
        panels = figure.subplots(3, len(self.columns), squeeze=False, height_ratios=heights)
        diverging = colormaps["RdBu_r"].with_extremes(bad=_NOT_COVERED)
        for column, stack in zip(self.columns, panels.T, strict=True):
            stack[0].set_title(column.title, fontsize=10, parse_math=False)
            for panel, plane, (width, height) in zip(stack, column.planes, sizes_mm, strict=True):
                panel.set(xticks=[], yticks=[])
                picture = panel.imshow(
                    plane,
                    cmap=diverging if column.is_difference else "gray",
                    clim=(-self.white / 4, self.white / 4)
                    if column.is_difference
                    else (0, self.white),
                    origin="lower",
                    extent=(0, width, 0, height),
                    interpolation="nearest",
                )
        colour = "black" if self.columns[0].is_difference else "yellow"
        for panel, (plane, (_, sides)) in zip(panels[:, 0], _PLANES.items(), strict=True):
            panel.set_ylabel(plane)
            for x, side in zip((0.04, 0.96), sides, strict=True):
                panel.text(
                    x, 0.97, side, color=colour, ha="center", va="top", transform=panel.transAxes
                )
        if self.columns[-1].is_difference:
            figure.colorbar(picture, ax=panels[:, -1], shrink=0.6, aspect=30)
            if any(np.isnan(plane).any() for plane in self.columns[-1].planes):
                key = Patch(color=_NOT_COVERED, label="Not covered, so not scored")
                figure.legend(handles=[key], loc="outside lower right", frameon=False)
        return figure


def plane_figure(
    images: Mapping[str, Volume],
    differences: Mapping[str, Volume] | None = None,
    covered: Array | None = None,
) -> Figure:
    return Sheet.of(images, differences or {}, covered).figure()


def _within(covered: Array, indices: Sequence[int]) -> list[int]:
    """The nearest slices that pass well through what is covered, which may be a thin slab."""
    nearest = []
    for axis, index in enumerate(indices):
        areas = np.count_nonzero(covered, axis=tuple({0, 1, 2} - {axis}))
        wide = np.flatnonzero(areas >= 0.75 * areas.max())
        nearest.append(wide[np.argmin(abs(wide - index))])
    return nearest


def _planes(upright: Array, fractions: Array) -> list[Array]:
    places = (fractions * upright.shape).astype(int)
    cuts = (np.moveaxis(upright, axis, 0)[places[axis]] for axis, _ in _PLANES.values())
    return [cut[::-1].T.copy() for cut in cuts]


def _resized(mask: Array, shape: Sequence[int]) -> Array:
    return np.asarray(average_resize(mask[..., None], (*shape, 1))[..., 0] > 0)


def figure_format(path: AnyPath) -> str:
    extension = Path(path).suffix.lower().removeprefix(".")
    if extension not in _FORMATS:
        raise LowFieldError(f"Cannot write a figure as {path}. End it in .{', .'.join(_FORMATS)}.")
    return extension


def save_figure(figure: Figure, path: AnyPath, *, overwrite: bool = False) -> None:
    with atomic_file(path, overwrite=overwrite) as partial:
        figure.savefig(partial, format=figure_format(path), dpi=110)
