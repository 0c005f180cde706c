"""Linked slice views that show a comparison on one acquired slice, at one zoom."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import slicer

from LowFieldDenoiseLib.volume import Array

from . import display, images, layouts, nodes
from .figures import Column
from .mrml import LayersNode, Scene, ViewNode, VolumeNode
from .observers import Observers
from .planes import ScanPlanes

CAPTION_TAG = "Caption"
WARNING_TAG = "Warning"

# Views follow each other only within a group, and Slicer's own are in group 0.
_VIEW_GROUP = 707
_BAR_COLOUR = (0.72, 0.77, 0.82)
# Slicer's sliders and saved scenes round a slice's position to about this.
_SAME_SLICE_MM = 0.01


@dataclass(frozen=True)
class _Cell:
    view: ViewNode
    layers: LayersNode
    column: Column
    plane: str


class ComparisonViews:
    """Calls `on_change` when the user has moved something. Its owner answers with `settle`."""

    def __init__(self, scene: Scene, on_change: Callable[[], None]) -> None:
        self.own_layout: int = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
        self._scene = scene
        self._on_change = on_change
        self._cells: list[_Cell] = []
        self._sizes: list[tuple[int, ...]] = []
        self._planes: Sequence[str] = ()
        self._sliced: ScanPlanes
        # While the user is zoomed in, this stays the scan that the zoom was chosen on.
        self._fitted: ScanPlanes
        self._zoom = 1.0
        self._observers = Observers()
        self._windows: list[display.SharedWindow] = []

    @property
    def showing(self) -> bool:
        layout = layouts.layout_node(self._scene)
        return bool(layout) and layouts.is_comparison(layout.GetViewArrangement())

    @property
    def lost_a_volume(self) -> bool:
        return any(cell.column.volume and not cell.column.volume.GetScene() for cell in self._cells)

    def show(self, columns: Sequence[Column], planes: Sequence[str], scan: VolumeNode) -> None:
        """A row of `columns` for each of `scan`'s planes, or for its acquired one if none is given.

        The slice and the zoom stay as they are, unless `scan` lies elsewhere.
        """
        self._sliced = ScanPlanes(images.world_grid_of(scan))
        self._planes = planes = planes or [self._sliced.acquired]
        focus = self._keep_place()
        self.release()

        layout = layouts.layout_node(self._scene)
        layouts.register(self._scene)
        if not self.showing:
            self.own_layout = layout.GetViewArrangement()
        layout.RemoveAllMaximizedViewNodes()
        layout.SetViewArrangement(layouts.layout_id(len(planes), len(columns)))
        for row, plane in enumerate(planes):
            for index, column in enumerate(columns):
                name = layouts.view_name(row, index)
                cell = _Cell(self._view(name), self._layers(name), column, plane)
                self._cells.append(cell)
                self._place(cell, focus)
                _fill(cell)
        self._windows = _shared_windows(columns)
        self._fit()
        for cell in self._cells:
            self._observers.add(cell.view, "ModifiedEvent", partial(self._on_moved, cell))
            self._observers.add(cell.layers, "ModifiedEvent", partial(self._on_faded, cell))

    @property
    def fade(self) -> float:
        """How much of the result covers the scan, from 0 to 1."""
        return self._cells[0].layers.GetForegroundOpacity() if self._cells else 0.0

    @fade.setter
    def fade(self, opacity: float) -> None:
        for cell in self._cells:
            cell.layers.SetForegroundOpacity(opacity)

    def settle(self) -> None:
        """Evens the zoom, which resizing unlinks, and returns to a slice that was acquired."""
        if not self.showing:
            self.release()
        if self._cells and self._resized:
            self._fit()
        for cell in self._cells:
            if (point := self._nearest_slice(cell)) is not None:
                cell.view.JumpSliceByOffsetting(*point)

    def restore_layout(self, volume: VolumeNode | None = None) -> None:
        """Gives the user's own views back, with `volume` in them at the place last looked at."""
        if self.showing:
            focus = self._focus()
            layouts.layout_node(self._scene).SetViewArrangement(self.own_layout)
            if volume:
                display.show_in_own_views(volume, focus)
        self.release()

    def release(self) -> None:
        self._observers.clear()
        for window in self._windows:
            window.release()
        self._cells, self._windows = [], []

    def _view(self, name: str) -> ViewNode:
        return self._scene.GetSingletonNode(name, "vtkMRMLSliceNode")

    def _views(self) -> list[ViewNode]:
        arrangement = layouts.layout_node(self._scene).GetViewArrangement()
        return [self._view(name) for name in layouts.view_names(arrangement)]

    def _layers(self, name: str) -> LayersNode:
        layers = self._scene.GetSingletonNode(name, "vtkMRMLSliceCompositeNode")
        if not layers:
            layers = LayersNode()
            layers.SetLayoutName(name)
            self._scene.AddNode(layers)
        return layers

    def _keep_place(self) -> Array:
        """Reads the views themselves, which a reopened scene has set as well as a user can."""
        focus = self._focus() if self.showing else None
        if focus is None or not self._sliced.contains(focus):
            focus, self._zoom = self._sliced.middle_ras, 1.0
        elif not self._cells:
            self._fitted = self._sliced
            self._zoom = self._zoom_of(self._views()[0])
        if self._zoom == 1:
            self._fitted = self._sliced
        for plane in self._planes:
            focus = self._sliced.on_nearest_slice(focus, plane)
        return focus

    def _focus(self) -> Array:
        """The point that the user is looking at: on the current slice of every plane shown."""
        views = self._views()
        point = (_to_ras(views[0]) @ [*views[0].GetXYZOrigin(), 1])[:3]
        for view in views:
            normal, centre = _to_ras(view)[:3, 2:].T
            point += normal * (normal @ (centre - point))
        return point

    def _place(self, cell: _Cell, focus: Array) -> None:
        view, plane = cell.view, cell.plane
        # The preset says whether this user has the patient's right on the left of the screen.
        upright = slicer.util.arrayFromVTKMatrix(view.GetSliceOrientationPreset(plane))
        to_ras = np.eye(4)
        to_ras[:3] = np.column_stack([self._sliced.rotation(plane) @ upright, focus])
        with slicer.util.NodeModify(view):
            view.SetLayoutLabel(str(len(self._cells)))
            view.SetLayoutColor(_BAR_COLOUR)
            view.SetViewGroup(_VIEW_GROUP)
            view.SetDefaultOrientation(plane)
            view.SetSliceSpacingModeToPrescribed()
            view.SetPrescribedSliceSpacing(1, 1, self._sliced.slice_spacing_mm(plane))
            view.SetXYZOrigin(0, 0, 0)
            view.GetSliceToRAS().DeepCopy(slicer.util.vtkMatrixFromArray(to_ras))
            view.UpdateMatrices()

    def _nearest_slice(self, cell: _Cell) -> Array | None:
        """None if the view is on a slice, or if the user has turned it away from them."""
        normal, centre = _to_ras(cell.view)[:3, 2:].T
        point = self._sliced.on_nearest_slice(centre, cell.plane)
        is_parallel = np.isclose(abs(normal @ self._sliced.normal(cell.plane)), 1)
        return point if is_parallel and np.linalg.norm(point - centre) > _SAME_SLICE_MM else None

    def _mm_per_pixel_to_fit(self) -> float:
        pixels = np.min([view.GetDimensions()[:2] for view in self._views()], axis=0).clip(1)
        return max(float(np.max(self._fitted.extent_mm(plane) / pixels)) for plane in self._planes)

    def _zoom_of(self, view: ViewNode) -> float:
        mm_per_pixel = view.GetFieldOfView()[0] / max(view.GetDimensions()[0], 1)
        return round(self._mm_per_pixel_to_fit() / mm_per_pixel, 3)

    def _fit(self) -> None:
        scale = self._mm_per_pixel_to_fit() / self._zoom
        self._sizes = [cell.view.GetDimensions() for cell in self._cells]
        for cell, (width, height, _depth) in zip(self._cells, self._sizes, strict=True):
            cell.view.SetFieldOfView(width * scale, height * scale, cell.view.GetFieldOfView()[2])

    @property
    def _resized(self) -> bool:
        return self._sizes != [cell.view.GetDimensions() for cell in self._cells]

    def _on_moved(self, cell: _Cell) -> None:
        if not self.showing:
            return
        # A view that is changed from within its own event is not drawn again, so `settle` waits.
        if self._resized or self._nearest_slice(cell) is not None:
            self._on_change()
        elif cell.view.GetInteracting():
            self._zoom = self._zoom_of(cell.view)

    def _on_faded(self, cell: _Cell) -> None:
        if cell.column.overlay:
            _caption(cell)
            self._on_change()


def _to_ras(view: ViewNode) -> Array:
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())


def _fill(cell: _Cell) -> None:
    layers, volume = cell.layers, cell.column.volume
    overlay = cell.column.overlay and cell.column.overlay.volume
    with slicer.util.NodeModify(layers):
        layers.SetBackgroundVolumeID(volume.GetID() if volume else None)
        layers.SetForegroundVolumeID(overlay.GetID() if overlay else None)
        if not overlay:
            layers.SetForegroundOpacity(0)
        layers.SetLabelVolumeID(None)
        layers.SetLinkedControl(True)
        layers.SetHotLinkedControl(True)
        # Otherwise showing a volume elsewhere would put it under every caption here.
        layers.SetDoPropagateVolumeSelection(False)
    display.update_legends(layers)
    _caption(cell)


def _caption(cell: _Cell) -> None:
    caption = cell.column.caption(cell.layers.GetForegroundOpacity())
    nodes.set_tags(cell.view, {CAPTION_TAG: caption, WARNING_TAG: cell.column.is_warning or None})


def _shared_windows(columns: Sequence[Column]) -> list[display.SharedWindow]:
    groups: dict[object, list[VolumeNode]] = {}
    for column in [*columns, *(each.overlay for each in columns if each.overlay)]:
        if column.volume and column.volume.GetDisplayNode():
            key = column.window_from or nodes.tag(column.volume, "Processed")
            groups.setdefault(key, []).append(column.volume)
    return [
        display.SharedWindow(volumes, leader=key if key in volumes else None)
        for key, volumes in groups.items()
    ]
