"""One stage's ONNX graph, put together node by node. Each method returns a value's name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..backends.stages import Stage, Tap, plane_axes
from .graph import serialised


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

    def integers(self, values: Any) -> str:
        return self.add("Constant", [], value=numpy_helper.from_array(np.array(values, np.int64)))

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        return self.add("Reshape", [value, self.integers(shape)])

    def finish(
        self,
        model: onnx.ModelProto,
        wanted: set[str],
        shuffled: set[str],
        channels: Mapping[str, int],
    ) -> Stage:
        outputs = [node.output[0] for node in self._nodes if node.output[0] in wanted]
        taps = tuple(self.taps.values())
        planes = [_described(t.name, [1, channels[t.value], *plane_axes(taps, t)]) for t in taps]
        graph = helper.make_graph(
            self._nodes,
            "stage",
            [*planes, *self._constants.values()],
            [_described(name) for name in outputs],
            list(self._weights.values()),
        )
        return Stage(
            graph=serialised(graph, like=model),
            shrink=self.shrink,
            taps=taps,
            weights=tuple(self._weights),
            constants=tuple(self._constants),
            outputs=tuple(outputs),
            shuffled=tuple(name for name in outputs if name in shuffled),
        )


def _described(name: str, shape: Sequence[int | str] | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
