"""Recasting a network's 3D graph as 2D stages, each of which makes one plane from a few others.

`backends/planes.py` runs the stages, and says why. Only layers that are known here are staged.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ..backends.protocol import OUTPUT_NAMES, PLANE_INPUTS
from ..backends.stages import StagedNetwork
from . import integer_layers
from .graph import TRACED_VOXELS, Shapes, with_nodes
from .stage_draft import StageDraft

# These make each voxel from the same voxel of their operands, in any number of dimensions.
_POINTWISE = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Neg", "Abs", "Sqrt", "Exp", "Log", "Erf"),
    *("Relu", "LeakyRelu", "PRelu", "Elu", "Sigmoid", "Tanh", "Softplus"),
    *("Clip", "Cast", "Identity"),
}
_SHUFFLE_ORDER = [0, 1, 5, 2, 6, 3, 7, 4]
_QUANTISED_BLOCK = ["Mul", "Clip", "Conv", "Clip", "LeakyRelu", "Conv", "Clip", "Mul"]


class UnstageableError(Exception):
    """Its message names the obstacle."""


def feature_names(model: onnx.ModelProto) -> set[str]:
    """The values that follow from the image's voxels, and not merely from its size."""
    reached = set(PLANE_INPUTS)
    for node in model.graph.node:
        if node.op_type != "Shape" and reached.intersection(node.input):
            reached.update(node.output)
    return reached


def split_into_stages(model: onnx.ModelProto, shapes: Shapes) -> StagedNetwork:
    features, splitter = feature_names(model), _Splitter(shapes)
    nodes = [node for node in model.graph.node if features.intersection(node.output)]
    while nodes:
        block = nodes[: len(_QUANTISED_BLOCK)]
        if [node.op_type for node in block] == _QUANTISED_BLOCK:
            splitter.take_in_bytes(block)
            del nodes[: len(block)]
        else:
            splitter.take(nodes.pop(0))
    drafts = splitter.drafts
    wanted = {*OUTPUT_NAMES, *(tap.value for draft in drafts for tap in draft.taps.values())}
    kinds = splitter.shuffled, splitter.in_bytes, splitter.channels
    stages = [draft.finish(model, wanted, *kinds) for draft in drafts]
    side_values = {name for stage in stages for name in (*stage.weights, *stage.constants)}
    return StagedNetwork(_side_graph(model, side_values, features), tuple(stages))


def _side_graph(model: onnx.ModelProto, side_values: set[str], features: set[str]) -> bytes:
    needed, nodes = set(side_values), []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    if needed & features:
        raise UnstageableError("a layer's weights depend on the image")
    made = {name for node in nodes for name in node.output}
    return with_nodes(model, nodes[::-1], sorted(side_values & made))


class _Splitter:
    """A node joins the stage of its latest operand, unless it needs that stage's other planes."""

    def __init__(self, shapes: Shapes) -> None:
        self.drafts: list[StageDraft] = []
        self.shuffled: set[str] = set()
        self.in_bytes: set[str] = set()
        self.channels = {name: shapes[name][1] for name in PLANE_INPUTS}
        self._shapes = shapes
        self._makers: dict[str, StageDraft] = {}
        # From each step of a pixel shuffle under way to the value that is being shuffled.
        self._shuffling: dict[str, str] = {}

    def take(self, node: onnx.NodeProto) -> None:
        operation, operands, result = node.op_type, list(node.input), node.output[0]
        settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        if operation in ("Reshape", "Transpose"):
            self._shuffle(operands[0], result, settings)
            return
        values = [name for name in operands if name in self.channels]
        _require(bool(values) and not self._shuffling.keys() & operands, operation)
        self.channels[result] = self._shapes[result][1] if len(self._shapes[result]) == 5 else 0
        if operation == "Conv":
            draft, made = self._convolve(operands, result, settings)
        elif operation == "ConvTranspose":
            draft, made = self._convolve_to_cubes(operands, result, settings)
        else:
            joins_channels = operation == "Concat" and settings["axis"] == 1
            _require(operation in _POINTWISE or joins_channels, operation)
            # Anything else that they take may differ by channel and along the last axis only.
            for name in set(operands) - {"", *values}:
                _require(set(self._shapes[name][-3:-1]) <= {1}, operation)
            draft = self._stage_for(values)
            given = [draft.plane(n) if n in values else n and draft.constant(n) for n in operands]
            made = draft.add(operation, given, **settings)
        self._name(draft, made, result)

    def take_in_bytes(self, block: Sequence[onnx.NodeProto]) -> None:
        """Each Clip is what happens anyway to a value that is stored in a byte."""
        gain_in, _, first, _, leak, second, _, gain_out = block
        value, channels = gain_in.input[0], self._shapes[gain_in.input[0]][1]
        draft = self._stage_for([value])
        gains = self._weight(draft, gain_in.input[1])
        made = integer_layers.to_bytes(draft, draft.plane(value), gains, channels)
        for convolution in (first, second):
            value, kernel, bias = convolution.input
            self._name(draft, made, value)
            self.in_bytes.add(value)
            self.channels[value], depth = channels, self._shapes[kernel][2]
            draft = draft if depth == 1 else self._new_stage(draft.shrink)
            planes = [draft.plane(value, 1, index - depth // 2) for index in range(depth)]
            weights = self._weight(draft, kernel), self._weight(draft, bias)
            made = integer_layers.convolve(draft, planes, *weights, self._shapes[kernel])
            if convolution is first:
                made = integer_layers.leak(draft, made, leak.attribute[0].f)
        gains, result = self._weight(draft, gain_out.input[1]), gain_out.output[0]
        self._name(draft, integer_layers.from_bytes(draft, made, gains, channels), result)
        self.channels[result] = channels

    def _name(self, draft: StageDraft, made: str, result: str) -> None:
        draft.rename(made, result)
        self._makers[result] = draft

    def _shrink(self, value: str) -> int:
        sizes = set(self._shapes[value][2:])
        _require(len(sizes) == 1 and TRACED_VOXELS % min(sizes) == 0, "uneven resampling")
        return TRACED_VOXELS // min(sizes)

    def _new_stage(self, shrink: int) -> StageDraft:
        self.drafts.append(StageDraft(shrink))
        return self.drafts[-1]

    def _stage_for(self, values: Sequence[str]) -> StageDraft:
        """For a node that needs one plane of each value. Inputs join the stage under way."""
        makers = [self._makers[name] for name in values if name in self._makers] or self.drafts[-1:]
        latest, shrink = max(makers, key=self.drafts.index, default=None), self._shrink(values[0])
        return latest if latest and latest.shrink == shrink else self._new_stage(shrink)

    def _shuffle(self, value: str, result: str, settings: Mapping[str, Any]) -> None:
        """A pixel shuffle is a Reshape, a Transpose and a Reshape, and happens between stages."""
        source = self._shuffling.get(value, value)
        _require(source in self.channels, "Reshape")
        _, channels, *sizes = self._shapes[source]
        shape = self._shapes[result]
        if source != value and shape == (1, channels // 8, *(2 * size for size in sizes)):
            draft = self._stage_for([source])
            self._name(draft, draft.add("Identity", [draft.plane(source)]), result)
            self.channels[result] = channels // 8
            self.shuffled.add(result)
        else:
            is_split = source == value and shape == (1, channels // 8, 2, 2, 2, *sizes)
            _require(is_split or settings.get("perm") == _SHUFFLE_ORDER, "Reshape")
            self._shuffling[result] = source

    def _convolve(
        self, operands: Sequence[str], result: str, settings: Mapping[str, Any]
    ) -> tuple[StageDraft, str]:
        """One 2D convolution for each plane of the kernel, summed."""
        value, kernel, *bias = operands
        outputs, inputs, depth, *face = self._shapes[kernel]
        strides, pads, dilations, groups = (
            settings[name] for name in ("strides", "pads", "dilations", "group")
        )
        stride, shrink = strides[0], self._shrink(result)
        _require(shrink == stride * self._shrink(value), "Conv without padding")
        flat = {
            "strides": strides[1:],
            "pads": [*pads[1:3], *pads[4:]],
            "dilations": dilations[1:],
            "group": groups,
        }
        offsets = [index * dilations[0] - pads[0] for index in range(depth)]
        stays_in_plane = (stride, offsets) == (1, [0])
        has_few_filters = 1 < depth <= inputs / outputs and groups == stride == 1
        parts = self._partial_sums(value, kernel, result, flat) if has_few_filters else []
        draft = self._stage_for([value]) if stays_in_plane else self._new_stage(shrink)
        bias = [self._weight(draft, name) for name in bias]
        if parts:
            planes = [draft.plane(part, 1, n) for part, n in zip(parts, offsets, strict=True)]
            return draft, draft.add("Sum", planes + [draft.reshape(b, [-1, 1, 1]) for b in bias])
        kernel = self._weight(draft, kernel)
        planes = [draft.plane(value, stride, offset) for offset in offsets]
        if inputs == groups == 1:
            # Too little arithmetic for a pass each, so the planes go in together as channels.
            planes = [draft.add("Concat", planes, axis=1)]
            faces = [draft.reshape(kernel, [outputs, depth, *face])]
        else:
            faces = [draft.add("Gather", [kernel, draft.integers(n)], axis=2) for n in range(depth)]
        total = draft.add("Conv", [planes[0], faces[0], *bias], **flat)
        for pair in zip(planes[1:], faces[1:], strict=True):
            total = draft.add("Add", [draft.add("Conv", pair, **flat), total])
        return draft, total

    def _partial_sums(
        self, value: str, kernel: str, result: str, flat: Mapping[str, Any]
    ) -> list[str]:
        """Few filters idle the CPU, so all of a kernel's planes run at once, where `value` is."""
        draft = self._stage_for([value])
        outputs, inputs, depth, *face = self._shapes[kernel]
        by_plane = draft.add("Transpose", [self._weight(draft, kernel)], perm=[2, 0, 1, 3, 4])
        faces = draft.reshape(by_plane, [-1, inputs, *face])
        together = draft.add("Conv", [draft.plane(value), faces], **flat)
        parts = [f"{result} plane {index}" for index in range(depth)]
        for index, part in enumerate(parts):
            limits = (draft.integers([n]) for n in (index * outputs, (index + 1) * outputs, 1))
            draft.add("Slice", [together, *limits], part)
            self.channels[part] = outputs
        return parts

    def _convolve_to_cubes(
        self, operands: Sequence[str], result: str, settings: Mapping[str, Any]
    ) -> tuple[StageDraft, str]:
        """A transposed convolution by 2 x 2 x 2 cubes is a pointwise one and a pixel shuffle."""
        is_by_cubes = settings["kernel_shape"] == settings["strides"] == [2, 2, 2]
        is_doubled = self._shrink(operands[0]) == 2 * self._shrink(result)
        _require(is_by_cubes and is_doubled and settings["group"] == 1, "ConvTranspose")
        draft = self._stage_for(operands[:1])
        kernel, *bias = (self._weight(draft, name) for name in operands[1:])
        inputs, outputs = self._shapes[kernel][:2]
        kernel = draft.add(
            "Transpose", [draft.reshape(kernel, [inputs, -1, 1, 1])], perm=[1, 0, 2, 3]
        )
        bias = [
            draft.add("Gather", [b, draft.integers(np.arange(outputs).repeat(8))]) for b in bias
        ]
        self.shuffled.add(result)
        return draft, draft.add("Conv", [draft.plane(operands[0]), kernel, *bias])

    def _weight(self, draft: StageDraft, name: str) -> str:
        return draft.weight(name, self._shapes[name])


def _require(condition: bool, layer: str) -> None:
    if not condition:
        raise UnstageableError(f"its {layer} cannot be run plane by plane")
