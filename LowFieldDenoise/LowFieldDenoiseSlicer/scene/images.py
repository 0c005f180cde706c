"""Volume nodes to images and back, through their parent transforms."""

from __future__ import annotations

import slicer
import vtk

from LowFieldDenoiseLib.errors import LowFieldError
from LowFieldDenoiseLib.volume import Array, Grid

from ..translation import tr as _
from ..worker.messages import Image
from .mrml import Node, Scene, VolumeNode
from .nodes import VOLUME_CLASS, unused_name


def image_of(node: VolumeNode, *, in_frame_of: VolumeNode | None = None) -> Image:
    """A view of the node's voxels, placed in its own frame or in that of another node."""
    _check_is_scan(node)
    return _image_under((in_frame_of or node).GetParentTransformNode(), node)


def world_image_of(node: VolumeNode) -> Image:
    """Placed where the views show it."""
    _check_is_scan(node)
    return _image_under(None, node)


def world_grid_of(node: VolumeNode) -> Grid:
    """Where the views show the voxels. A warp has no such grid, and is left out."""
    to_world = _linear_between(node.GetParentTransformNode(), None)
    ijk_to_ras = ijk_to_ras_of(node)
    shape = node.GetImageData().GetDimensions() if node.GetImageData() else (1, 1, 1)
    return Grid(shape, ijk_to_ras if to_world is None else to_world @ ijk_to_ras)


def ijk_to_ras_of(node: VolumeNode) -> Array:
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def add_volume(
    scene: Scene, image: Image, name: str, *, frame: VolumeNode | None = None
) -> VolumeNode:
    """A new volume under the same parent transform as `frame`. It has no display node yet."""
    node = VolumeNode()
    node.SetName(unused_name(scene, name))
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(image.ijk_to_ras))
    slicer.util.updateVolumeFromArray(node, image.voxels.T)
    scene.AddNode(node)
    if frame:
        node.SetAndObserveTransformNodeID(frame.GetTransformNodeID())
    return node


def _check_is_scan(node: object) -> None:
    if not isinstance(node, VolumeNode):
        raise LowFieldError(_("Choose a scan: a scalar volume node."))
    if node.IsA("vtkMRMLLabelMapVolumeNode"):
        raise LowFieldError(_("This is a label map. Choose an MRI scan."))
    data = node.GetImageData()
    if not data or not data.GetPointData().GetScalars():
        raise LowFieldError(_("This volume is empty. Load a scan first."))
    if node.GetClassName() != VOLUME_CLASS or data.GetNumberOfScalarComponents() != 1:
        raise LowFieldError(
            _("This volume has several values per voxel. Use Vector to Scalar Volume first.")
        )


def _image_under(transform: Node | None, node: VolumeNode) -> Image:
    to_frame = _linear_between(node.GetParentTransformNode(), transform)
    if to_frame is None:
        problem = _("{scan} is warped by a transform. Harden it in the Data module.")
        raise LowFieldError(problem.format(scan=node.GetName()))
    voxels = slicer.util.arrayFromVolume(node).T
    return Image(voxels, to_frame @ ijk_to_ras_of(node), node.GetName())


def _linear_between(source: Node | None, target: Node | None) -> Array | None:
    between, linear = vtk.vtkGeneralTransform(), vtk.vtkTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, between)
    if not slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(between, linear):
        return None
    return slicer.util.arrayFromVTKMatrix(linear.GetMatrix())
