"""Writing a network as a model folder, once what was made of it agrees with PyTorch."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import cast

import numpy as np
import safetensors.numpy
import safetensors.torch
from torch import Tensor, nn

from ... import __version__
from ...errors import LowFieldError
from ...io.atomic import atomic_file, refuse_existing, together
from ..backends.onnx_backend import Graph, PlanewiseBackend, WholeGraphBackend
from ..backends.protocol import INPUT_NAMES, Backend, no_progress
from ..backends.torch_backend import TorchBackend
from ..card import ModelCard
from ..description import (
    COMPANIONS_FILE,
    DESCRIPTION_FILE,
    EXAMPLE_FILE,
    FORMAT_VERSION,
    GRAPH_FILE,
    STAGES_FILE,
    WEIGHTS_FILE,
    Description,
    Model,
    checksum,
)
from ..example import Example, example_input
from ..integers import INTEGER_TOLERANCE
from ..networks import build_restorer
from ..weights import load_companions, load_network
from .graph import trace, traced_shapes
from .locality import ROUNDING_TOLERANCE, alignment_voxels, reach_voxels
from .staging import UnstageableError, feature_names, split_into_stages

_RESTORER = "restorer."

logger = logging.getLogger(__name__)


def export_model(weights: Mapping[str, Tensor], card: ModelCard, folder: Path) -> None:
    """`weights` are an objective's: the restorer's under "restorer.", and any companions'."""
    network = build_restorer(card.architecture)
    network.load_state_dict(
        {k.removeprefix(_RESTORER): v for k, v in weights.items() if k.startswith(_RESTORER)}
    )
    companions = {k: v for k, v in weights.items() if not k.startswith(_RESTORER)}
    export_network(network, companions, card, folder)


def export_again(model: Model, folder: Path, *, overwrite: bool = False) -> None:
    """Makes today's format from a model's description and weights, whatever their format."""
    if not overwrite:
        refuse_existing(folder)
    export_network(load_network(model), load_companions(model), model.description, folder)


def export_network(
    network: nn.Module, companions: Mapping[str, Tensor], card: ModelCard, folder: Path
) -> None:
    """Nothing is written unless every check passes, and the description goes last."""
    pytorch = TorchBackend(network.eval(), "cpu")
    files = {WEIGHTS_FILE: _serialised(network.state_dict())}
    weights = safetensors.numpy.load(files[WEIGHTS_FILE])
    graph = trace(network)
    shapes = traced_shapes(graph, weights)
    alignment = alignment_voxels(shapes, feature_names(graph))
    given = example_input(alignment)
    example = Example(given, pytorch.run(given, no_progress))
    if not np.isfinite(example.outputs).all():
        raise LowFieldError("The network puts out NaN or infinity, so it was not exported.")
    reach = reach_voxels(pytorch, alignment)

    files |= {GRAPH_FILE: graph.SerializeToString(), EXAMPLE_FILE: example.to_bytes()}
    if not _agrees(WholeGraphBackend(Graph(files[GRAPH_FILE], weights, is_tuned=True)), example):
        raise LowFieldError(
            "The network's ONNX graph differs from PyTorch, so it was not exported."
        )
    try:
        staged = split_into_stages(graph, shapes)
        tolerance = INTEGER_TOLERANCE if card.architecture.is_quantised else ROUNDING_TOLERANCE
        if not _agrees(PlanewiseBackend(staged, weights, reach, alignment), example, tolerance):
            raise UnstageableError("its stages differ from PyTorch")
        files[STAGES_FILE] = staged.to_json()
    except UnstageableError as obstacle:
        logger.warning("On a CPU this network runs whole, which is slower: %s.", obstacle)
    if companions:
        files[COMPANIONS_FILE] = _serialised({k: v.half() for k, v in companions.items()})

    description = Description(
        **{field.name: getattr(card, field.name) for field in fields(ModelCard)},
        format_version=FORMAT_VERSION,
        made_by=f"LowFieldDenoise {__version__}",
        inputs=tuple(INPUT_NAMES),
        precision="int8" if card.architecture.is_quantised and STAGES_FILE in files else "float32",
        alignment_voxels=alignment,
        reach_voxels=reach,
        bytes_per_voxel=cast(int, network.bytes_per_voxel),
        sha256={name: checksum(content) for name, content in files.items()},
    )
    files[DESCRIPTION_FILE] = (json.dumps(asdict(description), indent=2) + "\n").encode()
    with together():
        for name, content in files.items():
            with atomic_file(folder / name, overwrite=True) as partial:
                partial.write_bytes(content)


def _agrees(backend: Backend, example: Example, tolerance: float = ROUNDING_TOLERANCE) -> bool:
    return example.error_of(backend.run(example.given, no_progress)) < tolerance


def _serialised(weights: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: value.contiguous() for name, value in weights.items()})
