"""Clicking and looking, for the tests of the workflow."""

import contextlib

import numpy as np
import slicer
from LowFieldDenoiseSlicer.scene import images, layouts, nodes
from LowFieldDenoiseSlicer.scene.views import CAPTION_TAG

import LowFieldDenoiseLib as lfd


def click(flow, action, *, may_fail=False):
    flow.sync()
    action()
    while flow.busy:
        with contextlib.suppress(lfd.LowFieldError):
            flow.job.wait()
    flow.sync()
    assert may_fail or not flow.status.is_error, flow.status.text


def view(scene, column, row=0):
    return scene.GetSingletonNode(layouts.view_name(row, column), "vtkMRMLSliceNode")


def layers(scene, column, row=0):
    return scene.GetSingletonNode(layouts.view_name(row, column), "vtkMRMLSliceCompositeNode")


def shown(scene):
    columns = layouts.layout_node(scene).GetViewArrangement() % 10
    ids = [layers(scene, column).GetBackgroundVolumeID() for column in range(columns)]
    return [each and scene.GetNodeByID(each) for each in ids]


def caption(scene, column):
    return nodes.tag(view(scene, column), CAPTION_TAG)


def slice_to_ras(view):
    return slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())


def volume_of(node):
    image = images.image_of(node)
    return lfd.Volume(image.voxels, image.ijk_to_ras)


def move(node, shift_mm):
    transform = node.GetScene().AddNewNodeByClass("vtkMRMLLinearTransformNode")
    matrix = np.eye(4)
    matrix[:3, 3] = shift_mm
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    node.SetAndObserveTransformNodeID(transform.GetID())
