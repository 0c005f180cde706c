"""A scan's own axial, coronal and sagittal planes, however it is tilted."""

from __future__ import annotations

import numpy as np

from LowFieldDenoiseLib.volume import Array, AxisOrder, Grid

PLANES = ("Axial", "Coronal", "Sagittal")

# Which of R, A and S run across each plane, up it and through it.
_AXES = {"Axial": (0, 1, 2), "Coronal": (0, 2, 1), "Sagittal": (1, 2, 0)}


class ScanPlanes:
    def __init__(self, grid: Grid) -> None:
        self._grid = AxisOrder.to_ras(grid).of_grid(grid)
        self._steps_mm = self._grid.ijk_to_ras[:3, :3]

    @property
    def acquired(self) -> str:
        """The plane of the thickest slices, or axial if the voxels are cubes."""
        return max(PLANES, key=lambda plane: round(self.slice_spacing_mm(plane), 1))

    @property
    def middle_ras(self) -> Array:
        return self._ras_of((np.array(self._grid.shape) - 1) / 2)

    def contains(self, point_ras: Array) -> bool:
        index = self._index_of(point_ras) + 0.5
        return bool(np.all((index >= 0) & (index <= self._grid.shape)))

    def rotation(self, plane: str) -> Array:
        """Turns the patient's plane into the scan's, which a sheared stack keeps as well."""
        axes = list(_AXES[plane])
        directions, lengths = np.linalg.qr(self._steps_mm[:, axes])
        return np.asarray((directions * np.sign(lengths.diagonal()))[:, np.argsort(axes)])

    def normal(self, plane: str) -> Array:
        return self.rotation(plane)[:, _AXES[plane][2]]

    def slice_spacing_mm(self, plane: str) -> float:
        return float(self.normal(plane) @ self._steps_mm[:, _AXES[plane][2]])

    def extent_mm(self, plane: str) -> Array:
        """Across and up."""
        return self._grid.extent_mm[list(_AXES[plane][:2])]

    def on_nearest_slice(self, point_ras: Array, plane: str) -> Array:
        axis = _AXES[plane][2]
        index = self._index_of(point_ras)[axis]
        nearest = np.clip(np.rint(index), 0, self._grid.shape[axis] - 1)
        return point_ras + (nearest - index) * self.slice_spacing_mm(plane) * self.normal(plane)

    def _index_of(self, point_ras: Array) -> Array:
        return np.linalg.solve(self._grid.ijk_to_ras, [*point_ras, 1])[:3]

    def _ras_of(self, index: Array) -> Array:
        return (self._grid.ijk_to_ras @ [*index, 1])[:3]


def side_letters(across_ras: Array) -> tuple[str, str]:
    """The patient's sides at the left and right edges of a view whose x axis is `across_ras`."""
    axis = int(np.argmax(np.abs(across_ras)))
    start, end = "LPI"[axis], "RAS"[axis]
    return (start, end) if across_ras[axis] > 0 else (end, start)
