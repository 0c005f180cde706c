"""Pictures of volumes: a row for each plane and a column for each image."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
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
_NOT_COVERED, _FACE = "0.6", "#4a6150"
_SIDE_STYLE: dict[str, Any] = {
    "color": "yellow",
    "ha": "center",
    "va": "center",
    "bbox": {"color": "black", "pad": 1},
}


@dataclass(frozen=True, eq=False)
class Column:
    title: str
    planes: Sequence[Array]
    is_difference: bool


@dataclass(frozen=True, eq=False)
class Sheet:
    """The slices for a figure, which take far less memory than their volumes."""

    columns: Sequence[Column]
    faces: Sequence[Array]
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
                # Not just painted over, since a PDF keeps what lies beneath.
                plane[_resized(is_face, plane.shape)] = 0
                if is_difference:
                    plane[~is_covered] = np.nan
            return Column(title, planes, is_difference)

        columns = [column(*each, is_difference=False) for each in images.items()]
        columns += [column(*each, is_difference=True) for each in differences.items()]
        white = float(np.percentile(reference.voxels[::2, ::2, ::2], 99.5)) or 1.0
        return cls(columns, faces, upright.grid.extent_mm, white)

    def figure(self) -> Figure:
        """Images share the reference's grey scale, and differences a symmetric diverging one."""
        sizes_mm = [np.delete(self.extent_mm, axis) for axis, _ in _PLANES.values()]
        heights = [height / width for width, height in sizes_mm]
        figure = Figure(
            figsize=(_PANEL_INCHES * len(self.columns) + 1.4, _PANEL_INCHES * sum(heights) + 1),
            layout="compressed",
        )
        panels = figure.subplots(3, len(self.columns), squeeze=False, height_ratios=heights)
        for column, stack in zip(self.columns, panels.T, strict=True):
            stack[0].set_title(column.title, fontsize=10, parse_math=False)
            for row, panel in enumerate(stack):
                picture = self._show(panel, column, row, sizes_mm[row])
        for panel, (plane, (_, sides)) in zip(panels[:, 0], _PLANES.items(), strict=True):
            panel.set_ylabel(plane, rotation=0, ha="right", va="center")
            for x, side in zip((0.04, 0.96), sides, strict=True):
                panel.text(x, 0.5, side, transform=panel.transAxes, **_SIDE_STYLE)
        keys = [Patch(color=_FACE, label="Face, hidden")] * any(map(np.any, self.faces))
        if self.columns[-1].is_difference:
            figure.colorbar(picture, ax=panels, shrink=0.6, aspect=30, pad=0.02)
            if any(np.isnan(plane).any() for plane in self.columns[-1].planes):
                keys.append(Patch(color=_NOT_COVERED, label="Not covered, so not scored"))
        if keys:
            figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False)
        return figure

    def _show(self, panel: Axes, column: Column, row: int, size_mm: Array) -> AxesImage:
        panel.set(xticks=[], yticks=[])
        extent = 0, size_mm[0], 0, size_mm[1]
        show = partial(panel.imshow, origin="lower", extent=extent, interpolation="nearest")
        if column.is_difference:
            colours = colormaps["RdBu_r"].with_extremes(bad=_NOT_COVERED)
            picture = show(column.planes[row], colours, clim=(-self.white / 4, self.white / 4))
        else:
            picture = show(column.planes[row], "gray", clim=(0, self.white))
        if self.faces[row].any():
            show(self.faces[row].astype(np.uint8), ListedColormap(["none", _FACE]), clim=(0, 1))
        return picture


def plane_figure(
    images: Mapping[str, Volume], differences: Mapping[str, Volume] | None = None
) -> Figure:
    return Sheet.of(images, differences or {}).figure()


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


def save_figure(figure: Figure, path: AnyPath, *, overwrite: bool = False) -> None:
    extension = Path(path).suffix.lower().removeprefix(".")
    if extension not in _FORMATS:
        raise LowFieldError(f"Cannot write a figure as {path}. End it in .{', .'.join(_FORMATS)}.")
    with atomic_file(path, overwrite=overwrite) as partial:
        figure.savefig(partial, format=extension, dpi=110)
