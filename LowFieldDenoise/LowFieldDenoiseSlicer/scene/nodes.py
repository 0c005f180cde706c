"""The tags and links that say where a node came from, and adding and removing nodes whole."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum

import vtk

import LowFieldDenoiseLib as lfd

from .mrml import Node, Scene, TableNode, VolumeNode

VOLUME_CLASS = "vtkMRMLScalarVolumeNode"
_PREFIX = "LowFieldDenoise."


class Kind(Enum):
    """What a node is. Every node that the extension computes has one as its `Processed` tag."""

    SIMULATED = "simulated"
    DENOISED = "denoised"
    ALIGNED = "aligned"
    DIFFERENCE = "difference"
    UNCERTAINTY = "uncertainty"
    SCORES = "scores"


MAPS = (Kind.DIFFERENCE, Kind.UNCERTAINTY)


class Link(Enum):
    """Roles of node references, which Slicer keeps right through saving, loading and deleting."""

    SOURCE = "Source"
    FUSED = "Fused"
    LEFT_OUT = "LeftOut"
    JOINS = "Joins"
    REFERENCE = "Reference"
    REMOVED = "Removed"
    UNCERTAINTY = "Uncertainty"
    DIFFERENCE = "Difference"
    ALIGNED = "Aligned"
    ALIGNED_SOURCE = "AlignedSource"
    SCORES = "Scores"
    SECOND_MODEL = "SecondModel"
    BETWEEN = "Between"
    ALIGNED_BETWEEN = "AlignedBetween"


def tag(node: Node, name: str) -> str | None:
    return node.GetAttribute(_PREFIX + name)


def set_tags(node: Node, tags: Mapping[str, object]) -> None:
    for name, value in tags.items():
        node.SetAttribute(_PREFIX + name, None if value is None else str(value))


def mark_processed(node: Node, kind: Kind) -> None:
    set_tags(node, {"Processed": kind.value, "Version": lfd.__version__})


def is_kind(node: Node, *kinds: Kind) -> bool:
    return tag(node, "Processed") in [kind.value for kind in kinds]


def linked(node: Node | None, link: Link) -> Node | None:
    return node.GetNodeReference(_PREFIX + link.value) if node else None


def set_link(node: Node, link: Link, target: Node | None) -> None:
    node.SetNodeReferenceID(_PREFIX + link.value, target.GetID() if target else None)


def all_linked(node: Node, *links: Link) -> list[Node]:
    roles = [_PREFIX + link.value for link in links]
    targets = (
        node.GetNthNodeReference(role, index)
        for role in roles
        for index in range(node.GetNumberOfNodeReferences(role))
    )
    return [target for target in targets if target]


def add_link(node: Node, link: Link, target: Node) -> None:
    node.AddNodeReferenceID(_PREFIX + link.value, target.GetID())


def volumes(scene: Scene) -> list[VolumeNode]:
    """Scalar volumes alone: label maps and colour images are subclasses."""
    return [node for node in of_class(scene, VOLUME_CLASS) if node.GetClassName() == VOLUME_CLASS]


def of_class(scene: Scene, name: str) -> list[Node]:
    return [scene.GetNthNodeByClass(n, name) for n in range(scene.GetNumberOfNodesByClass(name))]


def unused_name(scene: Scene, name: str) -> str:
    """Slicer's own numbering goes on even after a name's earlier holder is deleted."""
    return scene.GenerateUniqueName(name) if scene.GetFirstNodeByName(name) else name


def add_table(scene: Scene, name: str, columns: Mapping[str, Sequence[object]]) -> TableNode:
    table = scene.AddNewNodeByClass("vtkMRMLTableNode", unused_name(scene, name))
    for title, values in columns.items():
        is_text = any(isinstance(value, str) for value in values)
        column = vtk.vtkStringArray() if is_text else vtk.vtkDoubleArray()
        column.SetName(title)
        for value in values:
            column.InsertNextValue(value)
        table.AddColumn(column)
    table.SetUseColumnTitleAsColumnHeader(True)
    table.SetLocked(True)
    return table


def place_beside(node: Node, sibling: Node) -> None:
    hierarchy = node.GetScene().GetSubjectHierarchyNode()
    parent = hierarchy.GetItemParent(_item(sibling))
    hierarchy.SetItemParent(_item(node), parent)


def place_under(node: Node, parent: Node) -> None:
    hierarchy = node.GetScene().GetSubjectHierarchyNode()
    hierarchy.SetItemParent(_item(node), _item(parent))
    hierarchy.SetItemExpanded(_item(parent), False)


def _item(node: Node) -> int:
    hierarchy = node.GetScene().GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    return int(item or hierarchy.CreateItem(hierarchy.GetSceneItemID(), node))


def remove(node: Node | None) -> None:
    """Removes a node with its display and storage nodes."""
    if not node or not node.GetScene():
        return
    helpers = [node.GetStorageNode()]
    if node.IsA("vtkMRMLDisplayableNode"):
        helpers += [node.GetNthDisplayNode(n) for n in range(node.GetNumberOfDisplayNodes())]
    for each in [node, *helpers]:
        if each and each.GetScene():
            each.GetScene().RemoveNode(each)


@contextmanager
def all_or_nothing(scene: Scene) -> Iterator[None]:
    """Takes back every node that was added in the block, if the block fails."""
    existing = set(scene.GetNodes())
    try:
        yield
    except BaseException:
        for node in set(scene.GetNodes()) - existing:
            if node.GetScene():
                scene.RemoveNode(node)
        raise
