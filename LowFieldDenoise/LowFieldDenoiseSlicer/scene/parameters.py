"""The panel's choices, kept in the module's parameter node so that the scene saves them."""

from __future__ import annotations

import json
from typing import Generic, TypeVar

import slicer

from .mrml import Node, Scene, VolumeNode

_MODULE = "LowFieldDenoise"

Value = TypeVar("Value")


class _Setting(Generic[Value]):
    def __init__(self, default: Value) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, parameters: Parameters, owner: type) -> Value:
        text = parameters.node.GetParameter(self._name)
        return json.loads(text) if text else self._default

    def __set__(self, parameters: Parameters, value: Value) -> None:
        parameters.node.SetParameter(self._name, json.dumps(value))


class _NodeChoice:
    def __set_name__(self, owner: type, name: str) -> None:
        self._role = name

    def __get__(self, parameters: Parameters, owner: type) -> VolumeNode | None:
        return parameters.node.GetNodeReference(self._role)

    def __set__(self, parameters: Parameters, node: VolumeNode | None) -> None:
        parameters.node.SetNodeReferenceID(self._role, node.GetID() if node else None)


class Parameters:
    scan = _NodeChoice()
    reference = _NodeChoice()
    align = _Setting(False)
    model = _Setting("dae")
    device = _Setting("auto")
    figure = _Setting("removed")
    # No plane stands for the one in which the scan was acquired.
    planes = _Setting[list[str]]([])
    preset = _Setting("paper")
    # None stands for the preset's own value.
    snr = _Setting[float | None](None)
    spacing_mm = _Setting[list[float] | None](None)
    seed = _Setting(0)

    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    @property
    def node(self) -> Node:
        """The same singleton that Slicer's `getParameterNode` finds."""
        node = self._scene.GetSingletonNode(_MODULE, "vtkMRMLScriptedModuleNode")
        if not node:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(_MODULE)
            node.SetName(_MODULE)
            node.SetAttribute("ModuleName", _MODULE)
            self._scene.AddNode(node)
        return node
