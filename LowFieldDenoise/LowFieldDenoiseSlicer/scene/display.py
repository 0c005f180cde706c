"""How volumes look: grey scans that share a window, and colour maps with a legend."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
import slicer

from LowFieldDenoiseLib.volume import Array

from . import nodes
from .mrml import DisplayNode, LayersNode, Node, Scene, VolumeNode
from .nodes import Kind
from .observers import Observers

# Black at zero suits dark slice views. Blue against orange suits colour-blind readers.
_SCALES = {
    "LowFieldDenoise signed": [
        (0.62, 0.85, 1.0),
        (0.1, 0.42, 0.8),
        (0.0, 0.0, 0.0),
        (0.78, 0.33, 0.05),
        (1.0, 0.82, 0.5),
    ],
    "LowFieldDenoise magnitude": [
        (0.0, 0.0, 0.0),
        (0.34, 0.06, 0.43),
        (0.73, 0.21, 0.33),
        (0.98, 0.55, 0.04),
        (0.99, 1.0, 0.64),
    ],
}
_SIGNED, _MAGNITUDE = _SCALES
_COLOURS = 256


def show_in_grey(node: VolumeNode, *, like: VolumeNode | None = None) -> None:
    window = window_of(like) if like and like.GetDisplayNode() else None
    _add_display(node, "vtkMRMLColorTableNodeGrey", window)


def show_as_map(node: VolumeNode, limit: float, *, signed: bool) -> None:
    colours = _colour_table(node.GetScene(), _SIGNED if signed else _MAGNITUDE)
    display = _add_display(node, colours.GetID(), (-limit if signed else 0, limit))
    legend = slicer.vtkMRMLColorLegendDisplayNode()
    legend.SetTitleText("")
    legend.SetNumberOfLabels(3)
    legend.SetLabelFormat("%4g")
    legend.SetSize(0.15, 0.5)
    legend.SetPosition(0.97, 0.5)
    legend.GetLabelTextProperty().SetFontSize(10)
    node.GetScene().AddNode(legend)
    legend.SetAndObservePrimaryDisplayNode(display)
    node.AddAndObserveDisplayNodeID(legend.GetID())


def update_legends(layers: LayersNode) -> None:
    """Legends look at a view's layers again only when this flag is up."""
    layers.SetInteractionFlags(layers.BackgroundVolumeFlag)
    layers.Modified()
    layers.SetInteractionFlags(0)


def show_in_own_views(volume: VolumeNode, focus_ras: Array) -> None:
    """In the views that would show a volume that has just been loaded."""
    scene = volume.GetScene()
    for layers in nodes.of_class(scene, "vtkMRMLSliceCompositeNode"):
        if layers.GetDoPropagateVolumeSelection():
            layers.SetBackgroundVolumeID(volume.GetID())
            if view := scene.GetSingletonNode(layers.GetLayoutName(), "vtkMRMLSliceNode"):
                view.JumpSliceByCentering(*focus_ras)


def swap_in_views(old: VolumeNode, new: VolumeNode) -> None:
    for layers in nodes.of_class(old.GetScene(), "vtkMRMLSliceCompositeNode"):
        layers.UpdateReferenceID(old.GetID(), new.GetID())


def window_of(node: VolumeNode) -> tuple[float, float]:
    display = node.GetDisplayNode()
    return display.GetWindowLevelMin(), display.GetWindowLevelMax()


class SharedWindow:
    """Keeps one window and level on several volumes, whichever of them the user adjusts."""

    def __init__(self, volumes: Sequence[VolumeNode], *, leader: VolumeNode | None) -> None:
        """They start with the window of `leader`, which is left as it is, or else the widest."""
        window = window_of(leader) if leader else max(map(window_of, volumes), key=lambda w: w[1])
        self._volumes = volumes
        self._signed = nodes.is_kind(volumes[0], Kind.DIFFERENCE)
        self._window = window
        self._spreading = False
        self._observers = Observers()
        self._spread(window)
        for node in volumes:
            follow = partial(self._follow, node)
            self._observers.add(node.GetDisplayNode(), "ModifiedEvent", follow)

    def release(self) -> None:
        self._observers.clear()

    def _follow(self, node: VolumeNode) -> None:
        if self._spreading or not node.GetDisplayNode():
            return
        low, high = window_of(node)
        if not np.allclose((low, high), self._window):
            half = (high - low) / 2
            self._spread((-half, half) if self._signed else (low, high))

    def _spread(self, window: tuple[float, float]) -> None:
        self._window, self._spreading = window, True
        for node in self._volumes:
            if node.GetDisplayNode() and window_of(node) != window:
                _set_window(node.GetDisplayNode(), window)
        self._spreading = False


def _set_window(display: DisplayNode, window: tuple[float, float]) -> None:
    with slicer.util.NodeModify(display):
        display.AutoWindowLevelOff()
        display.SetWindowLevelMinMax(*window)


def _add_display(
    node: VolumeNode, colours_id: str, window: tuple[float, float] | None
) -> DisplayNode:
    display = DisplayNode()
    # Set first, because an automatic window costs a histogram of the whole volume.
    if window:
        _set_window(display, window)
    node.GetScene().AddNode(display)
    display.SetAndObserveColorNodeID(colours_id)
    node.SetAndObserveDisplayNodeID(display.GetID())
    return display


def _colour_table(scene: Scene, name: str) -> Node:
    if existing := scene.GetFirstNode(name, "vtkMRMLColorTableNode"):
        return existing
    table = slicer.vtkMRMLColorTableNode()
    table.SetName(name)
    table.SetTypeToUser()
    table.SetNumberOfColors(_COLOURS)
    table.GetLookupTable().SetTableRange(0, _COLOURS - 1)
    stops = np.array(_SCALES[name])
    places = np.linspace(0, len(stops) - 1, _COLOURS)
    channels = [np.interp(places, range(len(stops)), channel) for channel in stops.T]
    for index, colour in enumerate(zip(*channels, strict=True)):
        table.SetColor(index, str(index), *colour, 1.0)
    return scene.AddNode(table)
