"""From a PyTorch network to an ONNX graph, and the shapes of the values in it."""

from __future__ import annotations

import inspect
import io
import warnings
from collections.abc import Mapping

import onnx
import torch
from torch import nn

from ...volume import Array
from ..backends.onnx_backend import Graph
from ..backends.protocol import INPUT_NAMES, OUTPUT_NAMES
from ..backends.torch_backend import as_tensors
from ..example import random_input

# The side of the cube that is traced. It leaves two voxels to a network that halves it four times.
TRACED_VOXELS = 32

Shapes = Mapping[str, tuple[int, ...]]


def trace(network: nn.Module) -> onnx.ModelProto:
    """The graph holds no weights: each is a further input, under its name in the state dict."""
    graph = io.BytesIO()
    free_axes = dict.fromkeys(["image", *OUTPUT_NAMES], {2: "i", 3: "j", 4: "k"})  # noqa: RUF024
    free_axes |= {"slice_phase": {2: "k"}, "coverage": {2: "i / 2", 3: "j / 2", 4: "k / 2"}}
    # The newer exporter records the paths of source files. Before PyTorch 2.4 there is no choice.
    has_choice = "dynamo" in inspect.signature(torch.onnx.export).parameters
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            tuple(as_tensors(random_input((TRACED_VOXELS,) * 3)).values()),
            graph,  # type: ignore[arg-type]
            input_names=INPUT_NAMES,
            output_names=OUTPUT_NAMES,
            dynamic_axes=free_axes,
            opset_version=17,
            export_params=False,
            # Folding would make new weights, and merge those that happen to be equal.
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
            **({"dynamo": False} if has_choice else {}),  # type: ignore[arg-type]
        )
    return onnx.load_from_string(graph.getvalue())


def traced_shapes(model: onnx.ModelProto, weights: Mapping[str, Array]) -> Shapes:
    """The shape of every value, for the traced cube."""
    names = [name for node in model.graph.node for name in node.output if name]
    exposed = Graph(with_nodes(model, list(model.graph.node), names), weights)
    values = exposed.run(random_input((TRACED_VOXELS,) * 3))
    return {name: getattr(value, "shape", ()) for name, value in values.items()}


def with_nodes(model: onnx.ModelProto, nodes: list[onnx.NodeProto], outputs: list[str]) -> bytes:
    """A graph of these nodes alone, with the inputs that they use."""
    used = {name for node in nodes for name in node.input}
    graph = onnx.helper.make_graph(
        nodes,
        "part",
        [each for each in model.graph.input if each.name in used],
        [onnx.helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    return serialised(graph, like=model)


def serialised(
    graph: onnx.GraphProto, like: onnx.ModelProto, *further_operators: onnx.OperatorSetIdProto
) -> bytes:
    model = onnx.helper.make_model(
        graph, opset_imports=[*like.opset_import, *further_operators], ir_version=like.ir_version
    )
    return bytes(model.SerializeToString())
