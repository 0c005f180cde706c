"""Recasting a network's 3D graph as 2D stages, each of which makes one plane from a few others.

`inference/planes.py` runs the stages, and says why.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ..backends.protocol import INPUT_NAMES, OUTPUT_NAMES
from ..backends.stages import Stage
from .stage_draft import StageDraft

_IMAGE = INPUT_NAMES[0]


def side_values(graph: onnx.GraphProto) -> list[str]:
    """What the image's path takes from the rest of the graph: weights, and the conditions' say."""
    path = _image_path(graph)
    on_path = {_IMAGE, *(node.output[0] for node in path)}
    return sorted({name for node in path for name in _operands(node)} - on_path)


def split_into_stages(model: onnx.ModelProto, shapes: Mapping[str, Sequence[int]]) -> list[Stage]:
    """`shapes` holds the shape of each side value."""
    splitter = _Splitter(shapes)
    for node in _image_path(model.graph):
        splitter.take(node)
    drafts = splitter.drafts[1:]
    wanted = {*OUTPUT_NAMES, *(tap.value for draft in drafts for tap in draft.taps.values())}
    return [draft.finish(model, wanted, splitter.shuffled, splitter.channels) for draft in drafts]


def _operands(node: onnx.NodeProto) -> list[str]:
    # The only reshaping is the pixel shuffle's, which happens between stages instead.
    return list(node.input[:1] if node.op_type == "Reshape" else node.input)


def _image_path(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    reached, path = {_IMAGE}, []
    for node in graph.node:
        if node.op_type != "Shape" and reached.intersection(_operands(node)):
            reached.update(node.output)
            path.append(node)
    return path


class _Splitter:
    """A node joins the stage of its latest operand, unless it needs that stage's other planes."""

    def __init__(self, shapes: Mapping[str, Sequence[int]]) -> None:
        # The image is taken as the shuffled output of a stage before the first.
        self.drafts = [StageDraft(shrink=2)]
        self.shuffled = {_IMAGE}
        self.channels = {_IMAGE: 1}
        self._shapes = shapes
        self._makers = {_IMAGE: self.drafts[0]}
        self._transposed: set[str] = set()

    def take(self, node: onnx.NodeProto) -> None:
        operands, result = _operands(node), node.output[0]
        values = [name for name in operands if name in self._makers]
        latest = max(values, key=lambda name: self.drafts.index(self._makers[name]))
        settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        crosses_planes = node.op_type == "Conv" and settings["kernel_shape"][0] > 1
        draft = self._makers[latest]
        if crosses_planes or latest in self.shuffled:
            shrink = draft.shrink // (2 if latest in self.shuffled else 1)
            draft = StageDraft(shrink * (settings["strides"][0] if crosses_planes else 1))
            self.drafts.append(draft)
        self._makers[result], self.channels[result] = draft, self.channels[latest]
        if node.op_type.startswith("Conv"):
            self.channels[result] = self._shapes[operands[2]][0]
        if node.op_type == "Conv":
            made = self._convolve(draft, operands, settings)
        elif node.op_type == "ConvTranspose":
            made = self._convolve_to_cubes(draft, operands)
            self.shuffled.add(result)
        elif node.op_type in ("Reshape", "Transpose"):
            made = draft.plane(latest)
            # A pixel shuffle is a Reshape, a Transpose and a Reshape.
            if node.op_type == "Transpose":
                self._transposed.add(result)
            elif latest in self._transposed:
                self.shuffled.add(result)
                self.channels[result] //= 8
        else:
            given = [draft.plane(n) if n in values else draft.constant(n) for n in operands]
            made = draft.add(node.op_type, given, **settings)
        draft.add("Identity", [made], result)

    def _convolve(
        self, draft: StageDraft, operands: Sequence[str], settings: Mapping[str, Any]
    ) -> str:
        """One 2D convolution for each plane of the kernel, summed."""
        value, kernel, bias = operands
        outputs, inputs, depth, *face = self._shapes[kernel]
        strides, pads = settings["strides"], settings["pads"]
        flat = {"strides": strides[1:], "pads": [*pads[1:3], *pads[4:]]}
        offsets = [index - pads[0] for index in range(depth)]
        if depth > 1 and depth * outputs <= inputs and value not in self.shuffled:
            parts = self._partial_sums(value, kernel, flat)
            planes = [draft.plane(p, strides[0], n) for p, n in zip(parts, offsets, strict=True)]
            return draft.add("Sum", [*planes, draft.reshape(self._weight(draft, bias), [-1, 1, 1])])
        kernel, bias = self._weight(draft, kernel), self._weight(draft, bias)
        planes = [draft.plane(value, strides[0], offset) for offset in offsets]
        if inputs == 1:
            # Too little arithmetic for a pass each, so the planes go in together as channels.
            planes = [draft.add("Concat", planes, axis=1)]
            faces = [draft.reshape(kernel, [outputs, depth, *face])]
        else:
            faces = [draft.add("Gather", [kernel, draft.integers(n)], axis=2) for n in range(depth)]
        total = draft.add("Conv", [planes[0], faces[0], bias], **flat)
        for pair in zip(planes[1:], faces[1:], strict=True):
            total = draft.add("Add", [draft.add("Conv", pair, **flat), total])
        return total

    def _partial_sums(self, value: str, kernel: str, flat: Mapping[str, Any]) -> list[str]:
        """Few filters idle the CPU, so all of a kernel's planes run at once, where `value` is."""
        draft = self._makers[value]
        outputs, inputs, depth, *face = self._shapes[kernel]
        by_plane = draft.add("Transpose", [self._weight(draft, kernel)], perm=[2, 0, 1, 3, 4])
        together = draft.add("Conv", [value, draft.reshape(by_plane, [-1, inputs, *face])], **flat)
        parts = [f"{kernel} plane {index}" for index in range(depth)]
        for index, part in enumerate(parts):
            limits = (draft.integers([n]) for n in (index * outputs, (index + 1) * outputs, 1))
            draft.add("Slice", [together, *limits], part)
            self.channels[part] = outputs
        return parts

    def _convolve_to_cubes(self, draft: StageDraft, operands: Sequence[str]) -> str:
        """A transposed convolution by 2 x 2 x 2 cubes is a pointwise one and a pixel shuffle."""
        value, kernel, bias = operands[0], *(self._weight(draft, n) for n in operands[1:])
        inputs, outputs = self._shapes[kernel][:2]
        kernel = draft.add(
            "Transpose", [draft.reshape(kernel, [inputs, -1, 1, 1])], perm=[1, 0, 2, 3]
        )
        bias = draft.add("Gather", [bias, draft.integers(np.arange(outputs).repeat(8))])
        return draft.add("Conv", [draft.plane(value), kernel, bias])

    def _weight(self, draft: StageDraft, name: str) -> str:
        return draft.weight(name, self._shapes[name])
