"""Writing a trained network as a model folder."""

from __future__ import annotations

import io
import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
import safetensors.torch
import torch
from torch import Tensor, nn

from ... import __version__
from ...io.atomic import atomic_file
from ...training.settings import Settings
from ..backends.onnx_backend import unoptimised_session
from ..backends.protocol import INPUT_NAMES, OUTPUT_NAMES
from ..backends.stages import stages_to_json
from ..description import (
    ALIGNMENT,
    DESCRIPTION_FILE,
    FORMAT_VERSION,
    GRAPH_FILE,
    STAGES_FILE,
    WEIGHTS_FILE,
    checksum,
)
from ..networks import build_restorer
from .staging import side_values, split_into_stages

COMPANIONS_FILE = "companions.safetensors"
_RESTORER = "restorer."


def export_model(
    weights: Mapping[str, Tensor], settings: Settings, record: Mapping[str, Any], folder: Path
) -> None:
    """`weights` are an objective's. The description goes last: until then, this is no model."""
    own = {k.removeprefix(_RESTORER): v for k, v in weights.items() if k.startswith(_RESTORER)}
    companions = {k: v.half() for k, v in weights.items() if not k.startswith(_RESTORER)}
    network = build_restorer(settings.kind, settings.architecture).eval()
    network.load_state_dict(own)
    files = {WEIGHTS_FILE: _serialised(own), **_with_stages(_graph(network))}
    if companions:
        files[COMPANIONS_FILE] = _serialised(companions)
    description = {
        "format_version": FORMAT_VERSION,
        "kind": settings.kind,
        "made_by": f"LowFieldDenoise {__version__}",
        "architecture": settings.architecture,
        "reach_voxels": _reach_voxels(network),
        "bytes_per_voxel": network.bytes_per_voxel,
        **record,
        "sha256": {name: checksum(content) for name, content in files.items()},
    }
    files[DESCRIPTION_FILE] = (json.dumps(description, indent=2) + "\n").encode()
    for name, content in files.items():
        with atomic_file(folder / name, overwrite=True) as partial:
            partial.write_bytes(content)


def _serialised(weights: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: value.contiguous() for name, value in weights.items()})


def _inputs(shape: list[int]) -> tuple[Tensor, Tensor, Tensor]:
    return torch.ones(1, 1, *shape), torch.ones(1, 5), torch.zeros(1, 2, shape[2])


def _graph(network: nn.Module) -> bytes:
    graph = io.BytesIO()
    image_axes = {2: "i", 3: "j", 4: "k"}
    image, _, slice_phase = INPUT_NAMES
    with warnings.catch_warnings():
        # The newer exporter needs a newer PyTorch than Slicer on macOS can have, and it records
        # the paths of source files in the graph.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            _inputs([4 * ALIGNMENT] * 3),
            graph,  # type: ignore[arg-type]
            input_names=INPUT_NAMES,
            output_names=OUTPUT_NAMES,
            dynamic_axes={slice_phase: {2: "k"}}
            | dict.fromkeys([image, *OUTPUT_NAMES], image_axes),
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue()


def _with_stages(graph: bytes) -> dict[str, bytes]:
    """The stages hold no weights. They get theirs from further outputs of the whole graph."""
    model = onnx.load_from_string(graph)
    names = side_values(model.graph)
    model.graph.output.extend(onnx.helper.make_empty_tensor_value_info(name) for name in names)
    graph = model.SerializeToString()
    inputs = (tensor.numpy() for tensor in _inputs([ALIGNMENT] * 3))
    values = unoptimised_session(graph).run(names, dict(zip(INPUT_NAMES, inputs, strict=True)))
    shapes = {name: value.shape for name, value in zip(names, values, strict=True)}
    return {GRAPH_FILE: graph, STAGES_FILE: stages_to_json(split_into_stages(model, shapes))}


@torch.no_grad()
def _reach_voxels(network: nn.Module) -> int:
    """Measured, by how far a NaN spreads from one aligned block."""
    reach, middle = 0, 256
    for axis in range(3):
        image, *others = _inputs([2 * middle if n == axis else ALIGNMENT for n in range(3)])
        image.narrow(2 + axis, middle, ALIGNMENT).fill_(torch.nan)
        spread = torch.stack(network(image, *others)).isnan().nonzero()[:, 3 + axis]
        reach = max(reach, middle - int(spread.min()), int(spread.max()) + 1 - middle - ALIGNMENT)
    return -(-reach // ALIGNMENT) * ALIGNMENT
