"""One stage's ONNX graph, put together node by node. Each method returns a value's name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..backends.stages import Stage, Tap, plane_axes
from .graph import serialised

# ONNX Runtime's own operators, whose integer convolution is the only one that has channels last.
RUNTIME_DOMAIN = "com.microsoft"


class StageDraft:
    def __init__(self, shrink: int) -> None:
        self.shrink = shrink
        self.taps: dict[str, Tap] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, onnx.ValueInfoProto] = {}
        self._weights: dict[str, onnx.TensorProto] = {}

    def add(self, operation: str, inputs: Sequence[str], result: str = "", **settings: Any) -> str:
        result = result or f"step {len(self._nodes)}"
        self._nodes.append(helper.make_node(operation, inputs, [result], **settings))
        return result

    def rename(self, unused: str, name: str) -> None:
        """An Identity would do, but it copies a plane that is both an output and an operand."""
        (maker,) = (node for node in self._nodes if unused in node.output)
        maker.output[0] = name

    def plane(self, value: str, stride: int = 1, offset: int = 0) -> str:
        if any(value in node.output for node in self._nodes):
            return value
        tap = Tap(value, stride, offset)
        self.taps[tap.name] = tap
        return tap.name

    def constant(self, name: str) -> str:
        self._constants[name] = _described(name)
        return name

    def weight(self, name: str, shape: Sequence[int]) -> str:
        """Only a placeholder: the values depend on the scan, and come when the stage is loaded."""
        self._weights[name] = onnx.TensorProto(
            name=name,
            dims=shape,
            data_type=onnx.TensorProto.FLOAT,
            data_location=onnx.TensorProto.EXTERNAL,
            external_data=[onnx.StringStringEntryProto(key="location", value="given")],
        )
        return name

    def array(self, values: Any) -> str:
        return self.add("Constant", [], value=numpy_helper.from_array(np.asarray(values)))

    def integers(self, values: Any) -> str:
        return self.array(np.array(values, np.int64))

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        return self.add("Reshape", [value, self.integers(shape)])

    def finish(
        self,
        model: onnx.ModelProto,
        wanted: set[str],
        shuffled: set[str],
        in_bytes: set[str],
        channels: Mapping[str, int],
    ) -> Stage:
        outputs = [node.output[0] for node in self._nodes if node.output[0] in wanted]
        taps = tuple(self.taps.values())

        def plane(tap: Tap) -> onnx.ValueInfoProto:
            count, axes = channels[tap.value], plane_axes(taps, tap)
            if tap.value in in_bytes:
                return _described(tap.name, [1, *axes, count], onnx.TensorProto.UINT8)
            return _described(tap.name, [1, count, *axes])

        graph = helper.make_graph(
            self._nodes,
            "stage",
            [*map(plane, taps), *self._constants.values()],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            list(self._weights.values()),
        )
        return Stage(
            graph=serialised(graph, model, helper.make_opsetid(RUNTIME_DOMAIN, 1)),
            shrink=self.shrink,
            taps=taps,
            weights=tuple(self._weights),
            constants=tuple(self._constants),
            outputs=tuple(outputs),
            shuffled=tuple(name for name in outputs if name in shuffled),
        )


def _described(
    name: str, shape: Sequence[int | str] | None = None, number_type: int = onnx.TensorProto.FLOAT
) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, number_type, shape)
